"""A detector's named outputs to boxes. Knows nothing of engines."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leafedge.formats.model import ModelSpec
from leafedge.imaging.boxes import overlaps

_MOST_CANDIDATES = 30_000


@dataclass(frozen=True)
class Boxes:
    xyxy: np.ndarray  # a row a box, in pixels
    scores: np.ndarray
    classes: np.ndarray

    def __getitem__(self, chosen: np.ndarray | slice) -> "Boxes":
        return Boxes(self.xyxy[chosen], self.scores[chosen], self.classes[chosen])

    def __len__(self) -> int:
        return len(self.scores)

    def moved(self, x: float, y: float) -> "Boxes":
        return replace(self, xyxy=self.xyxy + np.array([x, y, x, y]))

    def best_first(self) -> "Boxes":
        return self[np.argsort(-self.scores, kind="stable")]

    @staticmethod
    def joined(parts: Sequence["Boxes"]) -> "Boxes":
        columns = ("xyxy", "scores", "classes")
        return Boxes(*(np.concatenate([getattr(part, c) for part in parts]) for c in columns))


def decode_boxes(
    outputs: dict[str, np.ndarray],
    model: ModelSpec,
    size: tuple[int, int],
    min_score: float,
    iou: float,
    max_boxes: int,
    allowed: np.ndarray | None = None,
) -> Boxes:
    """The boxes on a picture of `size`, best first. `allowed` says which classes may be named.

    `boxes` holds centre, width and height as fractions of the input, and `logits` has a column a
    label. RF-DETR's has one more, for the background.
    """
    logits = outputs["logits"][0, :, : len(model.labels)]
    if allowed is not None:
        logits = np.where(allowed, logits, -np.inf)
    rows, classes = np.nonzero(logits > _logit(min_score))
    if model.decoder == "yolo_nms":  # a box has one class
        is_best = classes == logits[rows].argmax(1)
        rows, classes = rows[is_best], classes[is_best]
    scores = 1 / (1 + np.exp(-logits[rows, classes].astype(np.float64)))
    centres, sides = np.split(outputs["boxes"][0, rows].astype(np.float64), 2, axis=1)
    corners = np.concatenate([centres - sides / 2, centres + sides / 2], axis=1)
    boxes = Boxes(corners, scores, classes).best_first()
    if model.decoder == "yolo_nms":
        boxes = suppress(boxes[:_MOST_CANDIDATES], iou, max_boxes)
    return _on_picture(boxes[:max_boxes], model, size)


def suppress(boxes: Boxes, iou: float, most: int | None, across_classes: bool = False) -> Boxes:
    """Greedy non-maximum suppression of boxes that are sorted best first."""
    waiting = np.arange(len(boxes))
    kept: list[int] = []
    while len(waiting) and len(kept) != most:
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        doubles = overlaps(boxes.xyxy[best, None], boxes.xyxy[waiting])[0] > iou
        if not across_classes:
            doubles &= boxes.classes[waiting] == boxes.classes[best]
        waiting = waiting[~doubles]
    return boxes[np.array(kept, np.intp)]


def _on_picture(boxes: Boxes, model: ModelSpec, size: tuple[int, int]) -> Boxes:
    """Undoes the letterbox or stretch, by its rounded size, and drops what lies in the padding."""
    shape = model.preprocessing
    left, top, width, height = shape.placement(size)
    pixels = boxes.xyxy * ((shape.width, shape.height) * 2) - (left, top) * 2
    xyxy = (pixels / ((width, height) * 2)).clip(0, 1) * (size * 2)
    return replace(boxes, xyxy=xyxy)[(xyxy[:, 2:] > xyxy[:, :2]).all(1)]


def _logit(score: float) -> float:
    return -math.inf if score <= 0 else math.inf if score >= 1 else math.log(score / (1 - score))
