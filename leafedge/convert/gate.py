"""Compares an exported model with the trained one, region by region."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from leafedge.formats.bundle import Gate, RegionGate, Verdict
from leafedge.metrics.classification import macro_f1
from leafedge.metrics.intervals import bootstrap, point_value

MAX_DROP = 0.01
FP32_GAP = 0.001
_MOST_CHANGED, _FEWEST_CHANGES = 0.05, 3


@dataclass(frozen=True)
class Pair:
    """What both models said of one photo."""

    region: str
    group: str
    truth: str | None  # None for a photo that only counts for agreement
    trained: str
    exported: str
    confident: bool  # the trained model was
    probability_gap: float


def too_many_changes(changed: int, confident: int) -> bool:
    return changed >= _FEWEST_CHANGES and changed > _MOST_CHANGED * confident


def judge_region(pairs: Sequence[Pair], max_drop: float) -> RegionGate:
    confident = sum(pair.confident for pair in pairs)
    changed = sum(pair.confident and pair.trained != pair.exported for pair in pairs)
    scored = [pair for pair in pairs if pair.truth]
    before = after = interval = None
    verdict: Verdict = "inconclusive"
    if scored:
        truth = [pair.truth for pair in scored]
        trained = partial(macro_f1, truth, [pair.trained for pair in scored])
        exported = partial(macro_f1, truth, [pair.exported for pair in scored])
        before, after = point_value(trained, len(scored)), point_value(exported, len(scored))

        def loss(weights: np.ndarray) -> np.ndarray:
            return trained(weights) - exported(weights)

        interval = bootstrap(loss, [pair.group for pair in scored], 0.9)
        if interval[0] > max_drop:
            verdict = "failed"
        elif interval[1] < max_drop or interval[1] <= 0:
            verdict = "passed"
    if too_many_changes(changed, confident):
        verdict = "failed"
    return RegionGate(len(scored), before, after, interval, confident, changed, verdict)


def judge(pairs: Sequence[Pair], max_drop: float) -> Gate:
    regions = {
        region: judge_region([pair for pair in pairs if pair.region == region], max_drop)
        for region in sorted({pair.region for pair in pairs})
    }
    verdicts = Counter(region.verdict for region in regions.values())
    worst_first: tuple[Verdict, ...] = ("failed", "inconclusive", "passed")
    verdict = next(verdict for verdict in worst_first if verdicts[verdict])
    gap = max(pair.probability_gap for pair in pairs)
    return Gate(verdict, "macro_f1", max_drop, gap, regions)


def describe_failure(gate: Gate) -> str:
    name, region = next(item for item in gate.regions.items() if item[1].verdict == "failed")
    text = f"in {name}, {region.changed} of {region.confident} confident answers change"
    if region.loss_interval is None or region.trained is None or region.exported is None:
        return text
    low, high = region.loss_interval
    return (
        f"{text}, and {gate.metric} goes from {region.trained:.1%} to {region.exported:.1%} "
        f"on {region.photos} photos (a loss of {100 * low:.1f} to {100 * high:.1f} points)"
    )
