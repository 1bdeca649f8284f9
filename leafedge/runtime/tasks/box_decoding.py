"""A detector's named outputs to boxes. Knows nothing of engines.

While they are decoded, boxes are the rows of one array: four corners, a score and a class.
"""

import math

import numpy as np

from leafedge.formats.model import ModelSpec
from leafedge.imaging.boxes import box_iou

XYXY, SCORE, CLASS = slice(4), 4, 5  # columns
_NMS_BLOCK = 48  # boxes that are compared at once, since a numpy call for each is slow


def decode_boxes(
    outputs: dict[str, np.ndarray],
    model: ModelSpec,
    size: tuple[int, int],
    min_score: float,
    iou: float,
    max_boxes: int,
    allowed: np.ndarray | None = None,
    every_label: bool = False,
) -> np.ndarray:
    """The boxes on a picture of `size`, best first. `allowed` says which classes may be named.

    `boxes` holds centre, width and height as fractions of the input, and `logits` has a column per
    label. RF-DETR's has one more, for the background. With `every_label`, a box enters NMS once
    for each label, and not only for its best.
    """
    logits = outputs["logits"][0, :, : len(model.labels)]
    if allowed is not None:
        logits = np.where(allowed, logits, -np.inf)
    rows, classes = np.nonzero(logits > _logit(min_score))
    if model.decoder == "yolo_nms" and not every_label:
        is_best = classes == logits[rows].argmax(1)
        rows, classes = rows[is_best], classes[is_best]
    scores = 1 / (1 + np.exp(-logits[rows, classes].astype(np.float64)))
    centres, sides = np.split(outputs["boxes"][0, rows].astype(np.float64), 2, axis=1)
    corners = np.concatenate([centres - sides / 2, centres + sides / 2], axis=1)
    boxes = best_first(np.column_stack([corners, scores, classes]))
    if model.decoder == "yolo_nms":
        boxes = nms(boxes[: model.postprocessing.max_candidates], iou, max_boxes)
    return _on_picture(boxes[:max_boxes], model, size)


def best_first(boxes: np.ndarray) -> np.ndarray:
    return boxes[np.argsort(-boxes[:, SCORE], kind="stable")]


def nms(
    boxes: np.ndarray, iou: float, max_boxes: int | None, across_classes: bool = False
) -> np.ndarray:
    """Greedy non-maximum suppression of boxes that are sorted best first."""

    def doubles(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        overlap = box_iou(first[:, XYXY], second[:, XYXY]) > iou
        return overlap if across_classes else overlap & (first[:, None, CLASS] == second[:, CLASS])

    kept = boxes[:0]
    while len(boxes) and len(kept) < (max_boxes or math.inf):
        best, boxes = boxes[:_NMS_BLOCK], boxes[_NMS_BLOCK:]
        is_dropped = np.zeros(len(best), bool)
        for at, row in enumerate(np.triu(doubles(best, best), 1)):
            if not is_dropped[at]:
                is_dropped |= row
        best = best[~is_dropped]
        kept, boxes = np.concatenate([kept, best]), boxes[~doubles(best, boxes).any(0)]
    return kept[:max_boxes]


def _on_picture(boxes: np.ndarray, model: ModelSpec, size: tuple[int, int]) -> np.ndarray:
    """Undoes the letterbox or stretch, by its rounded size, and drops what lies in the padding."""
    shape = model.preprocessing
    left, top, width, height = shape.placement(size)
    pixels = boxes[:, XYXY] * ((shape.width, shape.height) * 2) - (left, top) * 2
    shares = (pixels / ((width, height) * 2)).clip(0, 1)
    xyxy = (shares[:, [1, 0, 3, 2]] if shape.is_turned(size) else shares) * (size * 2)
    return np.column_stack([xyxy, boxes[:, SCORE:]])[(xyxy[:, 2:] > xyxy[:, :2]).all(1)]


def _logit(score: float) -> float:
    return -math.inf if score <= 0 else math.inf if score >= 1 else math.log(score / (1 - score))
