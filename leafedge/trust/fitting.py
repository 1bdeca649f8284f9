"""Turns held-out answers into the rules of `ok`, claiming no more than those answers show."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from leafedge._support.linear import log_softmax
from leafedge.formats.model import tree_of
from leafedge.formats.rules import Limit, Rule, Trust, blind_spot, stricter
from leafedge.formats.taxonomy.labels import HEALTHY, crop_of, disease_of
from leafedge.imaging.quality import Quality
from leafedge.metrics.intervals import wilson
from leafedge.trust.evidence import evidence_weights

DEFAULT_TARGET = 0.85  # the share of the `ok` answers that must be right
MAX_SICK_OK_HEALTHY = 0.1  # the share of any disease's leaves that may be answered `ok: healthy`
# In independent photos. With 9 of a disease and no miss, the next is missed one time in 10.
MIN_PER_CLASS, MIN_ANSWERED, MIN_PER_REGION = 9, 10, 20
USUAL_MIN_QUALITY = Quality(brightness=40, contrast=5, sharpness=0.12)

_LOWEST_THRESHOLD, _HALFWAY_EVIDENCE = 0.5, 150
# The share of a farm's healthy leaves that stay `unsure`, by its number of independent photos.
_HEALTHY_WITHHELD = (100, 200), (0.5, 0.25)
_SCARCE = 15  # independent answers
# By Student's t, a sixth photo is this far above the mean of five about one time in 100.
_MIN_TO_EXTRAPOLATE, _DEVIATIONS = 5, 4.0
_UNFAMILIAR_SHARE = 0.05  # of the least familiar region's own photos
_TEMPERATURES = np.geomspace(0.2, 5, 65)


@dataclass(frozen=True)
class Evidence:
    """What each held-out answer, for a photo or for a box, counts for."""

    groups: np.ndarray
    strata: np.ndarray  # such as regions: each with answers enough must meet the target by itself
    scores: np.ndarray  # any measure of how well each was answered

    @cached_property
    def weights(self) -> np.ndarray:
        return evidence_weights(self.groups, self.scores)

    @cached_property
    def large_strata(self) -> list[np.ndarray]:
        """A stratum with few photos sets no limit itself, and counts only towards the total."""
        strata = [self.strata == name for name in np.unique(self.strata)]
        return [each for each in strata if self.count(each) >= MIN_PER_REGION]

    def count(self, chosen: np.ndarray) -> float:
        """How many independent photos the chosen rows are worth."""
        return round(float(self.weights[chosen].sum()), 3)

    def limit(
        self, confidence: np.ndarray, right: np.ndarray, target: float, lowest: float
    ) -> Limit:
        """The lowest confidence from which each stratum's answers are right `target` of the time.

        So that a handful of lucky photos cannot vouch for it, all answers together must reach the
        target half a standard error down.
        """
        if len(set(self.groups)) < MIN_ANSWERED:
            return "never_sure"

        def accuracy(chosen: np.ndarray) -> float:
            return np.average(right[chosen], weights=self.weights[chosen]) if chosen.any() else 1

        steps = np.unique(np.floor(confidence * 1000) / 1000)
        for threshold in [lowest, *steps[steps > lowest]]:
            answered = confidence >= threshold
            if (count := self.count(answered)) < MIN_ANSWERED:
                break
            shares = [accuracy(answered & stratum) for stratum in self.large_strata]
            if min([wilson(accuracy(answered), count, z=0.5)[0], *shares]) >= target:
                return float(threshold)
        return "never_sure"


class Decoder(Protocol):
    @property
    def labels(self) -> Sequence[str]: ...

    def log_probabilities(
        self, outputs: dict[str, np.ndarray], temperature: float
    ) -> np.ndarray: ...

    def choose(self, probabilities: np.ndarray) -> int: ...


@dataclass(frozen=True)
class HeldOut:
    """A classifier's outputs for photos that it did not learn from, with one row per photo."""

    outputs: dict[str, np.ndarray]
    labels: np.ndarray
    groups: np.ndarray
    strata: np.ndarray


class Calibration:
    """Fits a classifier's rules."""

    def __init__(
        self, decoder: Decoder, photos: HeldOut, expected: Collection[str] | None = None
    ) -> None:
        """`expected` has the classes that occur where the model is used. By default, all do."""
        self._decoder, self._photos, self._labels = decoder, photos, list(decoder.labels)
        self._expected = self._labels if expected is None else expected
        self._is_true = photos.labels[:, None] == np.array(self._labels)
        crops = np.array([crop_of(label) for label in self._labels])
        self._is_own_crop = crops[self._is_true.argmax(1), None] == crops
        scores = decoder.log_probabilities(photos.outputs, 1.0)
        margins = scores[self._is_true] - np.where(self._is_true, -np.inf, scores).max(1)
        self.evidence = Evidence(photos.groups, photos.strata, margins)
        self._strata = self.evidence.large_strata or [np.ones(len(margins), bool)]

    def fit(self, target: float, temperature: float | None = None, is_farm: bool = False) -> Trust:
        """`target` is the share of the `ok` answers that must be right.

        A farm's few photos lack diseases, which the head then takes for healthy, though seldom
        for as healthy as most healthy leaves. So only the plainer of those get `ok`, and more of
        them as the photos add up and a missing disease becomes less likely. None of a farm's
        photos counts as unfamiliar, because they have the test of resemblance.
        """
        temperature = temperature or self._temperature()
        scores = self._decoder.log_probabilities(self._photos.outputs, temperature)
        known_crop = np.exp(log_softmax(np.where(self._is_own_crop, scores, -np.inf)))
        familiarity = self._photos.outputs["familiarity"]
        share = 0 if is_farm else _UNFAMILIAR_SHARE
        min_familiarity = min(
            float(np.quantile(familiarity[e].max(1), share)) for e in self._strata
        )
        is_familiar = familiarity >= min_familiarity
        max_missed = min(MAX_SICK_OK_HEALTHY, 1 - target)
        floors = [self._floor(e, known_crop, max_missed, is_farm) for e in self._labels]
        general = self._limit(np.exp(scores), is_familiar, floors, target, is_farm)
        with_crop = self._limit(
            known_crop, is_familiar & self._is_own_crop, floors, target, is_farm
        )
        return Trust(
            temperature=temperature,
            min_confidence=1.0 if isinstance(general, str) else general,
            min_familiarity=min_familiarity,
            target_accuracy=target,
            rules={
                label: self._rule(label, floor, general, with_crop)
                for label, floor in zip(self._labels, floors, strict=True)
            },
        )

    def _rule(self, label: str, floor: Limit, general: Limit, with_crop: Limit) -> Rule:
        if self._blind_spot(label):
            return Rule(floor, floor)
        return Rule(stricter(general, floor), stricter(with_crop, floor))

    def _blind_spot(self, label: str) -> str | None:
        return blind_spot(tree_of(self._labels)[crop_of(label)])

    def _temperature(self) -> float:
        """Minimises the worst stratum's log loss, so that easy lab photos cannot sharpen it."""
        # One imagined mistake keeps faultless photos from driving confidence to 100%.
        weights = self.evidence.weights
        doubt = 1 / (weights.sum() + 2)

        def worst_loss(temperature: float) -> float:
            scores = self._decoder.log_probabilities(self._photos.outputs, temperature)
            losses = -(1 - doubt) * scores[self._is_true] - doubt * scores.mean(1)
            return max(np.average(losses[each], weights=weights[each]) for each in self._strata)

        return float(min(_TEMPERATURES, key=worst_loss))

    def _floor(
        self, label: str, probabilities: np.ndarray, max_missed: float, is_farm: bool
    ) -> Limit:
        """A label's own limit. A healthy one's is what few enough leaves of each disease reach."""
        if (never := self._blind_spot(label)) or disease_of(label) != HEALTHY:
            return never or 0.0
        scores, truth = probabilities[:, self._labels.index(label)], self._photos.labels
        floor: Limit = 0.0
        if is_farm and label in truth:
            share = np.interp(self.evidence.weights.sum(), *_HEALTHY_WITHHELD)
            floor = float(np.quantile(scores[truth == label], share))
        for disease in self._expected:
            if crop_of(disease) == crop_of(label) and disease != label:
                sick, weights = truth == disease, self.evidence.weights
                floor = stricter(floor, conformal_limit(scores[sick], weights[sick], max_missed))
        return floor

    def _limit(
        self,
        probabilities: np.ndarray,
        is_familiar: np.ndarray,
        floors: list[Limit],
        target: float,
        is_farm: bool,
    ) -> Limit:
        rows = np.arange(len(probabilities))
        predicted = np.array([self._decoder.choose(row) for row in probabilities])
        confidence, right = probabilities[rows, predicted], self._is_true[rows, predicted]
        needed = np.array([np.inf if isinstance(each, str) else each for each in floors])
        if all(map(self._blind_spot, self._labels)):  # the gate still needs a threshold
            needed[:] = 0
        eligible = is_familiar.any(1) & (confidence >= needed[predicted])
        # The fewer the photos, the nearer to the target the search starts.
        caution = _HALFWAY_EVIDENCE / (_HALFWAY_EVIDENCE + self.evidence.weights.sum())
        lowest = round(_LOWEST_THRESHOLD + caution * max(0, target - _LOWEST_THRESHOLD), 3)
        if is_farm and self.evidence.count(eligible & (confidence >= lowest)) < _SCARCE:
            # So few answers can show nothing. The withheld healthy ones then count as evidence
            # too, and the search starts low enough to take in the surer half of the photos.
            eligible = is_familiar.any(1)
            lowest = round(float(np.clip(np.median(confidence), _LOWEST_THRESHOLD, lowest)), 3)
        return self.evidence.limit(np.where(eligible, confidence, -1), right, target, lowest)


def conformal_limit(scores: np.ndarray, weights: np.ndarray, max_share: float) -> Limit:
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


def _far_above(scores: np.ndarray, weights: np.ndarray) -> Limit:
    """Several standard deviations above the mean of the scores' log-odds."""
    if (count := weights.sum()) < _MIN_TO_EXTRAPOLATE - 1e-6:
        return "healthy_unproven"
    clipped = np.clip(scores, 1e-12, 1 - 1e-12)
    odds = np.log(clipped / (1 - clipped))
    mean = np.average(odds, weights=weights)
    deviation = np.sqrt(weights @ np.square(odds - mean) / (count - 1))
    limit = max(mean + _DEVIATIONS * deviation, odds.max())
    return _rounded_up(1 / (1 + np.exp(-limit)))


def _rounded_up(score: float) -> Limit:
    rounded = float(np.floor(score * 1000) + 1) / 1000
    return rounded if rounded < 1 else "healthy_unproven"


def quality_limits(qualities: Sequence[Quality]) -> Quality:
    """The usual limits, lowered where the model's own photos are darker or softer (patches are)."""
    return Quality(
        **{
            name: min(usual, 0.8 * float(np.quantile([vars(q)[name] for q in qualities], 0.02)))
            for name, usual in vars(USUAL_MIN_QUALITY).items()
        }
    )


def never_ok(labels: Sequence[str]) -> dict[str, Rule]:
    """The rules of a model that has no held-out answers to show."""
    return dict.fromkeys(labels, Rule("never_sure", "never_sure"))
