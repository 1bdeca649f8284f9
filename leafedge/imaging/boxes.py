"""Boxes and their geometry. Corners are (left, top, right, bottom) in pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Xyxy = tuple[float, float, float, float]
TILE_OVERLAP = 0.2


@dataclass(frozen=True)
class Box:
    """A labelled or predicted box, in pixels of the upright photo.

    Act on a predicted box only when its `status` is "ok". `confidence` is that of the classifier
    that named it, if one did.
    """

    label: str
    score: float = field(default=0.0, kw_only=True)  # only a predicted box has one
    xyxy: Xyxy
    status: str = "ok"
    confidence: float | None = None
    reason: str | None = None
    reason_code: str | None = None
    id: int | None = None  # of a leaf that is followed through a video

    def to_dict(self) -> dict[str, Any]:
        """The keys that `predict --json` prints."""
        box = {"label": self.label, "score": round(self.score, 4)}
        box["xyxy"] = list(rounded(self.xyxy, 1))
        box["status"] = self.status
        if self.confidence is not None:
            box["confidence"] = round(self.confidence, 4)
        if self.reason:
            box |= {"reason": self.reason, "reason_code": self.reason_code}
        return box if self.id is None else box | {"id": self.id}


def enclosing(xs: Sequence[float], ys: Sequence[float]) -> Xyxy:
    return min(xs), min(ys), max(xs), max(ys)


def scaled(box: Xyxy, x: float, y: float) -> Xyxy:
    return box[0] * x, box[1] * y, box[2] * x, box[3] * y


def rounded(box: Xyxy, digits: int) -> Xyxy:
    left, top, right, bottom = (round(value, digits) for value in box)
    return left, top, right, bottom


def clipped(box: Xyxy, size: tuple[int, int]) -> Xyxy:
    left, top, right, bottom = (
        float(min(max(value, 0), limit)) for value, limit in zip(box, size * 2, strict=True)
    )
    return left, top, right, bottom


def turned_upright(box: Xyxy, orientation: int, upright_size: tuple[int, int]) -> Xyxy:
    """Move a box drawn on the stored pixels to the picture with its EXIF orientation undone."""
    left, top, right, bottom = box
    width, height = upright_size
    if orientation > 4:
        left, top, right, bottom = top, left, bottom, right
    if orientation in (2, 3, 6, 7):
        left, right = width - right, width - left
    if orientation in (3, 4, 7, 8):
        top, bottom = height - bottom, height - top
    return left, top, right, bottom


def whole_pixels(box: Xyxy) -> tuple[int, int, int, int]:
    """The pixels that a box touches: what is cut out to classify it."""
    return math.floor(box[0]), math.floor(box[1]), math.ceil(box[2]), math.ceil(box[3])


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of every box in `first` with every box in `second`."""
    width, height = (
        np.minimum.outer(first[:, axis + 2], second[:, axis + 2])
        - np.maximum.outer(first[:, axis], second[:, axis])
        for axis in (0, 1)
    )
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    areas = [(each[:, 2] - each[:, 0]) * (each[:, 3] - each[:, 1]) for each in (first, second)]
    return shared / np.maximum(areas[0][:, None] + areas[1] - shared, 1e-12)


def tile_windows(
    size: tuple[int, int], side: int, overlap: float = TILE_OVERLAP
) -> list[tuple[int, int, int, int]]:
    """Evenly spread squares that cover a picture, and share `overlap` of a side or more."""

    def spans(length: int) -> list[tuple[int, int]]:
        if length <= side:
            return [(0, length)]
        gaps = math.ceil((length - side) / (side * (1 - overlap)))
        starts = [round(step * (length - side) / gaps) for step in range(gaps + 1)]
        return [(start, start + side) for start in starts]

    return [(x0, y0, x1, y1) for y0, y1 in spans(size[1]) for x0, x1 in spans(size[0])]
