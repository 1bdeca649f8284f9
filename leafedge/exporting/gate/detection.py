"""The trained detector's boxes, and the check of an exported detector against them."""

import statistics
from collections.abc import Sequence
from functools import partial

import numpy as np

from leafedge._support.errors import InputError
from leafedge.data.drawn import check_pictures
from leafedge.exporting.gate.verdicts import FP32_GAP, Evidence, Loss, Outcomes, conclude, judge
from leafedge.formats.gate import Gate
from leafedge.formats.manifest import Photo
from leafedge.formats.model import ModelSpec
from leafedge.formats.result import Answer
from leafedge.formats.taxonomy.labels import HEALTHY, disease_of
from leafedge.imaging.boxes import Box, box_iou
from leafedge.metrics.detection import match_answers, mean_ap
from leafedge.metrics.intervals import Statistic, bootstrap, point_value
from leafedge.runtime.backends import Engine
from leafedge.runtime.evaluation import answer_photos, by_region
from leafedge.runtime.predictor import check_outputs
from leafedge.runtime.tasks.detection import Detector

_MAX_DROP = 0.02
# A confident box scores at least min_score + _MARGIN * (1 - min_score). Rounding can hide others.
_MARGIN = 0.25
_SAME_BOX = 0.5
_BEST_ROWS = 10


class BoxReference:
    def __init__(self, engine: Engine, model: ModelSpec, photos: Sequence[Photo]) -> None:
        self._model, self._photos = model, photos
        self._answers = self._answer(engine, "trained model")
        self._inputs = [model.preprocessing.load(each)[None] for each in check_pictures()[:5]]
        self._rows = [self._raw_rows(engine, each) for each in self._inputs]

    @staticmethod
    def max_drop(given: float | None) -> float:
        if given is not None and given >= 1:
            raise InputError(
                f"for a detector, --max-drop is a loss of mAP@50 from 0 to 1, such as {_MAX_DROP}"
            )
        return _MAX_DROP if given is None else given

    def check(self, engine: Engine, precision: str, max_drop: float) -> Gate:
        # The median, because a near tie can make RF-DETR pick its queries in another order.
        gap = statistics.median(
            _gap(rows, self._raw_rows(engine, image))
            for rows, image in zip(self._rows, self._inputs, strict=True)
        )
        findings = {}
        if self._photos:
            exported = by_region(self._answer(engine, f"checking {precision.upper()}"))
            photos, min_score = by_region(self._photos), self._model.trust.min_confidence
            for name, trained in by_region(self._answers).items():
                evidence = _evidence(photos[name], trained, exported[name], min_score, gap)
                findings[name] = judge(evidence, max_drop, "boxes")
        return conclude(findings, self._model.kind.metric, max_drop, gap, precision)

    def _answer(self, engine: Engine, what: str) -> list[Answer]:
        answers = answer_photos(Detector(engine, self._model), self._photos, what)
        if any(answer.status == "error" for answer in answers):
            raise InputError("one of the run's photos cannot be read. Restore or delete that file.")
        return answers

    def _raw_rows(self, engine: Engine, image: np.ndarray) -> np.ndarray:
        """One row per anchor or query: its box, and then its scores."""
        outputs = engine.run(image)
        check_outputs(outputs, self._model)
        logits = outputs["logits"][0, :, : len(self._model.labels)].astype(np.float64)
        return np.concatenate([outputs["boxes"][0], (1 + np.tanh(logits / 2)) / 2], axis=1)


def _evidence(
    photos: Sequence[Photo],
    trained: Sequence[Answer],
    exported: Sequence[Answer],
    min_score: float,
    gap: float,
) -> Evidence:
    sure = min_score + _MARGIN * (1 - min_score)
    groups = np.array([answer.group for answer in trained])
    pairs = list(zip(trained, exported, strict=True))
    changed = np.array([_changed(*pair, sure, min_score) for pair in pairs])
    score_gap = statistics.median(abs(one.confidence - other.confidence) for one, other in pairs)
    scored = [index for index, photo in enumerate(photos) if photo.split == "val"]
    scores = loss = None
    if any(photos[index].boxes for index in scored):
        before, after = (_map50([each[i] for i in scored]) for each in (trained, exported))
        scores = point_value(before, len(scored)), point_value(after, len(scored))
        own = groups[scored].tolist()
        low, high = bootstrap(lambda weights: before(weights) - after(weights), own, 0.9)
        loss = Loss(scores[0] - scores[1], low, high, len(set(own)))
    return Evidence(
        groups=groups,
        unseen=np.array([photo.split == "val" for photo in photos]),
        sick=np.array([bool(_diseases(photo.boxes) - {HEALTHY}) for photo in photos]),
        trained=_outcomes(trained, min_score),
        exported=_outcomes(exported, min_score),
        confident=np.array([sum(box.score >= sure for box in each.boxes) for each in trained]),
        changed=changed,
        scored=len(scored) if scores else 0,
        scores=scores,
        loss=loss,
        is_exact=max(gap, score_gap) <= FP32_GAP and not changed.any(),
    )


def _map50(answers: Sequence[Answer]) -> Statistic:
    return partial(mean_ap, list(match_answers(answers).values()), 1)


def _outcomes(answers: Sequence[Answer], min_score: float) -> Outcomes:
    """A photo's answer is wrong when its best box names a class that the photo lacks."""
    shown = [[box for box in answer.boxes if box.score >= min_score] for answer in answers]
    truths = [{box.label for box in answer.true_boxes or ()} for answer in answers]
    pairs = zip(shown, truths, strict=True)
    return Outcomes(
        ok=np.array([answer.status == "ok" for answer in answers]),
        wrong=np.array(
            [bool(boxes and truth and boxes[0].label not in truth) for boxes, truth in pairs]
        ),
        healthy=np.array([_diseases(boxes) == {HEALTHY} for boxes in shown]),
    )


def _diseases(boxes: Sequence[Box]) -> set[str]:
    return {disease_of(box.label) for box in boxes}


def _changed(before: Answer, after: Answer, sure: float, shown: float) -> int:
    """A confident box has changed when the other model shows none of its label in its place."""
    others = () if before.status == "ok" and after.status != "ok" else after.boxes
    lost = _unmatched(before.boxes, others, sure, shown)
    return max(lost, _unmatched(after.boxes, before.boxes, sure, shown))


def _unmatched(boxes: Sequence[Box], others: Sequence[Box], sure: float, shown: float) -> int:
    def has_twin(box: Box) -> bool:
        near = [other.xyxy for other in others if other.label == box.label and other.score >= shown]
        return bool(near) and box_iou(np.array([box.xyxy]), np.array(near)).max() >= _SAME_BOX

    return sum(not has_twin(box) for box in boxes if box.score >= sure)


def _gap(trained: np.ndarray, exported: np.ndarray) -> float:
    """How far the trained model's best rows are from the nearest that the export has."""
    best = trained[np.argsort(-trained[:, 4:].max(1))[:_BEST_ROWS]]
    return float(max(np.abs(exported - row).max(1).min() for row in best))
