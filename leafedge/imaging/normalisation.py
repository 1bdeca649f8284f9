"""The mean and standard deviation that a model's pixels are normalised by, as people write them."""

import re
from fractions import Fraction
from typing import Any

from leafedge._support.errors import InputError

Channels = tuple[float, ...]


def channel_statistics(mean: Any, std: Any) -> tuple[Channels | None, Channels | None]:
    """For pixels from 0 to 1. If any number is above 1, all are taken as for pixels up to 255."""
    means, deviations = _channels("--mean", mean), _channels("--std", std)
    if deviations and min(deviations) <= 0:
        raise InputError(f"--std {std}: each number must be above 0")
    full = 255 if max(*means, *deviations, 0, 0) > 1 else 1
    means, deviations = (tuple(v / full for v in each) for each in (means, deviations))
    return means or None, deviations or None


def _channels(flag: str, value: Any) -> Channels:
    if value is None:
        return ()
    text = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    parts = re.findall(r"[^\s,;()\[\]]+", text)
    try:
        numbers = [float(Fraction(part) if "/" in part else part) for part in parts]
    except (ValueError, ZeroDivisionError, OverflowError):
        numbers = []
    if len(numbers) not in (1, 3) or not all(0 <= number <= 255 for number in numbers):
        raise InputError(
            f"{flag} {text}: write one number from 0 to 255, or one for each channel, such as "
            "0.485,0.456,0.406. Use a point as the decimal separator."
        )
    return tuple(numbers * (3 // len(numbers)))
