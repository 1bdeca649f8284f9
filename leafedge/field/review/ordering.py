"""Chooses the photo whose label would teach a model the most.

With few labels, a typical photo teaches more than an odd one. So the choice is the photo that best
stands for those that no labelled photo resembles yet (greedy facility location). Once there are
labels enough to tell, it favours the photos that those labels leave in doubt (margin sampling).
"""

from collections.abc import Mapping

import numpy as np

_MIN_LABELS_FOR_MARGINS = 10
_RIDGE, _SHARPNESS = 0.3, 8.0  # the penalty of the quick classifier, and the scale of its logits


def next_to_label(
    probabilities: np.ndarray, features: np.ndarray | None, labelled: Mapping[int, str]
) -> int | None:
    """The row of the photo to label next, or None if all are labelled.

    Both arrays have one row per photo, and `labelled` holds labels by row. The model's
    `probabilities` only stand in for missing features: on a new farm, its doubts are a poor guide.
    """
    if len(labelled) == len(probabilities):
        return None
    similarity = _cosines(np.log(probabilities + 1e-6) if features is None else features)
    rows = list(labelled)
    covered = similarity[rows].max(0, initial=0)
    gains = np.maximum(similarity - covered, 0).sum(1)
    gains *= _uncertainty(similarity, labelled)
    gains[rows] = -1
    return int(gains.argmax())


def _cosines(vectors: np.ndarray) -> np.ndarray:
    """Standardised among these photos, so that what they all share does not count."""
    vectors = vectors.astype(np.float32)
    vectors = (vectors - vectors.mean(0)) / (vectors.std(0) + 1e-3)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
    return vectors @ vectors.T


def _uncertainty(similarity: np.ndarray, labelled: Mapping[int, str]) -> np.ndarray:
    """One minus the margin between the two best classes, by ridge regression on the labels."""
    rows, labels = list(labelled), np.array(list(labelled.values()))
    classes = np.unique(labels)
    if len(rows) < _MIN_LABELS_FOR_MARGINS or len(classes) < 2:
        return np.ones(len(similarity))
    targets = (labels[:, None] == classes).astype(np.float32)
    gram = similarity[np.ix_(rows, rows)] + _RIDGE * np.eye(len(rows))
    logits = _SHARPNESS * similarity[:, rows] @ np.linalg.solve(gram, targets - targets.mean(0))
    odds = np.sort(np.exp(logits - logits.max(1, keepdims=True)), axis=1)
    return 1 - (odds[:, -1] - odds[:, -2]) / odds.sum(1)
