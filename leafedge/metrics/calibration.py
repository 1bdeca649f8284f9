"""Whether confidence means what it says, and where to stop answering."""

import numpy as np

from leafedge.metrics.intervals import wilson

NEVER = 1.01  # a threshold that no confidence reaches
_LOWEST_THRESHOLD = 0.5


def confidence_threshold(
    confidence: np.ndarray, right: np.ndarray, regions: np.ndarray, target: float
) -> float:
    """The lowest confidence from which every region's answers are right `target` of the time.

    All answers together must also reach it one standard error down, so that a handful of lucky
    photos cannot vouch for a threshold.
    """
    checks = [(regions == region, False) for region in np.unique(regions)]
    checks.append((np.ones(len(right), bool), True))

    def holds(answered: np.ndarray, with_margin: bool) -> bool:
        if not answered.any():
            return True
        share = float(right[answered].mean())
        return (wilson(share, int(answered.sum()), z=1)[0] if with_margin else share) >= target

    steps = np.unique(np.floor(confidence[confidence >= _LOWEST_THRESHOLD] * 1000) / 1000)
    for threshold in [_LOWEST_THRESHOLD, *steps] if len(steps) else []:
        sure = confidence >= threshold
        if all(holds(sure & member, with_margin) for member, with_margin in checks):
            return float(threshold)
    return NEVER
