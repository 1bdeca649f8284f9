"""A recorded track, which gives a position for a time."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from statistics import median

from leafedge._support.errors import InputError
from leafedge.formats.encodings import UTF_8, marked_encoding
from leafedge.formats.scouting import Position

MAX_BYTES = 30 * 10**6
NEAR_S = 2.0  # a lone fix holds for this long
# A gap between two fixes is bridged if it is at most three usual intervals, within these limits.
_BRIDGED_S = 10.0, 60.0


class Track:
    def __init__(self, fixes: Iterable[tuple[float, Position]]) -> None:
        """Each fix has its time in seconds, on any one clock. There must be at least one."""
        self._times, self._positions = zip(*sorted(dict(fixes).items()), strict=True)
        usual = median([after - before for before, after in pairwise(self._times)] or [0])
        self._bridged_s = min(max(3 * usual, _BRIDGED_S[0]), _BRIDGED_S[1])

    @property
    def span(self) -> tuple[float, float]:
        return self._times[0], self._times[-1]

    def position_at(self, moment: float) -> Position | None:
        """None unless the track has a fix near that time."""
        times = self._times
        after = bisect_left(times, moment)
        if 0 < after < len(times) and (gap := times[after] - times[after - 1]) <= self._bridged_s:
            (west, south), (east, north) = self._positions[after - 1 : after + 1]
            part = (moment - times[after - 1]) / gap
            longitude = _wrapped(west + part * _wrapped(east - west))
            return round(longitude, 7), round(south + part * (north - south), 7)
        beside = max(after - 1, 0), min(after, len(times) - 1)
        nearest = min(beside, key=lambda at: abs(times[at] - moment))
        return self._positions[nearest] if abs(times[nearest] - moment) <= NEAR_S else None


def track_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a track. "
            "Export only the day of the walk."
        )
    data = path.read_bytes()
    return data.decode(marked_encoding(data) or UTF_8, "replace").strip()  # only numbers are used


def _wrapped(degrees: float) -> float:
    return (degrees + 180) % 360 - 180
