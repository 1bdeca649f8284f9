"""Fits a classifier's flat or HiLeaD head on the features of a frozen backbone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leafedge._support.linear import Whitening, balanced_weights, fit_logistic, unit_rows
from leafedge.formats.taxonomy.labels import crop_of


@dataclass(frozen=True)
class LinearHead:
    centre: np.ndarray
    scale: np.ndarray
    layers: dict[str, tuple[np.ndarray, np.ndarray]]  # weights and bias, by the output's name
    prototypes: np.ndarray

    def outputs(self, features: np.ndarray) -> dict[str, np.ndarray]:
        """What the exported head gives."""
        standard = (features - self.centre) * self.scale
        logits = {name: standard @ weights + bias for name, (weights, bias) in self.layers.items()}
        return logits | {"familiarity": unit_rows(features * self.scale) @ self.prototypes.T}


@dataclass(frozen=True)
class HeadFitter:
    labels: Sequence[str]
    is_hilead: bool
    penalty: float
    shrinkage: float | None

    def fit(self, features: np.ndarray, targets: np.ndarray, is_plain: np.ndarray) -> LinearHead:
        """Class-balanced logistic regression on whitened features.

        `targets` has a row of probabilities for each row of features. The prototypes come from the
        rows that are `is_plain`, as opposed to augmented views.
        """
        classes = targets.argmax(1)
        whitening = Whitening.fit(features, classes, self.shrinkage)
        inputs = whitening.apply(features)
        targets = targets * balanced_weights(classes.tolist())[:, None]
        if self.is_hilead:
            layers = self._fit_hilead(inputs, targets)
        else:
            layers = {"logits": fit_logistic(inputs, targets, self.penalty)}
        layers = {name: (whitening.matrix @ each[0], each[1]) for name, each in layers.items()}
        is_member = (classes[:, None] == np.arange(len(self.labels))) & is_plain[:, None]
        prototypes = class_prototypes(features * whitening.scale, is_member)
        return LinearHead(whitening.centre, whitening.scale, layers, prototypes)

    def _fit_hilead(
        self, inputs: np.ndarray, targets: np.ndarray
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Its loss is a sum of separate problems: one for the crop, and one within each crop."""
        crops = np.array([crop_of(label) for label in self.labels])
        members = np.array([crops == crop for crop in dict.fromkeys(crops)])
        weights = np.zeros((inputs.shape[1], len(crops)), np.float32)
        bias = np.zeros(len(crops), np.float32)
        for columns in members:
            rows = targets[:, columns].any(1)
            own = targets[rows][:, columns]
            weights[:, columns], bias[columns] = fit_logistic(inputs[rows], own, self.penalty)
        crop_layer = fit_logistic(inputs, targets @ members.T, self.penalty)
        return {"logits": (weights, bias), "crop_logits": crop_layer}


def class_prototypes(scaled: np.ndarray, is_member: np.ndarray) -> np.ndarray:
    """The mean direction of each class, which is zero for a class without rows."""
    return unit_rows(is_member.T.astype(np.float32) @ unit_rows(scaled))
