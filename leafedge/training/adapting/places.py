"""Where an adapted model's photos are. The cache knows it, because a bundle holds no file names."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from leafedge._support.errors import LeafedgeError
from leafedge._support.machine import cache_dir
from leafedge.formats.features import short_id
from leafedge.formats.files import sha256_of, write_atomically
from leafedge.formats.manifest import Photo


def remember_places(photos: Iterable[Photo]) -> None:
    with suppress(LeafedgeError, OSError):
        places = _read() | {short_id(photo.id): str(photo.path.resolve()) for photo in photos}
        write_atomically(_file(), json.dumps(places).encode())


def find_photos(ids: Iterable[str]) -> dict[str, Path]:
    """By short id, those that are still there, unchanged."""
    places = _read()
    paths = {key: Path(places[key]) for key in ids if key in places}
    return {
        k: path for k, path in paths.items() if path.is_file() and short_id(sha256_of(path)) == k
    }


def _file() -> Path:
    return cache_dir("adapted") / "photos.json"


def _read() -> dict[str, str]:
    with suppress(OSError, ValueError):
        return json.loads(_file().read_bytes())
    return {}
