"""Fits one crop's head on a few photos of a farm, and on the crop's remembered training photos."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leafedge._support.linear import Whitening, fit_logistic, unit_rows
from leafedge.formats.features import LEAF_VIEW, FeatureSample
from leafedge.formats.taxonomy.labels import HEALTHY, crop_of, disease_of
from leafedge.training.heads.head import class_prototypes
from leafedge.trust.evidence import group_folds

_PENALTY = 1.5  # over the photos per class, so that it fades as they add up
_REPLAY_WEIGHT = 0.3  # of a class's training photos, against its photos from the farm
_VIEW_WEIGHT = 3.0  # of how a farm photo's views differ, against how a class's training photos do
_TOLERANCE = 1e-4  # a closer fit changes hardly an answer, and takes twice as long
_FOLDS = 10
_CROP_PENALTY = 0.01
_HEALTH_PENALTY, _HEALTH_WEIGHT = 0.05, 0.15


@dataclass(frozen=True)
class CropHead:
    """Acts on features as the network gives them."""

    weights: np.ndarray
    bias: np.ndarray
    prototypes: np.ndarray


class CropHeadFitter:
    def __init__(
        self, sample: FeatureSample, labels: np.ndarray, whitening: Whitening, health: np.ndarray
    ) -> None:
        """`sample` has this crop's rows alone, and `labels` names the head's columns.

        `health` is from `fit_health`, and is added to the healthy class's weights.
        """
        self._prior = np.outer(health, [disease_of(each) == HEALTHY for each in labels])
        farm = sample[sample.is_adapted]
        whitening = whitening.also_shrinking(_view_deviations(farm), _VIEW_WEIGHT)
        self._sample, self._whitening = sample, whitening
        # The best weights lie in the span of the rows, which for a few photos is the smaller space.
        self._basis, triangle = np.linalg.qr(whitening.apply(sample.features).T)
        self._inputs = np.ascontiguousarray(triangle.T)
        self._penalty = _PENALTY * len(set(farm.labels)) / len(set(farm.photos))
        self._is_member = sample.labels[:, None] == labels

    def fit(self, used: np.ndarray) -> CropHead:
        """`used` says which rows it learns from."""
        sample, inputs = self._sample, self._inputs
        farm, replay = used & sample.is_adapted, used & ~sample.is_adapted
        # The training photos are learned where they are, so that their regions are not forgotten,
        # and again moved to the farm, so that a disease which it has not shown yet can be named.
        parts = [
            (inputs[farm], self._targets(farm)),
            (inputs[replay], self._targets(replay) * _REPLAY_WEIGHT / 2),
            (
                inputs[replay] + self._shift(farm, replay),
                self._targets(replay) * _REPLAY_WEIGHT / 2,
            ),
        ]
        rows, targets = (np.concatenate(each) for each in zip(*parts, strict=True))
        centre = rows[: max(1, farm.sum())].mean(0)
        weights, bias = fit_logistic(rows - centre, targets, self._penalty, _TOLERANCE)
        weights, bias = self._whitening.fold(self._basis @ weights, bias - centre @ weights)
        weights = weights + self._prior
        bias = bias - sample.features[farm if farm.any() else used].mean(0) @ self._prior
        is_own = self._is_member & (farm & np.isin(sample.views, (0, LEAF_VIEW)))[:, None]
        prototypes = class_prototypes(sample.features * self._whitening.scale, is_own)
        return CropHead(weights, bias, prototypes)

    def cross_validate(self, usable: np.ndarray) -> dict[str, np.ndarray]:
        """Each row's outputs from a head that learned from the `usable` rows of other groups."""
        sample = self._sample
        outputs = {name: np.zeros(self._is_member.shape) for name in ("logits", "familiarity")}
        strata = np.char.add(sample.is_adapted.astype(str), sample.labels)
        for held_out in group_folds(strata, sample.groups, _FOLDS):
            if (usable & ~held_out).any():
                head, features = self.fit(usable & ~held_out), sample.features[held_out]
                outputs["logits"][held_out] = features @ head.weights + head.bias
                directions = unit_rows(features * self._whitening.scale)
                outputs["familiarity"][held_out] = directions @ head.prototypes.T
        return outputs

    def _targets(self, rows: np.ndarray) -> np.ndarray:
        """Each class that the rows have gets a total weight of 1."""
        members = self._is_member[rows]
        return members / np.maximum(members.sum(0), 1)

    def _shift(self, farm: np.ndarray, replay: np.ndarray) -> np.ndarray | float:
        """From the training photos to the farm's, averaged over the classes that both have."""
        means = [self._targets(rows).T @ self._inputs[rows] for rows in (farm, replay)]
        shared = self._is_member[farm].any(0) & self._is_member[replay].any(0)
        return (means[0] - means[1])[shared].mean(0, dtype=np.float32) if shared.any() else 0.0


def _view_deviations(farm: FeatureSample) -> np.ndarray:
    """Each row less the mean of its photo's rows: framing and rounding, which no label needs."""
    deviations = farm.features.copy()
    for photo in np.unique(farm.photos):
        deviations[farm.photos == photo] -= deviations[farm.photos == photo].mean(0)
    return deviations


def fit_health(public: FeatureSample, whitening: Whitening) -> np.ndarray:
    """Weights for how healthy any crop's leaf looks, which notice diseases that a farm lacks."""
    is_healthy = np.array([disease_of(label) == HEALTHY for label in public.labels])
    if is_healthy.all() or not is_healthy.any():
        return np.zeros(public.features.shape[1], np.float32)
    members = np.column_stack([~is_healthy, is_healthy])
    inputs, targets = whitening.apply(public.features), members / members.sum(0) / 2
    weights, _ = whitening.fold(*fit_logistic(inputs, targets, _HEALTH_PENALTY, _TOLERANCE))
    return _HEALTH_WEIGHT * (weights[:, 1] - weights[:, 0])


def fit_crop_layer(
    sample: FeatureSample, crops: Sequence[str], whitening: Whitening
) -> tuple[np.ndarray, np.ndarray]:
    """Logits that tell each crop's farm photos from the training photos, whose logit is 0."""
    owners = np.where(sample.is_adapted, list(map(crop_of, sample.labels)), "")
    members = owners[:, None] == [*crops, ""]
    inputs = whitening.apply(sample.features)
    weights, bias = whitening.fold(*fit_logistic(inputs, members / members.sum(0), _CROP_PENALTY))
    return weights[:, :-1] - weights[:, -1:], bias[:-1] - bias[-1]
