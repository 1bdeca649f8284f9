"""When an MP4 or QuickTime video was recorded. OpenCV does not say, and a board has no ffprobe."""

import contextlib
import re
import struct
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import BinaryIO

_EPOCH = datetime(1904, 1, 1, tzinfo=timezone.utc)
_FIRST_YEAR = 2000  # anything earlier is from a clock that was never set
_MAX_BOXES, _MAX_METADATA = 1000, 1 << 16
_ISO_TIME = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:Z|[+-]\d\d:?\d\d)")


def recording_start(path: Path) -> datetime | None:
    """None for any other kind of file, and for one whose time is missing or damaged."""
    with (
        contextlib.suppress(StopIteration, KeyError, ValueError, ArithmeticError, struct.error),
        path.open("rb") as file,
    ):
        movie = next(end for kind, end in _boxes(file, path.stat().st_size) if kind == b"moov")
        parts = {
            kind: file.read(min(end - file.tell(), _MAX_METADATA))
            for kind, end in _boxes(file, movie)
        }
        start = _start(parts[b"mvhd"], parts.get(b"meta", b"") + parts.get(b"udta", b""))
        return start if _FIRST_YEAR <= start.year <= _FIRST_YEAR + 200 else None
    return None


def _start(header: bytes, metadata: bytes) -> datetime:
    # Sharing a video from an iPhone rewrites its header, and keeps this key.
    if b"com.apple.quicktime.creationdate" in metadata and (found := _ISO_TIME.search(metadata)):
        return datetime.strptime(found[0].decode(), "%Y-%m-%dT%H:%M:%S%z")
    layout = ">4xQQIQ" if header[:1] == b"\1" else ">4xIIII"
    created, _, per_second, duration = struct.unpack_from(layout, header)
    if b"com.android.version" in metadata:  # Android writes the header as the recording stops
        created -= duration / per_second
    return _EPOCH + timedelta(seconds=created)


def _boxes(file: BinaryIO, end: int) -> Iterator[tuple[bytes, int]]:
    """Each box's type and end, with the file at the start of its content."""
    start = file.tell()
    for _ in range(_MAX_BOXES):
        if start + 8 > end:
            return
        file.seek(start)
        size, kind = struct.unpack(">I4s", file.read(8))
        if size == 1:
            (size,) = struct.unpack(">Q", file.read(8))
        start += size or end - start
        if start < file.tell():
            return
        yield kind, start
