"""Whitening and logistic regression on fixed features, in numpy alone."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

_MAX_STEPS, _HISTORY, _TOLERANCE = 100, 10, 1e-7


@dataclass(frozen=True)
class Whitening:
    """Standardises features, and then shrinks whatever varies within a class.

    That is mostly background, pose and light, so a penalty on the weights falls hardest on those.
    """

    centre: np.ndarray
    scale: np.ndarray
    matrix: np.ndarray  # multiplies standardised rows from the right

    @staticmethod
    def fit(features: np.ndarray, classes: np.ndarray, shrinkage: float | None) -> "Whitening":
        """Every class counts equally. Without `shrinkage`, it only standardises."""
        centre, spread = features.mean(0), features.std(0)
        scale = 1 / (spread + 0.01 * spread.mean() + 1e-6)
        identity = np.eye(len(scale), dtype=np.float32)
        if shrinkage is None:
            return Whitening(centre, scale, identity)
        deviations = features * scale
        for each in (names := np.unique(classes)):
            rows = deviations[classes == each]
            deviations[classes == each] = (rows - rows.mean(0)) / (len(rows) * len(names)) ** 0.5
        covariance = deviations.T @ deviations + shrinkage * identity
        return Whitening(centre, scale, _inverse_root(covariance))

    def also_shrinking(self, deviations: np.ndarray, weight: float) -> "Whitening":
        """Adds `weight` times the covariance of these differences between features."""
        rows = deviations * self.scale @ self.matrix
        covariance = weight / len(rows) * rows.T @ rows + np.eye(len(self.scale), dtype=np.float32)
        return replace(self, matrix=self.matrix @ _inverse_root(covariance))

    def ignoring(self, directions: np.ndarray | None) -> "Whitening":
        """The same, but blind to any change of the features along these directions."""
        if directions is None or not len(directions):
            return self
        basis = np.linalg.qr((directions * self.scale @ self.matrix).T)[0]
        return replace(self, matrix=self.matrix - self.matrix @ basis @ basis.T)

    def apply(self, features: np.ndarray) -> np.ndarray:
        return (features - self.centre) * self.scale @ self.matrix

    def fold(self, weights: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A layer on whitened features, as the same layer on the features themselves."""
        weights = self.scale[:, None] * (self.matrix @ weights)
        return weights, bias - self.centre @ weights


def _inverse_root(covariance: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def balanced_weights(keys: Sequence[Hashable]) -> np.ndarray:
    """Weights that sum to 1, and give each key the same total."""
    counts = Counter(keys)
    return np.array([1 / (len(counts) * counts[key]) for key in keys], np.float32)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-12)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def fit_logistic(
    inputs: np.ndarray, targets: np.ndarray, penalty: float, tolerance: float = _TOLERANCE
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, with one column per class, and the bias.

    Each row of `targets` is a photo's class probabilities times its weight. `penalty` is L2.
    It stops when a step would lower the loss by less than `tolerance`.
    """
    targets, shape = targets.astype(np.float32), (inputs.shape[1] + 1, targets.shape[1])
    row_weights = targets.sum(1, keepdims=True)

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias = np.split(flat.reshape(shape), [-1])
        scores = log_softmax(inputs @ weights + bias)
        errors = np.exp(scores) * row_weights - targets
        loss = -(targets * scores).sum() + penalty / 2 * np.square(weights).sum()
        gradient = np.vstack([inputs.T @ errors + penalty * weights, errors.sum(0)])
        return float(loss), gradient.ravel()

    best = _lbfgs(loss_and_gradient, np.zeros(shape, np.float32).ravel(), tolerance).reshape(shape)
    return best[:-1], best[-1]


def _lbfgs(
    function: Callable[[np.ndarray], tuple[float, np.ndarray]], x: np.ndarray, tolerance: float
) -> np.ndarray:
    """Minimises a convex function. A device has no SciPy."""
    history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_HISTORY)
    loss, gradient = function(x)
    for _ in range(_MAX_STEPS):
        direction, factors = -gradient, []
        for step, change in reversed(history):
            factors.append(step @ direction / (step @ change))
            direction = direction - factors[-1] * change
        if history:
            step, change = history[-1]
            direction *= step @ change / (change @ change)
        for (step, change), factor in zip(history, reversed(factors), strict=True):
            direction += (factor - change @ direction / (step @ change)) * step
        while True:
            if -gradient @ direction < tolerance:
                return x
            new_loss, new_gradient = function(x + direction)
            if new_loss <= loss + 1e-4 * (gradient @ direction):
                break
            direction /= 2
        if direction @ (new_gradient - gradient) > 0:
            history.append((direction, new_gradient - gradient))
        x, loss, gradient = x + direction, new_loss, new_gradient
    return x
