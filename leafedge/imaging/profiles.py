"""ICC colour profiles. Phones save wide-gamut photos, and models learn in sRGB."""

import io
import struct
from functools import lru_cache
from typing import Any

from PIL import Image

# sRGB's red and green, as X and Y. Names do not tell, since some P3 profiles are called "sRGB ...".
_SRGB = {b"rXYZ": (0.436, 0.2225), b"gXYZ": (0.385, 0.717)}
_TABLE = 132  # where the tags begin


def to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """A damaged profile is ignored, as viewers do."""
    if not (transform := _transform(profile)):
        return image
    converted = transform.apply(image)
    converted.info = {key: value for key, value in image.info.items() if key != "icc_profile"}
    return converted


def is_other_than_srgb(profile: bytes) -> bool:
    """From a few of its bytes, so that an ordinary photo never loads the colour library."""

    def tag(name: bytes, layout: str) -> tuple[Any, ...]:
        (start,) = struct.unpack_from(">I", profile, profile.index(name, _TABLE) + 4)
        return struct.unpack_from(layout, profile, start)

    if profile[16:20] != b"RGB ":  # grey and CMYK are converted without theirs
        return False
    try:
        kind, function, points = tag(b"rTRC", ">4s4xHH")
        is_plain_gamma = function == 0 if kind == b"para" else points < 2
        return is_plain_gamma or any(
            abs(found / 65536 - usual) > 0.003
            for name, primary in _SRGB.items()
            for found, usual in zip(tag(name, ">8x2i"), primary, strict=True)
        )
    except (ValueError, struct.error):
        return True


@lru_cache(maxsize=8)
def _transform(profile: bytes) -> Any:
    from PIL import ImageCms

    try:
        return ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            "RGB",
            "RGB",
            ImageCms.Intent.RELATIVE_COLORIMETRIC,
        )
    except ImageCms.PyCMSError:
        return None
