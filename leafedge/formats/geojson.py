"""Answers as a map."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from leafedge._support.errors import InputError
from leafedge.formats.files import check_output, start_of, write_atomically
from leafedge.imaging.exif import position_of

_START = b'{\n "type": "FeatureCollection",\n "features": ['


def check_geojson(path: Path) -> None:
    if path.suffix.lower() not in (".geojson", ".json"):
        raise InputError(f"--geojson takes a .geojson or .json file to write, not {path}")
    check_output(path, "a map that leafedge wrote", _is_our_map, "--geojson")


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
    write_atomically(path, _encoded(features))
    return len(features)


def _encoded(features: list[dict[str, Any]]) -> bytes:
    collection = {"type": "FeatureCollection", "features": features}
    return json.dumps(collection, indent=1).encode() + b"\n"


def _is_our_map(path: Path) -> bool:
    """One that a mapping program has saved again is the user's."""
    if start_of(path, len(_START)) != _START:
        return False
    content = path.read_bytes()
    try:
        features = json.loads(content)["features"]
        are_answers = all(list(each["properties"])[:2] == ["image", "status"] for each in features)
    except (ValueError, KeyError, TypeError):
        return False
    return are_answers and content == _encoded(features)
