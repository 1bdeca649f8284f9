"""Confidence intervals, by a bootstrap over groups of photos."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from leafedge.formats.result import Estimate

Statistic = Callable[[np.ndarray], np.ndarray]
_RESAMPLES, _AT_ONCE = 1000, 250


def point_value(statistic: Statistic, photos: int) -> float:
    return float(statistic(np.ones((1, photos)))[0])


def bootstrap(
    statistic: Statistic, groups: Sequence[str], level: float, bayesian: bool = False
) -> tuple[float, float]:
    """Percentile interval. Whole groups are resampled: shots of one leaf are not independent.

    The Bayesian form reweights groups instead of drawing them, so that no small class vanishes.
    """
    names, member_of = np.unique(groups, return_inverse=True)
    rng, count = np.random.default_rng(0), len(names)

    def weights() -> np.ndarray:
        if bayesian:
            return rng.exponential(size=(_AT_ONCE, count))
        return rng.multinomial(count, np.full(count, 1 / count), _AT_ONCE).astype(float)

    values = [statistic(weights()[:, member_of]) for _ in range(_RESAMPLES // _AT_ONCE)]
    low, high = np.quantile(np.concatenate(values), [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)


def wilson(share: float, count: float, z: float = 1.959964) -> tuple[float, float]:
    centre = share + z * z / (2 * count)
    half = z * math.sqrt(max(0, share * (1 - share)) / count + z * z / (4 * count * count))
    scale = 1 + z * z / count
    return max(0.0, (centre - half) / scale), min(1.0, (centre + half) / scale)


def estimate(statistic: Statistic, groups: Sequence[str], count: float | None = None) -> Estimate:
    """Never narrower than Wilson's interval, since 20 right of 20 resamples to certainty.

    `count` is the number of groups behind the figure, when that is not all of them.
    """
    value = point_value(statistic, len(groups))
    low, high = bootstrap(statistic, groups, 0.95, bayesian=True)
    wilson_low, wilson_high = wilson(value, count or len(set(groups)))
    return Estimate(value, min(low, wilson_low, value), max(high, wilson_high, value))


def paired_difference(
    statistic: Callable[[np.ndarray, np.ndarray], np.ndarray], groups: Sequence[str]
) -> Estimate:
    """The second model's figure minus the first's, on the same photos, with its 95% interval.

    `statistic` takes the weights of the first model's answers and of the second's. The bootstrap
    alone is sure of a difference that rests on one photo. So the interval also covers what comes
    of swapping the two models' answers in random groups (a permutation test), and the share of
    groups on which they could differ unseen.
    """

    def difference(weights: np.ndarray) -> np.ndarray:
        nothing = np.zeros_like(weights)
        return statistic(nothing, weights) - statistic(weights, nothing)

    value = point_value(difference, len(groups))
    low, high = bootstrap(difference, groups, 0.95, bayesian=True)
    names, member_of = np.unique(groups, return_inverse=True)
    rng, by_chance = np.random.default_rng(0), []
    for _ in range(_RESAMPLES // _AT_ONCE):
        swapped = rng.integers(0, 2, (_AT_ONCE, len(names))).astype(float)[:, member_of]
        by_chance.append(statistic(swapped, 1 - swapped) - statistic(1 - swapped, swapped))
    margin = max(float(np.quantile(np.abs(by_chance), 0.95)), wilson(0, len(names))[1])
    return Estimate(value, max(-1, min(low, value - margin)), min(1, max(high, value + margin)))
