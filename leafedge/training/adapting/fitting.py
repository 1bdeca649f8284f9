"""Fits and calibrates the adapted head, from all the features that a bundle is to remember."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leafedge._support.linear import Whitening
from leafedge.formats.adapted_head import AdaptedHead
from leafedge.formats.features import LEAF_VIEW, FeatureSample
from leafedge.formats.model import ModelSpec, tree_of
from leafedge.formats.rules import Rule, blind_spot, stricter
from leafedge.formats.taxonomy.labels import HEALTHY, crop_of, disease_of
from leafedge.imaging.quality import Quality
from leafedge.runtime.prediction import Prediction
from leafedge.runtime.starters.resemblance import resemblance_of_farms
from leafedge.runtime.tasks.classification import ClassDecoder
from leafedge.training.heads.crop_head import CropHeadFitter, fit_crop_layer, fit_health
from leafedge.trust.fitting import (
    DEFAULT_TARGET,
    MIN_PER_REGION,
    Calibration,
    Evidence,
    HeldOut,
    never_ok,
)

_SHRINKAGE = 2.0
_REPLAYED_PER_CLASS = 40
_RAISED_SHARE = 2 / 3  # all of it would leave the right answers no confidence
# With this many independent photos, the first target that answers its share of them is taken.
_PLENTY = 100
_HIGHER_TARGETS = {0.95: 0.5, 0.94: 0.6, 0.93: 0.6, 0.92: 0.6, 0.91: 0.6, 0.9: 0.5}


class AdaptedCrop:
    """One crop's new head, with what cross-validation says of it."""

    def __init__(
        self,
        network: ModelSpec,
        labels: Sequence[str],
        sample: FeatureSample,
        new_photos: Collection[str],
        whitening: Whitening,
        health: np.ndarray,
    ) -> None:
        self.name, self.labels = crop_of(labels[0]), tuple(labels)
        self.rows = rows = sample[_rows_to_learn(sample, labels)]
        self.is_new = np.isin(rows.photos, list(new_photos))
        self._fitter = CropHeadFitter(rows, np.array(labels), whitening, health)
        head = self._fitter.fit(np.ones(len(rows), bool))
        self._held_out = self._fitter.cross_validate(np.ones(len(rows), bool))
        raised = _raise_for_not_shown(np.array(labels), rows, self._held_out["logits"])
        self.head = replace(head, bias=head.bias + raised)
        self._held_out["logits"] += raised

        model = replace(network, labels=self.labels, tree=tree_of(labels), decoder="flat")
        whole = rows.is_adapted & (rows.views <= 0)
        photos = HeldOut(
            outputs={name: values[whole] for name, values in self._held_out.items()},
            labels=rows.labels[whole],
            groups=rows.groups[whole],
            # The target must hold in each variant, and for the new photos without earlier ones.
            strata=(2 * rows.views + self.is_new)[whole],
        )
        shown = sorted(set(photos.labels))
        calibration = Calibration(ClassDecoder(model), photos, shown)
        self.evidence = {
            label: calibration.evidence.count(photos.labels == label) for label in shown
        }
        self.not_shown = tuple(label for label in labels if label not in shown)
        # Without both healthy and sick leaves from the farm, the head only learns the farm's look.
        self.has_both_kinds = len(shown) > 1 and HEALTHY in map(disease_of, shown)
        usual = network.trust.target_accuracy or DEFAULT_TARGET
        higher = _HIGHER_TARGETS if sum(self.evidence.values()) >= _PLENTY else {}
        for target in (*(each for each in higher if each > usual), usual):
            self.trust = calibration.fit(target, is_farm=True)
            if not self.has_both_kinds and not blind_spot(model.tree[self.name]):
                self.trust = replace(self.trust, rules=never_ok(labels))
            # Too few photos give poor prototypes and a low limit, which would let anything through.
            limit = max(self.trust.min_familiarity, network.trust.min_familiarity)
            self.trust = replace(self.trust, min_familiarity=limit)
            self.answers = self._held_out_answers(replace(model, trust=self.trust))
            if np.mean([e.status == "ok" for e in self.answers.values()]) >= higher.get(target, 0):
                break
        self.leaf_rules = self._leaf_rules(ClassDecoder(model), usual)

    def _leaf_rules(self, decoder: ClassDecoder, target: float) -> dict[str, Rule]:
        """The photos' rules, made stricter until held-out found leaves meet the target too."""
        is_leaf, rules = self.rows.views == LEAF_VIEW, self.trust.rules
        if not is_leaf.any():
            return {}
        outputs = {name: values[is_leaf] for name, values in self._held_out.items()}
        scores = decoder.log_probabilities(outputs, self.trust.temperature)
        guesses, confidence = np.array(self.labels)[scores.argmax(1)], np.exp(scores.max(1))
        limits = (rules[guess].min_confidence_known_crop for guess in guesses)
        is_ok = confidence >= [np.inf if isinstance(each, str) else each for each in limits]
        right = guesses == self.rows.labels[is_leaf]
        evidence = Evidence(self.rows.groups[is_leaf], np.zeros(len(right)), right.astype(float))
        limit = evidence.limit(np.where(is_ok, confidence, -1), right, target, 0)
        return {
            label: replace(
                rule,
                min_confidence=stricter(rule.min_confidence, limit),
                min_confidence_known_crop=stricter(rule.min_confidence_known_crop, limit),
            )
            for label, rule in rules.items()
        }

    def _held_out_answers(self, model: ModelSpec) -> dict[str, Prediction]:
        """For each photo of a farm, the answer of a head that was fitted without its group."""
        decoder = ClassDecoder(model)
        return {
            str(self.rows.photos[at]): decoder.decode(
                {name: values[None, at] for name, values in self._held_out.items()}, self.name
            )
            for at in np.flatnonzero(self.rows.is_adapted & (self.rows.views == 0))
        }

    def confusion(self) -> dict[str, dict[str, int]]:
        """By true label and best guess. A group counts once."""
        own = self.rows[self.rows.is_adapted & (self.rows.views == 0)]
        counts: dict[str, Counter[str]] = {}
        for at in np.unique(own.groups, return_index=True)[1]:
            counts.setdefault(str(own.labels[at]), Counter())[
                self.answers[own.photos[at]].label
            ] += 1
        return {label: dict(guesses) for label, guesses in counts.items()}

    def remembered_answers(self) -> tuple[FeatureSample, np.ndarray, np.ndarray]:
        """The earlier photos, and their held-out labels without the new photos and with them."""
        earlier, labels = ~self.is_new & (self.rows.views == 0), np.array(self.labels)
        without = self._fitter.cross_validate(~self.is_new)["logits"][earlier].argmax(1)
        with_new = self._held_out["logits"][earlier].argmax(1)
        return self.rows[earlier], labels[without], labels[with_new]


class AdaptedModel(NamedTuple):
    model: ModelSpec
    head: AdaptedHead
    crops: list[AdaptedCrop]
    sample: FeatureSample

    def with_min_quality(self, min_quality: Quality) -> "AdaptedModel":
        trust = replace(self.model.trust, min_quality=min_quality)
        return self._replace(model=replace(self.model, trust=trust))


def fit_adapted_model(
    network: ModelSpec, labels: Sequence[str], sample: FeatureSample, new_photos: Collection[str]
) -> AdaptedModel:
    """Every crop with photos from a farm is fitted anew. `labels` are in the order to keep."""
    base, farms = sample[~sample.is_adapted], sample[sample.is_adapted]
    labels = tuple(dict.fromkeys([*labels, *sorted(map(str, set(farms.labels)))]))
    # A class whose only photos were given other labels since has nothing left to learn from.
    labels = tuple(each for each in labels if each in network.labels or each in farms.labels)
    tree = tree_of(labels)
    whitening = Whitening.fit(base.features, base.labels, _SHRINKAGE)
    resemblance, health = resemblance_of_farms(network, sample), fit_health(base, whitening)
    crops = [
        AdaptedCrop(
            network, [f"{crop}/{d}" for d in tree[crop]], sample, new_photos, whitening, health
        )
        for crop in tree
        if crop in set(map(crop_of, farms.labels))
    ]
    counts = {"logits": len(labels), "familiarity": len(labels), "crop_logits": len(tree)}
    outputs = network.outputs | {n: (1, counts[n]) for n in counts if n in network.outputs}
    trust = replace(
        network.trust,
        temperature=1.0,  # the adapted head applies the network's and each crop's own
        rules=network.trust.rules | {k: rule for c in crops for k, rule in c.trust.rules.items()},
        resemblance=network.trust.resemblance | resemblance,
        confusion={label: row for crop in crops for label, row in crop.confusion().items()},
    )
    if LEAF_VIEW in farms.views:
        of_leaves = resemblance_of_farms(network, sample.with_leaves_as_photos())
        rules = {label: rule for crop in crops for label, rule in crop.leaf_rules.items()}
        trust = replace(trust, leaf_resemblance=of_leaves, leaf_rules=rules)
    model = replace(network, labels=labels, tree=tree, outputs=outputs, trust=trust)
    return AdaptedModel(model, _assembled(model, crops, sample, whitening), crops, sample)


def _assembled(
    model: ModelSpec, crops: Sequence[AdaptedCrop], sample: FeatureSample, whitening: Whitening
) -> AdaptedHead:
    order = np.argsort([model.labels.index(label) for crop in crops for label in crop.labels])
    crop_weights, crop_bias = fit_crop_layer(sample, [crop.name for crop in crops], whitening)
    offsets = [
        np.full(len(crop.labels), model.trust.min_familiarity - crop.trust.min_familiarity)
        for crop in crops
    ]
    weights = [crop.head.weights.T / crop.trust.temperature for crop in crops]
    biases = [crop.head.bias / crop.trust.temperature for crop in crops]
    return AdaptedHead(
        crop_weights=crop_weights.T,
        crop_bias=crop_bias,
        label_weights=np.concatenate(weights)[order],
        label_bias=np.concatenate(biases)[order],
        scale=whitening.scale,
        prototypes=np.concatenate([crop.head.prototypes for crop in crops])[order],
        familiarity_offset=np.concatenate(offsets)[order],
    )


def _raise_for_not_shown(labels: np.ndarray, rows: FeatureSample, logits: np.ndarray) -> np.ndarray:
    """What to add to the logits of the known diseases that no farm has shown.

    The head takes a farm's look for a sign of the classes that it did show. So the others are
    raised by most of the smallest margin that a right held-out answer has over them.
    """
    is_missing = ~np.isin(labels, rows.labels[rows.is_adapted])
    is_missing &= np.array([disease_of(label) != HEALTHY for label in labels])
    is_right = rows.is_adapted & (labels[logits.argmax(1)] == rows.labels)
    if not is_missing.any() or len(set(rows.groups[is_right])) < MIN_PER_REGION:
        return np.zeros(len(labels))
    margins = logits[is_right].max(1) - logits[is_right][:, is_missing].max(1)
    return is_missing * _RAISED_SHARE * margins.min()


def _rows_to_learn(sample: FeatureSample, labels: Sequence[str]) -> np.ndarray:
    """All of the farms' rows, and the first of each class's training photos."""
    chosen = sample.is_adapted & np.isin(sample.labels, labels)
    for label in labels:
        rows = np.flatnonzero(~sample.is_adapted & (sample.labels == label))
        chosen[rows[:_REPLAYED_PER_CLASS]] = True
    return chosen
