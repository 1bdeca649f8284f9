"""A GoPro's file names, and the GPS in its telemetry (https://github.com/gopro/gpmf-parser)."""

import contextlib
import re
import struct
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from leafedge._support.optional import require
from leafedge.formats.scouting import Position, is_position

# GH01, GH02 and so on, or up to the HERO5 GOPR, GP01 and so on. Then the recording's number.
_NAME = re.compile(r"(?<![A-Z])(GOPR|G[HXLP]\d\d)\d{4}(?!\d)", re.IGNORECASE)
_YEAR_2000 = datetime(2000, 1, 1, tzinfo=timezone.utc).timestamp()
_DAY_S = 24 * 3600
_MAX_DILUTION = 10  # of precision. GoPro calls a fix good below 5.


class Fix(NamedTuple):
    position_s: float  # in the video
    time: float  # a POSIX timestamp
    position: Position


def is_gopro(path: Path, container: Any) -> bool:
    handlers = (stream.metadata.get("handler_name", "") for stream in container.streams)
    return any("GoPro" in name for name in handlers) or has_camera_name(path)


def has_camera_name(path: Path) -> bool:
    return bool(_NAME.search(path.name))


def previous_chapter(path: Path) -> Path | None:
    """The file that a long recording filled before this one. It may be missing."""
    name = _NAME.search(path.name)
    if not name or name[1].upper() == "GOPR":
        return None
    kind, chapter = name[1][:2], int(name[1][2:])
    if chapter > 1:
        before = f"{kind}{chapter - 1:02}"
    elif kind.upper() == "GP":
        before = "GOPR" if kind.isupper() else "gopr"
    else:
        return None
    return path.with_name(path.name[: name.start(1)] + before + path.name[name.end(1) :])


def read_fixes(container: Any) -> list[Fix]:
    """The first good one of each packet, which is about one a second. None from other cameras."""
    telemetry = next((s for s in container.streams.data if _is_telemetry(s)), None)
    if telemetry is None:
        return []
    for stream in container.streams:
        if stream.index != telemetry.index:  # or gigabytes of video would be read
            stream.discard = require("av.stream", "video").Discard.all
    fixes = []
    for packet in container.demux(telemetry):
        with contextlib.suppress(KeyError, ValueError, ZeroDivisionError, struct.error):  # damage
            if found := next(filter(None, map(_fix, _streams(bytes(packet)))), None):
                fixes.append(Fix(float(packet.pts * packet.time_base), *found))
    # A receiver that has just locked can still give the date on which it was built.
    usual = median([fix.time for fix in fixes] or [0])
    return [fix for fix in fixes if abs(fix.time - usual) < _DAY_S]


def _is_telemetry(stream: Any) -> bool:
    return "GoPro MET" in stream.metadata.get("handler_name", "")


def _streams(data: bytes) -> Iterator[dict[bytes, bytes]]:
    for device in (value for key, value in _entries(data) if key == b"DEVC"):
        yield from (dict(_entries(value)) for key, value in _entries(device) if key == b"STRM")


def _entries(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    while at + 8 <= len(data):
        key, size, count = struct.unpack_from(">4sxBH", data, at)
        yield key, data[at + 8 : at + 8 + size * count]
        at += 8 + (size * count + 3) // 4 * 4


def _fix(stream: dict[bytes, bytes]) -> tuple[float, Position] | None:
    if stream.get(b"GPS9"):  # from the HERO11 on
        north, east, _, _, _, days, seconds, dilution, mode = _first(stream, b"GPS9", ">7i2H")
        time = _YEAR_2000 + days * _DAY_S + seconds
    elif stream.get(b"GPS5"):
        north, east, *_ = _first(stream, b"GPS5", ">5i")
        mode = int.from_bytes(stream[b"GPSF"], "big")
        dilution = int.from_bytes(stream.get(b"GPSP", b""), "big") / 100
        time = datetime.strptime(stream[b"GPSU"].decode() + "Z", "%y%m%d%H%M%S.%f%z").timestamp()
    else:
        return None
    is_good = mode >= 2 and dilution <= _MAX_DILUTION and is_position(east, north)
    return (time, (east, north)) if is_good else None


def _first(stream: dict[bytes, bytes], key: bytes, layout: str) -> list[float]:
    values = struct.unpack_from(layout, stream[key])
    scales = struct.unpack(f">{len(values)}i", stream[b"SCAL"])
    return [value / scale for value, scale in zip(values, scales, strict=True)]
