"""The trained classifier's answers, and the check of an exported one against them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from leafedge._support.errors import ExportError, InputError
from leafedge.data.drawn import check_pictures
from leafedge.exporting.gate.margins import estimate_loss
from leafedge.exporting.gate.verdicts import (
    FP32_GAP,
    Evidence,
    Finding,
    Outcomes,
    conclude,
    judge,
    too_many_changes,
)
from leafedge.formats.gate import Gate
from leafedge.formats.manifest import Photo
from leafedge.formats.model import ModelSpec
from leafedge.formats.taxonomy.labels import HEALTHY, disease_of
from leafedge.metrics.classification import macro_f1
from leafedge.metrics.intervals import point_value
from leafedge.runtime.backends import Engine
from leafedge.runtime.evaluation import predict_photos
from leafedge.runtime.prediction import Prediction
from leafedge.runtime.predictor import Outputs
from leafedge.runtime.tasks import predictor_for

_MAX_DROP_POINTS = 1
_SURE = 0.9  # confident, for a model whose own threshold is out of reach
_ROUNDED_ERROR = 0.02  # of familiarity, which is a cosine
_GROUPS_PER_CLASS, _CLASSES_COVERED = 3, 0.9


class Pair(NamedTuple):
    """What both models predicted for one photo."""

    photo: Photo
    trained: Prediction
    exported: Prediction


class LabelReference:
    def __init__(self, engine: Engine, model: ModelSpec, photos: Sequence[Photo]) -> None:
        self._model, self._photos, self._trained = model, photos, _Recorder(engine)
        self._answers = list(self._predict(self._trained, "trained model"))

    @staticmethod
    def max_drop(given: float | None) -> float:
        return (_MAX_DROP_POINTS if given is None else given) / 100

    def check(self, engine: Engine, precision: str, max_drop: float) -> Gate:
        exported = _Recorder(engine)
        answers = list(self._until_failed(self._predict(exported, f"checking {precision.upper()}")))
        pairs = list(map(Pair, self._photos, self._answers, answers))
        findings = judge_labels(pairs, self._model.trust.min_confidence, max_drop)
        gap = max(map(_gap, self._answers, answers))
        # First, because it names the cause of what the findings would show as fewer `ok` answers.
        if "familiarity" in self._model.outputs and len(answers) == len(self._answers):
            _check_familiarity(self._trained.familiarity, exported.familiarity, precision)
        skipped = len(self._answers) - len(answers)
        return conclude(findings, self._model.kind.metric, max_drop, gap, precision, skipped)

    def _predict(self, engine: Engine, what: str) -> Iterator[Prediction]:
        predictor = predictor_for(engine, self._model)
        if not self._photos:
            return map(predictor.predict, check_pictures())
        return map(_readable, predict_photos(predictor, self._photos, what))

    def _until_failed(self, answers: Iterator[Prediction]) -> Iterator[Prediction]:
        """Stops early once so many confident answers have changed that the gate must fail."""
        threshold = min(self._model.trust.min_confidence, _SURE)
        sure = [answer.confidence >= threshold for answer in self._answers]
        confident = Counter(p.region for p, each in zip(self._photos, sure, strict=False) if each)
        changed: dict[str, list[str]] = {region: [] for region in confident}
        for index, answer in enumerate(answers):
            yield answer
            if self._photos and sure[index] and answer.label != self._answers[index].label:
                photo = self._photos[index]
                groups = changed[photo.region]
                groups.append(photo.group_id)
                if too_many_changes(len(groups), confident[photo.region], len(set(groups))):
                    return


def judge_labels(
    pairs: Sequence[Pair], min_confidence: float, max_drop: float
) -> dict[str, Finding]:
    """A finding for each region."""
    if not pairs:
        return {}
    labels = list(pairs[0].trained.probabilities)
    truth = np.array(list(map(partial(_truth, np.random.default_rng(0), labels), pairs)))
    regions = np.array([pair.photo.region for pair in pairs])
    absent = set(range(len(labels))) - set(truth)
    findings = {}
    for name in dict.fromkeys(regions.tolist()):
        own = [pair for pair in pairs if pair.photo.region == name]
        evidence = _evidence(own, truth[regions == name], absent, min(min_confidence, _SURE))
        findings[name] = judge(evidence, max_drop)
    return findings


def _truth(rng: np.random.Generator, labels: list[str], pair: Pair) -> int:
    """An unlabelled photo gets a label sampled from the trained model's probabilities."""
    if pair.photo.label:
        return labels.index(pair.photo.label)
    return int(rng.choice(len(labels), p=list(pair.trained.probabilities.values())))


def _evidence(pairs: list[Pair], truth: np.ndarray, absent: set[int], sure: float) -> Evidence:
    """`absent` are the model's classes that no region has a photo of."""
    photos, trained, exported = zip(*pairs, strict=True)
    groups = np.array([photo.group_id for photo in photos])
    unseen = np.array([photo.split == "val" or not photo.label for photo in photos])
    before, after = (
        np.array([list(each.probabilities.values()) for each in answers])
        for answers in (trained, exported)
    )
    loss = None
    if unseen.any() and before.shape[1] > 1:
        logits = np.log(np.clip([before, after], 1e-300, 1))
        loss = estimate_loss(logits[0], logits[1], truth, groups, unseen)
    scored = [pair for pair in pairs if pair.photo.split == "val" and pair.photo.label]
    confident = np.array([answer.confidence >= sure for answer in trained])
    covered = [
        unseen[truth == label].any() and len(set(groups[truth == label])) >= _GROUPS_PER_CLASS
        for label in {*truth, *absent}
    ]
    return Evidence(
        groups=groups,
        unseen=unseen,
        sick=np.array([bool(p.label) and disease_of(p.label) != HEALTHY for p in photos]),
        trained=_outcomes(photos, trained),
        exported=_outcomes(photos, exported),
        confident=confident,
        changed=confident & [pair.trained.label != pair.exported.label for pair in pairs],
        scored=len(scored),
        scores=_scores(scored) if scored else None,
        loss=loss,
        is_exact=bool(np.abs(before - after).max() <= FP32_GAP),
        covers_classes=bool(np.mean(covered) >= _CLASSES_COVERED),
    )


def _outcomes(photos: Sequence[Photo], answers: Sequence[Prediction]) -> Outcomes:
    pairs = zip(photos, answers, strict=True)
    return Outcomes(
        ok=np.array([answer.status == "ok" for answer in answers]),
        wrong=np.array([photo.label not in (None, answer.label) for photo, answer in pairs]),
        healthy=np.array([answer.disease == HEALTHY for answer in answers]),
    )


def _scores(pairs: list[Pair]) -> tuple[float, float]:
    photos, trained, exported = ([each.label for each in part] for part in zip(*pairs, strict=True))
    return (
        point_value(partial(macro_f1, photos, trained), len(pairs)),
        point_value(partial(macro_f1, photos, exported), len(pairs)),
    )


class _Recorder:
    """An engine that keeps each `familiarity`, which a prediction does not show."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.info = engine, engine.info
        self.familiarity: list[np.ndarray] = []

    def run(self, image: np.ndarray) -> Outputs:
        outputs = self._engine.run(image)
        self.familiarity.append(np.array(outputs.get("familiarity", 0)))
        return outputs


def _check_familiarity(
    trained: list[np.ndarray], exported: list[np.ndarray], precision: str
) -> None:
    """Familiarity is useless once its error is as large as its spread between photos."""
    error = np.sqrt(np.mean(np.subtract(trained, exported) ** 2))
    limit = FP32_GAP if precision == "fp32" else max(_ROUNDED_ERROR, 0.75 * np.std(trained))
    if error > limit:
        raise ExportError(
            f"its familiarity score differs from the trained model's by {error:.3f}, "
            f"and the limit is {limit:.3f}"
        )


def _gap(trained: Prediction, exported: Prediction) -> float:
    return max(abs(p - exported.probabilities[label]) for label, p in trained.probabilities.items())


def _readable(prediction: Prediction | None) -> Prediction:
    if prediction is None:
        raise InputError("one of the run's photos cannot be read. Restore or delete that file.")
    return prediction
