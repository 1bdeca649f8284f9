"""Choices about a loaded model, shared by Python, `predict`, `bench` and the camera."""

import os
from dataclasses import dataclass, replace

from leafedge._support.errors import InputError
from leafedge.formats.bundle import Bundle
from leafedge.formats.model import ModelSpec, Postprocessing

IOU, MAX_BOXES = Postprocessing.iou, Postprocessing.max_boxes  # unless the bundle has others
SMALLEST_TILE = 32


@dataclass(frozen=True)
class AnswerOptions:
    """None means the bundle's default. The first five are for detectors."""

    min_score: float | None = None
    iou: float | None = None
    max_boxes: int | None = None
    tile: bool | int | None = None  # a number is the side, in the photo's pixels
    then: str | os.PathLike[str] | None = None  # a classifier's bundle
    min_confidence: float | None = None  # that a classifier's `ok` needs, at least
    allow_blur: bool = False
    site_check: bool = True  # without it, the user vouches for the site
    leaves: bool | None = None  # whether to find leaves for a classifier

    def __post_init__(self) -> None:
        for name in ("min_score", "min_confidence", "iou"):
            if (value := getattr(self, name)) is not None and not 0 <= value <= 1:
                raise InputError(f"{name} must be from 0 to 1, not {value}")
        if self.max_boxes is not None and self.max_boxes < 1:
            raise InputError(f"max_boxes must be at least 1, not {self.max_boxes}")
        if not isinstance(self.tile, bool | None) and self.tile < SMALLEST_TILE:
            raise InputError(f"tile must be at least {SMALLEST_TILE} pixels, not {self.tile}")

    def min_box_score(self, model: ModelSpec) -> float:
        return model.trust.min_confidence if self.min_score is None else self.min_score

    def tile_side(self, model: ModelSpec) -> int | None:
        if self.tile is True:
            return model.tile or model.preprocessing.short_side
        return model.tile if self.tile is None else self.tile or None

    def finds_leaves(self, bundle: Bundle) -> bool:
        """Whether two networks answer: a detector, and then a classifier."""
        return bool(self.then or (bundle.finder if self.leaves is None else self.leaves))

    def for_classifier(self) -> "AnswerOptions":
        return replace(
            self, min_score=None, iou=None, max_boxes=None, tile=None, then=None, leaves=False
        )

    def for_finder(self) -> "AnswerOptions":
        return replace(self, min_confidence=None, then=None, leaves=False)

    def check_suits(self, bundle: Bundle) -> None:
        is_detector = bundle.model.kind.finds_boxes
        check_pairing(is_detector, self.leaves, self.then)
        if self.finds_leaves(bundle):
            return
        if is_detector:
            if self.min_confidence is not None:
                raise InputError(
                    "--min-confidence is for classifiers. For a detector's boxes, use --min-score."
                )
            return
        if self.min_score is not None:
            raise InputError(
                "--min-score is for a detector's boxes. For a classifier, use --min-confidence."
            )
        for name in ("iou", "max_boxes", "tile"):
            if getattr(self, name) is not None and getattr(self, name) is not False:
                flag = "--" + name.replace("_", "-")
                raise InputError(
                    f"{flag} is for detectors, and this bundle is a classifier. "
                    "To find leaves for it, add --leaves."
                )


def check_pairing(is_detector: bool, leaves: bool | None, then: object) -> None:
    """Both flags make a pair of a detector and a classifier. Each adds the one that is missing."""
    if leaves and is_detector and not then:
        raise InputError(
            "--leaves finds leaves for a classifier, and this model is a detector. "
            "To have a classifier name its boxes, use --then CLASSIFIER."
        )
    if then and not is_detector:
        raise InputError(
            "--then is for detectors, and this model is a classifier. "
            "To find leaves for it, use --leaves."
        )


DEFAULT_OPTIONS = AnswerOptions()
