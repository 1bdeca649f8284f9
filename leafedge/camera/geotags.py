"""Where and when a photo was taken, from its EXIF tags, and answers as a map."""

import contextlib
import json
import struct
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

from leafedge.errors import ImageError
from leafedge.formats.files import write_atomically
from leafedge.imaging.decode import _open

_BROKEN_TAGS = (KeyError, TypeError, ValueError, ArithmeticError)


def position_of(photo: Path) -> tuple[float, float] | None:
    """Longitude and latitude, in degrees."""
    tags = _tags(photo, IFD.GPSInfo)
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
    tags = _tags(photo, IFD.Exif)
    for zone, pattern in ((tags.get(Base.OffsetTimeOriginal), "%z"), ("", "")):
        with contextlib.suppress(*_BROKEN_TAGS, OSError):
            text = tags[Base.DateTimeOriginal] + zone
            return datetime.strptime(text, "%Y:%m:%d %H:%M:%S" + pattern).astimezone()
    return None


def write_geojson(path: Path, answers: Iterable[tuple[Path, dict[str, Any]]]) -> int:
    """A point for each photo that has a position. Returns how many have."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": position},
            "properties": {"image": str(photo), **answer},
        }
        for photo, answer in answers
        if (position := position_of(photo))
    ]
    collection = {"type": "FeatureCollection", "features": features}
    write_atomically(path, json.dumps(collection, indent=1).encode() + b"\n")
    return len(features)


def _tags(photo: Path, directory: int) -> dict[int, Any]:
    try:
        return _open(photo.read_bytes()).getexif().get_ifd(directory)
    except (ImageError, OSError, SyntaxError, EOFError, struct.error, *_BROKEN_TAGS):
        return {}


def _degrees(parts: Iterable[float], side: str, signs: dict[str, int]) -> float:
    degrees, minutes, seconds = map(float, parts)
    return signs[side[:1].upper()] * (degrees + minutes / 60 + seconds / 3600)
