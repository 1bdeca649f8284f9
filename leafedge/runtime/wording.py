"""Answers in words, alike in the terminal, on the live page and on pictures."""

import math
from collections import Counter
from collections.abc import Iterable

from leafedge.runtime.prediction import Detection


def sureness(share: float) -> str:
    """Rounded down, so that it never claims more than the model does."""
    return f"{min(99, math.floor(100 * share + 1e-9))}%"


def box_name(box: Detection) -> str:
    """A guess is never counted as a disease."""
    return box.label if box.status == "ok" else box.status


def box_counts(boxes: Iterable[Detection]) -> str:
    counts = Counter(map(box_name, boxes))
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))


def box_caption(box: Detection) -> str:
    doubt = "" if box.status == "ok" else f"{box.status}: "
    return f"{doubt}{box.label} {sureness(box.confidence or box.score)}"
