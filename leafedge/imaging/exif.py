"""Where and when a photo was taken, from its EXIF tags."""

import contextlib
import math
import struct
from collections.abc import Iterable
from datetime import datetime, tzinfo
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


def time_taken(photo: Path, zone: tzinfo | None = None) -> datetime | None:
    """If the photo names no time zone, it is in `zone`, or else in this machine's."""
    tags = _file_tags(photo, IFD.Exif)
    if clock := _clock(tags):
        with contextlib.suppress(*_BROKEN_TAGS):
            return clock.replace(tzinfo=_zone(tags) or zone).astimezone()
    return None


def names_its_zone(photo: Path) -> bool:
    return _zone(_file_tags(photo, IFD.Exif)) is not None


def camera_clock(image: Image.Image) -> datetime | None:
    """The time on the camera's own clock, without a time zone."""
    return _clock(_tags(image, IFD.Exif))


def _clock(tags: dict[int, Any]) -> datetime | None:
    with contextlib.suppress(*_BROKEN_TAGS):
        return datetime.strptime(tags[Base.DateTimeOriginal][:19], "%Y:%m:%d %H:%M:%S")
    return None


def _zone(tags: dict[int, Any]) -> tzinfo | None:
    with contextlib.suppress(*_BROKEN_TAGS):
        return datetime.strptime(tags[Base.OffsetTimeOriginal].strip("\0 "), "%z").tzinfo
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
    # A camera that writes decimal degrees or minutes may leave the smaller parts as 0/0.
    minutes, seconds = (0 if math.isnan(part) else part for part in (minutes, seconds))
    return signs[side[:1].upper()] * (degrees + minutes / 60 + seconds / 3600)
