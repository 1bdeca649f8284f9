"""Where and when a photo was taken, from its EXIF tags."""

import contextlib
import struct
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from leafedge._support.errors import ImageError
from leafedge.imaging.decode import open_image

_BROKEN_TAGS = (KeyError, TypeError, ValueError, ArithmeticError, OSError, RuntimeError)


def position_of(photo: Path) -> tuple[float, float] | None:
    """Longitude and latitude, in degrees."""
    tags = _file_tags(photo, IFD.GPSInfo)
    with contextlib.suppress(*_BROKEN_TAGS):
        east = _degrees(tags[GPS.GPSLongitude], tags[GPS.GPSLongitudeRef], {"E": 1, "W": -1})
        north = _degrees(tags[GPS.GPSLatitude], tags[GPS.GPSLatitudeRef], {"N": 1, "S": -1})
        # Without a fix, cameras write zeros or mark the tags void.
        has_fix = (east, north) != (0, 0) and tags.get(GPS.GPSStatus) != "V"
        if has_fix and abs(east) <= 180 and abs(north) <= 90:
            return round(east, 7), round(north, 7)
    return None


def time_taken(photo: Path) -> datetime | None:
    """In this machine's time zone, if the photo names none."""
    tags = _file_tags(photo, IFD.Exif)
    if (clock := _clock(tags)) is None:
        return None
    with contextlib.suppress(*_BROKEN_TAGS):
        clock = clock.replace(tzinfo=datetime.strptime(tags[Base.OffsetTimeOriginal], "%z").tzinfo)
    with contextlib.suppress(*_BROKEN_TAGS):
        return clock.astimezone()
    return None


def camera_clock(image: Image.Image) -> datetime | None:
    """The time on the camera's own clock, without a time zone."""
    return _clock(_tags(image, IFD.Exif))


def _clock(tags: dict[int, Any]) -> datetime | None:
    with contextlib.suppress(*_BROKEN_TAGS):
        return datetime.strptime(tags[Base.DateTimeOriginal][:19], "%Y:%m:%d %H:%M:%S")
    return None


def _file_tags(photo: Path, directory: int) -> dict[int, Any]:
    with contextlib.suppress(ImageError, SyntaxError, EOFError, struct.error, *_BROKEN_TAGS):
        return _tags(open_image(photo.read_bytes()), directory)
    return {}


def _tags(image: Image.Image, directory: int) -> dict[int, Any]:
    try:
        return image.getexif().get_ifd(directory)
    except Exception:  # broken, in any of the ways that cameras break it
        return {}


def _degrees(parts: Iterable[float], side: str, signs: dict[str, int]) -> float:
    degrees, minutes, seconds = map(float, parts)
    return signs[side[:1].upper()] * (degrees + minutes / 60 + seconds / 3600)
