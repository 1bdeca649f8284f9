"""Progress bars with the time left, on stderr."""

import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def track(
    items: Iterable[T], what: str, total: int | None = None, unit: str = "photo"
) -> Iterable[T]:
    """Shown only when leafedge's logger shows INFO, and only for work that takes a while."""
    if not logging.getLogger("leafedge").isEnabledFor(logging.INFO):
        return items
    from tqdm import tqdm

    # A log file gets a line now and then instead of a redrawn bar.
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        items, what, total, leave=False, unit=unit, delay=max(1, interval), mininterval=interval
    )
