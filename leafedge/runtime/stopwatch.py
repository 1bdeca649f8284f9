"""Where the time of one answer goes."""

from time import perf_counter

from leafedge.formats.result import STAGES


class Stopwatch:
    def __init__(self) -> None:
        self.timings_ms = dict.fromkeys(STAGES, 0.0)
        self._last = perf_counter()

    def lap(self, stage: str) -> None:
        """Adds the time since the last lap to `stage`."""
        now = perf_counter()
        self.timings_ms[stage] += (now - self._last) * 1000
        self._last = now

    def add(self, timings_ms: dict[str, float]) -> None:
        """Takes the time since the last lap from another model's own stopwatch."""
        for stage, spent in timings_ms.items():
            self.timings_ms[stage] += spent
            self._last += spent / 1000
