"""Chooses the next screenful of photos that look alike, and the class to propose for them."""

from collections.abc import Collection, Sequence

import numpy as np

from leafedge._support.linear import unit_rows

_MIN_LABELS = 20  # with fewer, screens are small and visit every kind of photo
_SMALL_SCREEN = 4
_RIDGE, _SHARPNESS = 0.6, 10.0  # the penalty of the quick classifier, and the scale of its logits
_SELF_TRAINING_STEPS = 3


def next_screen(
    looks: np.ndarray, labels: Sequence[str], refused: Sequence[Collection[str]], size: int
) -> tuple[np.ndarray, str | None]:
    """Positions among the waiting photos, surest first, and their class if the labels suggest one.

    `looks` has a row for each of `labels`, and then one for each waiting photo. `refused` has the
    classes that each waiting photo is known not to be.
    """
    looks = unit_rows(looks - looks.mean(0))
    similarity, classes = looks @ looks.T, sorted(set(labels))
    if len(labels) < _MIN_LABELS:
        return _unlike_the_labels(similarity, len(labels), _SMALL_SCREEN), None
    allowed = np.array([[each not in photo for each in classes] for photo in refused])
    chances = _chances(similarity, np.array(labels)[:, None] == classes, allowed)
    homeless = np.flatnonzero(~allowed.any(1))
    if len(homeless) >= min(_SMALL_SCREEN, len(refused)):  # of a class that has no label yet
        rows = np.r_[: len(labels), len(labels) + homeless]
        few = _unlike_the_labels(similarity[np.ix_(rows, rows)], len(labels), _SMALL_SCREEN)
        return homeless[few], None

    def screen_of(column: int) -> np.ndarray:
        own = np.flatnonzero((chances.argmax(1) == column) & allowed[:, column])
        own = own[np.argsort(-chances[own, column])]
        return own[: min(size, (chances[own, column] > 0.5).sum() or _SMALL_SCREEN)]

    def labels_per_tap(column: int) -> float:
        right = chances[screen_of(column), column]
        return right.sum() / (1 + (1 - right).sum())

    best = max(range(len(classes)), key=labels_per_tap)
    return screen_of(best), classes[best]


def _unlike_the_labels(similarity: np.ndarray, labelled: int, size: int) -> np.ndarray:
    """The photos around the one that best stands for those that no labelled photo resembles."""
    covered = similarity[:labelled, labelled:].max(0, initial=0)
    waiting = similarity[labelled:, labelled:]
    centre = waiting[np.maximum(waiting - covered, 0).sum(1).argmax()]
    return np.argsort(-centre - 3 * waiting[np.argsort(-centre)[:size]].mean(0))[:size]


def _chances(similarity: np.ndarray, is_member: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Ridge regression on the labels, and then also on its own guesses for the other photos."""

    def softmax(scores: np.ndarray) -> np.ndarray:
        odds = np.exp(_SHARPNESS * scores) * allowed
        return odds / (odds.sum(1, keepdims=True) + 1e-12)

    count, gram = len(is_member), similarity + _RIDGE * np.eye(len(similarity))
    weights = np.linalg.solve(gram[:count, :count], is_member - is_member.mean(0))
    chances, inverse = softmax(gram[count:, :count] @ weights), np.linalg.inv(gram)
    for _ in range(_SELF_TRAINING_STEPS):
        targets = np.r_[is_member, chances]
        targets -= targets.mean(0)
        leave_one_out = targets - inverse @ targets / inverse.diagonal()[:, None]
        chances = softmax(leave_one_out[count:])
    return chances
