"""A recorded GPX track, which gives a position for a time."""

from bisect import bisect_left
from collections.abc import Iterable
from datetime import datetime, timezone
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from leafedge._support.errors import InputError, first_line
from leafedge._support.optional import require
from leafedge.formats.encodings import UTF_8, marked_encoding
from leafedge.formats.scouting import Position, is_position

MAX_BYTES = 30 * 10**6
NEAR_S = 2.0  # a lone fix holds for this long
# A gap between two fixes is bridged if it is at most three usual intervals, within these limits.
_BRIDGED_S = 10.0, 60.0


class Track:
    def __init__(self, fixes: Iterable[tuple[float, Position]]) -> None:
        """Each fix has its time as a POSIX timestamp. There must be at least one."""
        self._times, self._positions = zip(*sorted(dict(fixes).items()), strict=True)
        usual = median([after - before for before, after in pairwise(self._times)] or [0])
        self._bridged_s = min(max(3 * usual, _BRIDGED_S[0]), _BRIDGED_S[1])

    @property
    def span(self) -> tuple[datetime, datetime]:
        first, last = (datetime.fromtimestamp(self._times[at], timezone.utc) for at in (0, -1))
        return first, last

    def position_at(self, time: datetime) -> Position | None:
        """None unless the track has a fix near that time."""
        times, moment = self._times, time.timestamp()
        after = bisect_left(times, moment)
        if 0 < after < len(times) and (gap := times[after] - times[after - 1]) <= self._bridged_s:
            (west, south), (east, north) = self._positions[after - 1 : after + 1]
            part = (moment - times[after - 1]) / gap
            longitude = _wrapped(west + part * _wrapped(east - west))
            return round(longitude, 7), round(south + part * (north - south), 7)
        beside = max(after - 1, 0), min(after, len(times) - 1)
        nearest = min(beside, key=lambda at: abs(times[at] - moment))
        return self._positions[nearest] if abs(times[nearest] - moment) <= NEAR_S else None


def read_track(path: Path) -> Track:
    if not path.is_file():
        raise InputError(f"--gps takes a GPX file or gpsd, and {path} is not a file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a track. "
            "Export only the day of the walk."
        )
    data = path.read_bytes()
    text = data.decode(marked_encoding(data) or UTF_8, "replace").strip()  # only numbers are used
    if "<gpx" not in text or "<!ENTITY" in text:
        raise InputError(f"{path} is not a plain GPX file. Export the track in GPX format.")
    gpxpy = require("gpxpy", "survey")
    try:
        points = list(gpxpy.parse(text).walk(only_points=True))
    except (gpxpy.gpx.GPXException, ValueError) as error:
        raise InputError(
            f"{path} is not valid GPX ({first_line(error)}). Export the track again."
        ) from error
    fixes = [(_timestamp(p.time), (p.longitude, p.latitude)) for p in points if _is_timed_fix(p)]
    if not fixes:
        raise InputError(
            f"{path} has no track point with a time and a position. Give the track that was "
            "recorded on the walk, not a planned route or waypoints."
        )
    return Track(fixes)


def _is_timed_fix(point: Any) -> bool:
    has_fix = point.type_of_gpx_fix != "none" and is_position(point.longitude, point.latitude)
    return bool(point.time and has_fix)


def _timestamp(time: datetime) -> float:
    """GPX times are in UTC unless they name a zone."""
    return (time if time.tzinfo else time.replace(tzinfo=timezone.utc)).timestamp()


def _wrapped(degrees: float) -> float:
    return (degrees + 180) % 360 - 180
