"""Estimates a classifier's loss of macro-F1 from how its export moves the logits.

A photo's margin is the logit of its true class minus that of its best rival, so its answer is right
while the margin is positive. Few margins change sign, but every photo shows how far they move. Each
photo's movement is therefore tried on every unseen photo of its class.
"""

import numpy as np

from leafedge.exporting.gate.verdicts import Loss

_RESAMPLES = 200
_TINY = 1e-9


def estimate_loss(
    trained: np.ndarray,
    exported: np.ndarray,
    truth: np.ndarray,
    groups: np.ndarray,
    unseen: np.ndarray,
) -> Loss:
    """`trained` and `exported` are logits, one row per photo, and `truth` holds their columns.

    Only `unseen` photos stand for new ones, since a model is overconfident on its training photos.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    classes = _Classes(truth, 1 / sizes[group])  # a group weighs as much as one photo
    before, rival = _margins(trained, truth)
    # Scaling all logits changes no label, so that part of the movement is taken out.
    after, _ = _margins(exported / _scale(trained, exported, classes), truth)
    moves = _without_chance_shifts(after - before, classes)

    margins, new = before[unseen], _Classes(truth[unseen], classes.weights[unseen])
    width = _bandwidth(margins, new)
    same_class = truth[unseen, None] == truth
    still_right = _normal_cdf((margins[:, None] + moves) / width[:, None]) * same_class

    # The first row gives the estimate, and the others are a Bayesian bootstrap of the groups.
    draws = np.random.default_rng(0).exponential(size=(_RESAMPLES, len(sizes)))
    weights = np.vstack([np.ones(len(sizes)), draws])[:, group] * classes.weights
    counts, rivals = weights[:, unseen], rival[unseen, None] == new.labels

    def expected_macro_f1(right: np.ndarray) -> np.ndarray:
        found = (counts * right) @ new.members
        claimed = found + (counts * (1 - right)) @ rivals
        return (2 * found / (counts @ new.members + claimed)).mean(1)

    losses = expected_macro_f1(_normal_cdf(margins / width)) - expected_macro_f1(
        (weights @ still_right.T) / (weights @ same_class.T)
    )
    low, high = np.quantile(losses, [0.05, 0.95])
    return Loss(float(losses[0]), float(low), float(high), len(sizes))


class _Classes:
    """Weighted photos by class. `size` and `mean` give each photo that of its own class."""

    def __init__(self, truth: np.ndarray, weights: np.ndarray) -> None:
        self.labels, self._own = np.unique(truth, return_inverse=True)
        self.members, self.weights = truth[:, None] == self.labels, weights
        self.size = (weights @ self.members)[self._own]

    def mean(self, values: np.ndarray) -> np.ndarray:
        return ((self.members.T * self.weights / self.size) @ values)[self._own]


def _margins(logits: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each photo's margin, and its rival class."""
    others = np.where(np.arange(logits.shape[1]) == truth[:, None], -np.inf, logits)
    return logits[np.arange(len(truth)), truth] - others.max(1), others.argmax(1)


def _scale(trained: np.ndarray, exported: np.ndarray, classes: _Classes) -> float:
    """Measured within classes, so that harm to one class is not mistaken for scaling."""
    x, y = (each - each.mean(1, keepdims=True) for each in (trained, exported))
    x, y = x - classes.mean(x), y - classes.mean(y)
    return max(_TINY, float(np.median(((x * y).sum(1) + _TINY) / ((x * x).sum(1) + _TINY))))


def _without_chance_shifts(moves: np.ndarray, classes: _Classes) -> np.ndarray:
    """Shrinks each class's mean movement towards the overall mean, according to its noise."""
    means = classes.mean(moves)
    shifts = means - np.average(moves, weights=classes.weights)
    variance = classes.mean((moves - means) ** 2) / np.maximum(classes.size - 1, 1)
    return moves - shifts * np.minimum(1, variance / (shifts**2 + _TINY))


def _bandwidth(margins: np.ndarray, classes: _Classes) -> np.ndarray:
    """The bandwidth for smoothing the margins, by Silverman's rule."""
    freedom = max(1, classes.weights.sum() - len(classes.labels))
    variance = classes.weights @ (margins - classes.mean(margins)) ** 2 / freedom
    return np.sqrt(variance + _TINY) * classes.size**-0.2


def _normal_cdf(z: np.ndarray) -> np.ndarray:
    """The logistic approximation, which is within 0.01."""
    return (1 + np.tanh(0.851 * z)) / 2
