"""Chooses the temperature and the limits of `ok`, claiming no more than held-out photos show."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from leafedge._support.linear import log_softmax
from leafedge.formats.model import Trust
from leafedge.formats.taxonomy.labels import HEALTHY, crop_of, disease_of
from leafedge.metrics.intervals import wilson
from leafedge.trust.evidence import evidence_weights

NEVER = 1.01  # a threshold that no confidence reaches
MAX_SICK_OK_HEALTHY = 0.1  # the share of any disease's leaves that may be answered `ok: healthy`
# In independent photos. With 9 of a disease and no miss, the next is missed one time in 10.
MIN_PER_CLASS, MIN_ANSWERED, MIN_PER_REGION = 9, 10, 20

_LOWEST_THRESHOLD, _HALFWAY_EVIDENCE = 0.5, 150
# By Student's t, a sixth photo is this far above the mean of five about one time in 100.
_MIN_TO_EXTRAPOLATE, _DEVIATIONS = 5, 4.0
_UNFAMILIAR_SHARE = 0.05  # of the least familiar region's own photos
_TEMPERATURES = np.geomspace(0.2, 5, 65)


class Decoder(Protocol):
    @property
    def labels(self) -> Sequence[str]: ...

    @property
    def blind_spots(self) -> Collection[str]: ...

    def log_probabilities(
        self, outputs: dict[str, np.ndarray], temperature: float
    ) -> np.ndarray: ...

    def choose(self, probabilities: np.ndarray) -> int: ...


@dataclass(frozen=True)
class HeldOut:
    """A model's outputs for photos that it did not learn from, with one row per photo."""

    outputs: dict[str, np.ndarray]
    labels: np.ndarray
    groups: np.ndarray
    strata: np.ndarray  # such as regions: each with photos enough must meet the target by itself


class Calibration:
    def __init__(
        self, decoder: Decoder, photos: HeldOut, expected: Collection[str] | None = None
    ) -> None:
        """`expected` has the classes that occur where the model is used. By default, all do."""
        self._decoder, self._photos = decoder, photos
        self._expected = decoder.labels if expected is None else expected
        self._labels = np.array(decoder.labels)
        self._crops = np.array([crop_of(label) for label in decoder.labels])
        self._is_true = photos.labels[:, None] == self._labels
        self._is_own_crop = self._crops[self._is_true.argmax(1), None] == self._crops
        scores = decoder.log_probabilities(photos.outputs, 1.0)
        margins = scores[self._is_true] - np.where(self._is_true, -np.inf, scores).max(1)
        self._weights = evidence_weights(photos.groups, margins)
        # A stratum with few photos sets no limit itself, and counts only towards the total.
        strata = [photos.strata == name for name in np.unique(photos.strata)]
        self._strata = [each for each in strata if self._weights[each].sum() >= MIN_PER_REGION]

    def evidence(self, chosen: np.ndarray) -> float:
        """How many independent photos the chosen rows are worth."""
        return round(float(self._weights[chosen].sum()), 3)

    def fit(self, target: float, temperature: float | None = None) -> Trust:
        """`target` is the share of the `ok` answers that must be right."""
        temperature = temperature or self._temperature()
        scores = self._decoder.log_probabilities(self._photos.outputs, temperature)
        known_crop = np.exp(log_softmax(np.where(self._is_own_crop, scores, -np.inf)))
        familiarity = self._photos.outputs["familiarity"]
        min_familiarity = min(
            float(np.quantile(familiarity[each].max(1), _UNFAMILIAR_SHARE))
            for each in self._strata or [slice(None)]
        )
        is_familiar = familiarity >= min_familiarity
        healthy = self._healthy_thresholds(known_crop, min(MAX_SICK_OK_HEALTHY, 1 - target))
        return Trust(
            temperature=temperature,
            min_confidence=self._threshold(np.exp(scores), is_familiar, healthy, target),
            min_confidence_known_crop=self._threshold(
                known_crop, is_familiar & self._is_own_crop, healthy, target
            ),
            min_familiarity=min_familiarity,
            target_accuracy=target,
            min_confidence_healthy=healthy,
        )

    def _temperature(self) -> float:
        """Minimises the worst stratum's log loss, so that easy lab photos cannot sharpen it."""
        # One imagined mistake keeps faultless photos from driving confidence to 100%.
        doubt = 1 / (self._weights.sum() + 2)

        def worst_loss(temperature: float) -> float:
            scores = self._decoder.log_probabilities(self._photos.outputs, temperature)
            losses = -(1 - doubt) * scores[self._is_true] - doubt * scores.mean(1)
            strata = self._strata or [slice(None)]
            return max(np.average(losses[each], weights=self._weights[each]) for each in strata)

        return float(min(_TEMPERATURES, key=worst_loss))

    def _healthy_thresholds(self, probabilities: np.ndarray, max_share: float) -> dict[str, float]:
        """For each crop, the confidence that few enough leaves of each of its diseases reach."""
        thresholds = {}
        for column, label in enumerate(self._decoder.labels):
            diseases = [e for e in self._expected if crop_of(e) == crop_of(label) and e != label]
            if disease_of(label) == HEALTHY and diseases:
                sick = (self._photos.labels == disease for disease in diseases)
                thresholds[crop_of(label)] = max(
                    conformal_limit(probabilities[rows, column], self._weights[rows], max_share)
                    for rows in sick
                )
        return thresholds

    def _threshold(
        self,
        probabilities: np.ndarray,
        is_familiar: np.ndarray,
        healthy: dict[str, float],
        target: float,
    ) -> float:
        """The lowest confidence from which each stratum's answers are right `target` of the time.

        So that a handful of lucky photos cannot vouch for it, all answers together must reach the
        target half a standard error down, and the fewer the photos, the nearer to the target the
        search starts.
        """
        if len(set(self._photos.groups)) < MIN_ANSWERED:
            return NEVER
        rows = np.arange(len(probabilities))
        predicted = np.array([self._decoder.choose(row) for row in probabilities])
        confidence, right = probabilities[rows, predicted], self._is_true[rows, predicted]
        floors = np.array(
            [
                healthy.get(crop_of(each), 0) if disease_of(each) == HEALTHY else 0
                for each in self._labels
            ]
        )
        eligible = is_familiar.any(1) & (confidence >= floors[predicted])
        if set(self._crops) - set(self._decoder.blind_spots):
            eligible &= ~np.isin(self._crops[predicted], list(self._decoder.blind_spots))

        def accuracy(chosen: np.ndarray) -> float:
            return np.average(right[chosen], weights=self._weights[chosen]) if chosen.any() else 1

        steps = np.unique(np.floor(confidence * 1000) / 1000)
        caution = _HALFWAY_EVIDENCE / (_HALFWAY_EVIDENCE + self._weights.sum())
        lowest = round(_LOWEST_THRESHOLD + caution * max(0, target - _LOWEST_THRESHOLD), 3)
        for threshold in [lowest, *steps[steps > lowest]]:
            answered = eligible & (confidence >= threshold)
            if (count := self.evidence(answered)) < MIN_ANSWERED:
                break
            shares = [accuracy(answered & stratum) for stratum in self._strata]
            if min([wilson(accuracy(answered), count, z=0.5)[0], *shares]) >= target:
                return float(threshold)
        return NEVER


def conformal_limit(scores: np.ndarray, weights: np.ndarray, max_share: float) -> float:
    """A score that a new photo like these reaches at most `max_share` of the time.

    Of n photos and the new one, the new one is among the k + 1 highest (k + 1) / (n + 1) of the
    time. So k of the n may reach the limit. Too few photos for that give a limit far above them.
    """
    allowed = max_share * (weights.sum() + 1) - 1 + 1e-6
    if allowed < 0:
        return _far_above(scores, weights)
    order = np.argsort(-scores)
    first_refused = order[np.searchsorted(weights[order].cumsum(), allowed)]
    return _rounded_up(scores[first_refused])


def _far_above(scores: np.ndarray, weights: np.ndarray) -> float:
    """Several standard deviations above the mean of the scores' log-odds."""
    if (count := weights.sum()) < _MIN_TO_EXTRAPOLATE - 1e-6:
        return NEVER
    clipped = np.clip(scores, 1e-12, 1 - 1e-12)
    odds = np.log(clipped / (1 - clipped))
    mean = np.average(odds, weights=weights)
    deviation = np.sqrt(weights @ np.square(odds - mean) / (count - 1))
    limit = max(mean + _DEVIATIONS * deviation, odds.max())
    return _rounded_up(1 / (1 + np.exp(-limit)))


def _rounded_up(score: float) -> float:
    rounded = float(np.floor(score * 1000) + 1) / 1000
    return rounded if rounded < 1 else NEVER
