"""Answers as a map."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from leafedge.formats.files import write_atomically
from leafedge.imaging.exif import position_of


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
