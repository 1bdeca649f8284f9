"""Warns when photos show that a classifier's classes or input were described wrongly."""

import logging
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

log = logging.getLogger(__name__)

_NEAR_CHANCE = 0.25  # of the way from chance to no mistakes
_FAR_BETTER = 0.1  # of accuracy


def warn_of_chance(truth: np.ndarray, predicted: np.ndarray) -> None:
    """Uses balanced accuracy, so that always predicting the commonest class scores as chance."""
    classes = np.unique(truth)
    accuracy = np.mean([(predicted[truth == each] == each).mean() for each in classes])
    chance = 1 / max(len(classes), 2)
    if accuracy <= chance + _NEAR_CHANCE * (1 - chance):
        log.warning(
            f"the model's mean accuracy per class is {accuracy:.0%}, which is near chance "
            f"({chance:.0%}). Check --classes, --size, --mean and --std."
        )


def warn_of_order(truth: np.ndarray, predicted: np.ndarray, names: Sequence[str]) -> None:
    counts = np.eye(len(names)) / 2  # a class without evidence keeps its place
    np.add.at(counts, (predicted, truth), 1)
    order = linear_sum_assignment(counts, maximize=True)[1]
    if gain := _far_better(truth, predicted, order[predicted]):
        log.warning(
            f"another class order scores far better ({gain}): "
            f"{', '.join(names[at] for at in order)}. If the model was trained with that order, "
            "list it in a --classes file."
        )


def warn_of_channels(
    truth: np.ndarray, predicted: np.ndarray, when_swapped: np.ndarray, bgr: bool
) -> None:
    if gain := _far_better(truth, predicted, when_swapped):
        other = "RGB" if bgr else "BGR"
        log.warning(
            f"{other} pixels score far better ({gain}). If the model was trained on {other} "
            f"images, give --{other.lower()}."
        )


def _far_better(truth: np.ndarray, predicted: np.ndarray, other: np.ndarray) -> str | None:
    """Both accuracies, if the gain is large and beyond luck by McNemar's test."""
    right, others_right = predicted == truth, other == truth
    gain, changed = others_right.sum() - right.sum(), (others_right != right).sum()
    if gain < _FAR_BETTER * len(truth) or gain <= 2 * changed**0.5:
        return None
    return f"{others_right.mean():.0%} right instead of {right.mean():.0%}"
