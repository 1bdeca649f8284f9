"""Calibrates a trained classifier on photos that it did not learn from, and scores it on them."""

import logging
from dataclasses import fields, replace

import numpy as np

from leafedge._support.progress import track
from leafedge.formats.manifest import Photo
from leafedge.formats.model import ModelSpec
from leafedge.formats.rules import Trust
from leafedge.formats.run import ValidationScore
from leafedge.formats.taxonomy.labels import crop_of
from leafedge.imaging.quality import measure_quality
from leafedge.runtime.evaluation import SCORERS, by_region, score
from leafedge.runtime.predictor import Outputs
from leafedge.runtime.tasks.classification import ClassDecoder
from leafedge.training.classify.features import open_photo
from leafedge.trust.decision import Rules
from leafedge.trust.fitting import (
    MIN_PER_CLASS,
    MIN_PER_REGION,
    Calibration,
    HeldOut,
    quality_limits,
)

log = logging.getLogger(__name__)


def calibrate(
    spec: ModelSpec, outputs: dict[Photo, Outputs], target: float, temperature: float | None = None
) -> Trust:
    """`outputs` are for the validation photos, and for any that were cross-validated."""
    photos, rows = list(outputs), list(outputs.values())
    labels = np.array([photo.label for photo in photos])
    regions = np.array([photo.region for photo in photos])
    held_out = HeldOut(
        outputs={name: np.concatenate([row[name] for row in rows]) for name in rows[-1]},
        labels=labels,
        groups=np.array([photo.group_id for photo in photos]),
        # Validation photos may be of another day, so training photos must not outvote them.
        strata=np.array([f"{photo.split} {photo.region}" for photo in photos]),
    )
    calibration = Calibration(ClassDecoder(spec), held_out)
    trust = calibration.fit(target, temperature)
    _warn_of_classes(
        trust, {each: calibration.evidence.count(labels == each) for each in spec.labels}
    )
    if len(set(regions)) > 1:
        _warn_of_regions(
            {each: calibration.evidence.count(regions == each) for each in set(regions)}
        )
    if trust.min_confidence == 1:
        log.warning(
            f"no confidence threshold reaches {target:.0%} accuracy on the held-out photos, so "
            "every answer will be `unsure`. Add photos, or lower the target, as in --set "
            "target_accuracy=0.7"
        )
    shape, validation = spec.preprocessing, [photo for photo in photos if photo.split == "val"]
    inputs = (
        shape.apply(open_photo(p, shape.decoded_side)) for p in track(validation, "calibrating")
    )
    min_quality = quality_limits(list(map(measure_quality, inputs)))
    return replace(trust, min_quality=min_quality, needs_site_evidence=True)


def validation_scores(spec: ModelSpec, outputs: dict[Photo, Outputs]) -> dict[str, ValidationScore]:
    """As at a known site."""
    decoder, scorer = ClassDecoder(spec, Rules(spec.trust, is_vouched_for=True)), SCORERS[spec.kind]
    answers = (scorer.answer(photo, decoder.decode(row)) for photo, row in outputs.items())
    stored = {each.name for each in fields(ValidationScore)}
    scores = {}
    for region, each in by_region(answers).items():
        figures = {name: f.value for name, f in score(spec.kind, each).items() if name in stored}
        scores[region] = ValidationScore(len(each), **figures)
    return scores


def _warn_of_classes(trust: Trust, evidence: dict[str, float]) -> None:
    if thin := _listed(evidence, MIN_PER_CLASS):
        log.warning(
            f"these classes have too few independent held-out photos for reliable scores: {thin}. "
            f"Each needs {MIN_PER_CLASS}, and copies or bursts count for less. Add photos of "
            "different leaves."
        )
    limits = {label: rule.min_confidence_known_crop for label, rule in trust.rules.items()}
    if crops := [crop_of(label) for label in limits if limits[label] == "healthy_unproven"]:
        log.warning(
            f"{', '.join(crops)} will never be answered `ok: healthy`, because these photos do not "
            "show that the model can tell sick leaves from healthy ones. Add photos of the rarest "
            "diseases."
        )


def _warn_of_regions(evidence: dict[str, float]) -> None:
    if thin := _listed(evidence, MIN_PER_REGION):
        log.warning(
            "these regions have too few independent held-out photos to set a threshold, so `ok` "
            f"may be less reliable there: {thin}. Each needs {MIN_PER_REGION}. Add photos of "
            "different leaves."
        )


def _listed(evidence: dict[str, float], minimum: int) -> str:
    return ", ".join(f"{name} ({int(n)})" for name, n in sorted(evidence.items()) if n < minimum)
