"""How much a set of photos can prove, when related photos come in groups."""

from collections.abc import Iterator

import numpy as np

_MIN_CORRELATION = 0.25  # within a group, so that none counts for more than four photos


def group_folds(labels: np.ndarray, groups: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """Masks of the photos that each fold holds out: whole groups, dealt out class by class."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    fold_of = np.empty(len(first), int)
    fold_of[np.argsort(labels[first], kind="stable")] = np.arange(len(first)) % count
    for fold in range(min(count, len(first))):
        yield fold_of[group_of] == fold


def evidence_weights(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """What each photo is worth, in independent photos, by Kish's design effect.

    A group whose photos all get the same score, as copies do, is worth one photo. A group that is
    only a run of consecutive shots may hold several leaves, and its scores then vary.
    """
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    means = np.bincount(group_of, scores) / sizes
    within = np.bincount(group_of, np.square(scores - means[group_of])) / np.maximum(sizes - 1, 1)
    correlation = np.clip(1 - within / (scores.var() + 1e-9), _MIN_CORRELATION, 1)
    return (1 / (1 + (sizes - 1) * correlation))[group_of]
