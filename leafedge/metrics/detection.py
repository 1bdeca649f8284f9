"""mAP by COCO's evaluator, in a form that photos can be reweighted in for intervals."""

import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from leafedge.formats.result import Answer
from leafedge.imaging.boxes import Box

_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class ClassMatches:
    """One class's predicted boxes, best first, as COCO's evaluator matched them."""

    true_counts: np.ndarray  # one per photo
    photos: np.ndarray  # of each predicted box
    scores: np.ndarray
    hits: np.ndarray  # a row for each IoU from 0.5 to 0.95

    def average_precision(self, weights: np.ndarray, thresholds: int) -> np.ndarray:
        """COCO's 101-point AP over the first `thresholds` IoUs, for each row of photo weights.

        It is NaN where the weights leave the class no true box.
        """
        wanted, box_weights = weights @ self.true_counts, weights[:, self.photos]
        predicted = box_weights.cumsum(1)
        total = np.zeros(len(weights))
        for hits in self.hits[:thresholds]:
            found = box_weights[:, hits].cumsum(1)
            precision = found / np.maximum(predicted[:, hits], 1e-12)
            best_from_here = np.maximum.accumulate(precision[:, ::-1], 1)[:, ::-1]
            recall = found / np.maximum(wanted, 1e-12)[:, None]
            reached = np.diff(_RECALLS.searchsorted(recall, "right"), axis=1, prepend=0)
            total += (best_from_here * reached).sum(1) / len(_RECALLS)
        return np.where(wanted > 0, total / thresholds, np.nan)


def match_boxes(
    truth: Sequence[Sequence[Box]], predicted: Sequence[Sequence[Box]]
) -> dict[str, ClassMatches]:
    """For each class that has a true box. No photo's boxes are cut off, as COCO's are at 100."""
    labels = sorted({box.label for boxes in truth for box in boxes})
    with contextlib.redirect_stdout(io.StringIO()):
        evaluator = COCOeval(_as_coco(truth, labels), _as_coco(predicted, labels), "bbox")
        evaluator.params.maxDets = [max(map(len, predicted), default=0) + 1]
        evaluator.params.areaRng, evaluator.params.areaRngLbl = [[0, np.inf]], ["all"]
        evaluator.evaluate()
    matches = {}
    for index, label in enumerate(labels):
        photos = [e for e in evaluator.evalImgs if e and e["category_id"] == index]
        counts = np.zeros(len(truth))
        counts[[e["image_id"] for e in photos]] = [len(e["gtIds"]) for e in photos]
        scores = np.array([score for e in photos for score in e["dtScores"]])
        owners = np.array([e["image_id"] for e in photos for _ in e["dtScores"]], np.intp)
        hits = np.concatenate([e["dtMatches"] for e in photos], axis=1) > 0
        order = np.argsort(-scores, kind="stable")
        matches[label] = ClassMatches(counts, owners[order], scores[order], hits[:, order])
    return matches


def match_answers(answers: Sequence[Answer]) -> dict[str, ClassMatches]:
    return match_boxes([a.true_boxes or () for a in answers], [a.scored_boxes for a in answers])


def mean_ap(matches: Sequence[ClassMatches], thresholds: int, weights: np.ndarray) -> np.ndarray:
    """`thresholds` is 1 for mAP@50 and 10 for mAP@50:95."""
    values = np.array([each.average_precision(weights, thresholds) for each in matches])
    return np.nansum(values, 0) / np.maximum(np.isfinite(values).sum(0), 1)


def best_f1_score(matches: Sequence[ClassMatches]) -> float | None:
    """The minimum score to show, for the best F1 at IoU 0.5. None when no box is right."""
    scores = np.concatenate([each.scores for each in matches])
    order = np.argsort(-scores, kind="stable")
    found = np.concatenate([each.hits[0] for each in matches])[order].cumsum()
    if not found.any():
        return None
    wanted = sum(each.true_counts.sum() for each in matches)
    return float(scores[order][(found / (np.arange(1, len(found) + 1) + wanted)).argmax()])


def _as_coco(photos: Sequence[Sequence[Box]], labels: list[str]) -> COCO:
    categories = {label: index for index, label in enumerate(labels)}
    annotations: list[dict[str, Any]] = []
    for photo, boxes in enumerate(photos):
        for box in (box for box in boxes if box.label in categories):
            left, top, right, bottom = box.xyxy
            annotations.append(
                {
                    "id": len(annotations) + 1,  # 0 would read as unmatched
                    "image_id": photo,
                    "category_id": categories[box.label],
                    "bbox": [left, top, right - left, bottom - top],
                    "area": (right - left) * (bottom - top),
                    "iscrowd": 0,
                    "score": box.score,
                }
            )
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(len(photos))],
        "categories": [{"id": index} for index in categories.values()],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco
