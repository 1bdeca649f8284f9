"""Pictures as the bytes of a file."""

import base64
import io
from typing import Any

from PIL import Image

PREVIEW_QUALITY = 70


def encode(image: Image.Image, format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def jpeg_url(jpeg: bytes) -> str:
    """For a page that needs no other file."""
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
