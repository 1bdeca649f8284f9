"""Decodes each photo once and keeps what identifies it in a cache."""

import hashlib
import io
import sqlite3
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timezone
from pathlib import Path
from typing import cast

import msgspec
import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from leafedge._support.errors import ImageError
from leafedge._support.machine import cache_dir, usable_cores
from leafedge._support.progress import track
from leafedge.data.duplicates.keypoints import find_keypoints
from leafedge.formats.documents import digest
from leafedge.imaging.decode import decode
from leafedge.imaging.exif import camera_clock
from leafedge.imaging.file_types import IMAGE_SUFFIXES

THUMBNAIL_SIDE = 32
_BATCH = 256
_PLAIN = 2.0  # the deviation, in grey levels, that JPEG adds to a plain edge
_MIN_DECODED_SIDE = 4096  # only JPEGs of about 70 MP and more shrink, so that they fit in memory
_LARGEST_PHOTO = 512 * 2**20
_LARGEST_OTHER = 64 * 2**20  # under another name, such as a video's


class Scan(msgspec.Struct, frozen=True, array_like=True, gc=False):
    id: str  # SHA-256 of the file
    pixels: bytes  # hash of the upright RGB pixels
    size: tuple[int, int]  # upright
    orientation: int
    taken: float | None  # EXIF capture time, in seconds on the camera's clock
    thumbnail: bytes  # grey, THUMBNAIL_SIDE squared
    keypoints: bytes
    colours: bytes  # deciles of hue and saturation, which hardly change with the light
    compression: float  # a JPEG's mean quantisation step, and 0 for other formats
    has_border: bool  # a whole edge is of one grey


def scan_photos(paths: Iterable[Path]) -> tuple[dict[Path, Scan], dict[Path, str]]:
    """The photos that decode, and the reason for each one that does not."""
    scans: dict[Path, Scan] = {}
    broken: dict[Path, str] = {}
    keys: dict[Path, bytes] = {}
    with closing(_Cache(cache_dir("scans") / "scans-4.sqlite")) as cache:
        for path in paths:
            try:
                key = _key(path)
            except OSError as error:
                broken[path] = f"cannot read the file: {error.strerror}"
                continue
            if scan := cache.get(key):
                scans[path] = scan
            else:
                keys[path] = key
        for path, result in track(_scan_all(list(keys)), "reading photos", len(keys)):
            if isinstance(result, Scan):
                scans[path] = result
                cache.put(keys[path], result)
            else:  # not cached: more memory or an extra may mend it
                broken[path] = result
    return scans, broken


def _key(path: Path) -> bytes:
    # Unlike the modification time, the change time cannot be set back by a copying tool.
    stat = path.stat()
    return bytes.fromhex(digest(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


def _scan_all(paths: list[Path]) -> Iterator[tuple[Path, Scan | str]]:
    with ThreadPoolExecutor(min(usable_cores(), 8)) as pool:
        for start in range(0, len(paths), _BATCH):
            batch = paths[start : start + _BATCH]
            yield from zip(batch, pool.map(_scan, batch), strict=True)


def _scan(path: Path) -> Scan | str:
    try:
        largest = _LARGEST_PHOTO if path.suffix.lower() in IMAGE_SUFFIXES else _LARGEST_OTHER
        if path.stat().st_size > largest:
            return f"not a photo: it is larger than {largest >> 20} MB"
        data = path.read_bytes()
        picture = decode(data, _MIN_DECODED_SIDE)
    except OSError as error:
        return f"cannot read the file: {error.strerror}"
    except ImageError as error:
        return str(error)
    image = cast(Image.Image, picture.data)  # without its colour profile applied
    # Stored fingerprints hold this hash, so what goes into it must not change.
    pixels = hashlib.sha256(f"({image.width}, {image.height})".encode())
    for top in range(0, image.height, 256):  # in strips, to spare a second copy of a large photo
        pixels.update(image.crop((0, top, image.width, min(top + 256, image.height))).tobytes())
    grey = image.convert("L")
    thumbnail = grey.resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BILINEAR)
    clock = camera_clock(image)
    return Scan(
        hashlib.sha256(data).hexdigest(),
        pixels.digest()[:16],
        picture.size,
        picture.orientation,
        clock.replace(tzinfo=timezone.utc).timestamp() if clock else None,
        thumbnail.tobytes(),
        find_keypoints(grey),
        _colours(image),
        _compression(data),
        _has_border(grey),
    )


def _compression(data: bytes) -> float:
    if not data.startswith(b"\xff\xd8"):
        return 0.0
    return float(np.mean(JpegImageFile(io.BytesIO(data)).quantization.get(0, 0)))


def _has_border(grey: Image.Image) -> bool:
    width, height = grey.size
    edges = (
        (0, 0, width, 1),
        (0, 0, 1, height),
        (0, height - 1, width, height),
        (width - 1, 0, width, height),
    )
    return any(np.asarray(grey.crop(edge)).std() < _PLAIN for edge in edges)


def _colours(image: Image.Image) -> bytes:
    small = image.resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX).convert("HSV")
    values = np.sort(np.asarray(small).reshape(-1, 3)[:, :2], axis=0)
    return (values[len(values) // 20 :: len(values) // 10] // np.array([1, 2], np.uint8)).tobytes()


class _Cache:
    """A cache that is locked, full or torn costs time, never an answer."""

    def __init__(self, path: Path) -> None:
        self._pending: list[tuple[bytes, bytes]] = []
        try:
            self._database = self._open(path)
        except sqlite3.Error as error:
            if not isinstance(error, sqlite3.OperationalError):  # damaged, so start anew next time
                path.unlink(missing_ok=True)
            self._database = self._open(":memory:")

    @staticmethod
    def _open(path: Path | str) -> sqlite3.Connection:
        database = sqlite3.connect(path, timeout=30)
        database.execute("CREATE TABLE IF NOT EXISTS scans (key BLOB PRIMARY KEY, scan BLOB)")
        return database

    def get(self, key: bytes) -> Scan | None:
        with suppress(sqlite3.Error, msgspec.MsgspecError):
            row = self._database.execute("SELECT scan FROM scans WHERE key = ?", (key,)).fetchone()
            return msgspec.msgpack.decode(row[0], type=Scan) if row else None
        return None

    def put(self, key: bytes, scan: Scan) -> None:
        self._pending.append((key, msgspec.msgpack.encode(scan)))
        if len(self._pending) >= 4 * _BATCH:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._database.close()

    def _flush(self) -> None:
        with suppress(sqlite3.Error), self._database:
            self._database.executemany("REPLACE INTO scans VALUES (?, ?)", self._pending)
        self._pending.clear()
