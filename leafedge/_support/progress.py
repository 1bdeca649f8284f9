"""Signs of life on stderr: progress bars, and a line now and then during a long silent step."""

import logging
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

T = TypeVar("T")

MAX_SILENCE_S = 10.0

log = logging.getLogger("leafedge")
_bars_on_screen: list[object] = []


def track(
    items: Iterable[T], what: str, total: int | None = None, unit: str = "photo"
) -> Iterable[T]:
    """Shown only when leafedge's logger shows INFO, and only for work that takes a while."""
    if not log.isEnabledFor(logging.INFO):
        return items
    from tqdm import tqdm

    if sys.stderr.isatty():
        return _on_screen(tqdm(items, what, total, leave=False, unit=unit, delay=1))
    # A pipe or a log file gets whole lines instead of a redrawn bar.
    as_lines: dict[str, Any] = {"file": _LogLines(), "ncols": 0, "position": 0}
    interval = 0.8 * MAX_SILENCE_S
    return tqdm(
        items, what, total, leave=False, unit=unit, delay=interval, mininterval=interval, **as_lines
    )


def _on_screen(bar: Iterable[T]) -> Iterator[T]:
    _bars_on_screen.append(bar)
    try:
        yield from bar
    finally:
        _bars_on_screen.pop()


class _LogLines:
    def write(self, text: str) -> None:
        if text.strip():
            log.info(text.strip())


class _LastLine(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.time = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        self.time = time.monotonic()


@contextmanager
def heartbeat() -> Iterator[None]:
    """Logs "still working" whenever nothing has been logged for MAX_SILENCE_S."""
    last, done, started = _LastLine(), threading.Event(), time.monotonic()

    def beat() -> None:
        while not done.wait(MAX_SILENCE_S / 10):
            now = time.monotonic()
            if now - last.time >= MAX_SILENCE_S and not _bars_on_screen:
                log.info(f"still working, {timedelta(seconds=round(now - started))} so far")

    thread = threading.Thread(target=beat, daemon=True)
    log.addHandler(last)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        log.removeHandler(last)
