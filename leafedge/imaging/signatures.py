"""Tells the pictures that leafedge wrote from a user's photos, so that only they are replaced."""

from pathlib import Path

from PIL import Image, PngImagePlugin

from leafedge._support.errors import ImageError
from leafedge.imaging.decode import open_image
from leafedge.imaging.draw import encode

_HEADER_SIZE = 4096


def encode_signed(image: Image.Image, format: str, signature: str, quality: int = 90) -> bytes:
    """As PNG or JPEG."""
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", signature)
    return encode(image, format, pnginfo=notes, comment=signature, quality=quality)


def is_signed(path: Path, signature: str) -> bool:
    header = _header(path)
    notes = header.info if header else {}
    return notes.get("Software") == signature or notes.get("comment") == signature.encode()


def _header(path: Path) -> Image.Image | None:
    try:
        with path.open("rb") as file:
            return open_image(file.read(_HEADER_SIZE))
    except (ImageError, OSError, SyntaxError, ValueError, RuntimeError):
        return None
