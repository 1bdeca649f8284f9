"""Reads a board's sensors while queries run."""

import threading
from collections.abc import Sequence
from itertools import pairwise

from leafedge.bench.sensors import Alarm, Board, Reading
from leafedge.formats.result import Conditions

_SECONDS_APART = 1.0


class Monitor:
    """On a thread, because power read between two queries would be an idle board's."""

    def __init__(self, board: Board) -> None:
        self._board, self._readings = board, [board.read()]
        self._lock, self._done = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "Monitor":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def lap(self) -> Conditions:
        """The conditions since the last lap."""
        with self._lock:
            readings = [*self._readings, self._board.read()]
            self._readings = readings[-1:]
        return conditions_of(readings)

    def _watch(self) -> None:
        while not self._done.wait(_SECONDS_APART):
            with self._lock:
                self._readings.append(self._board.read())


def conditions_of(readings: Sequence[Reading]) -> Conditions:
    """The first and the last reading are from just before and after the queries."""
    degrees = [each.temperature_c for each in readings if each.temperature_c is not None]
    spans = [(b.time - a.time, b.watts) for a, b in pairwise(readings[:-1]) if b.watts is not None]
    seconds = sum(span for span, _ in spans)
    return Conditions(
        temperature_c=round(max(degrees), 1) if degrees else None,
        watts=round(sum(span * watts for span, watts in spans) / seconds, 3) if seconds else None,
        throttled=_went_off([each.throttling for each in readings]),
        undervoltage=_went_off([each.undervoltage for each in readings]),
    )


def _went_off(states: Sequence[Alarm | None]) -> bool | None:
    known = [state for state in states if state]
    return any(s.active or s.history != known[0].history for s in known) if known else None
