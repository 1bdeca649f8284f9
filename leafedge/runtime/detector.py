"""Photo to boxes: in one pass or in tiles, and perhaps named by a classifier."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from leafedge.errors import InputError
from leafedge.formats.model import ModelSpec
from leafedge.imaging.boxes import tile_windows, whole_pixels
from leafedge.imaging.decode import ImageSource, Picture, decode
from leafedge.imaging.quality import reason_to_retake, sample_of
from leafedge.runtime.boxes import Boxes, decode_boxes, suppress
from leafedge.runtime.classify import Outputs, unfamiliar
from leafedge.runtime.engines import Engine
from leafedge.runtime.options import IOU, MAX_BOXES, AnswerOptions
from leafedge.runtime.prediction import Detection, Prediction
from leafedge.runtime.predictor import Predictor
from leafedge.runtime.stopwatch import Stopwatch
from leafedge.taxonomy.labels import crop_of

# mAP follows the precision-recall curve down to these scores. The second is higher because a
# classifier has to look at every box.
SCORING_FLOOR, NAMED_SCORING_FLOOR = 0.001, 0.05
_MERGE_IOU = 0.5
_AT_EDGE = 0.01  # of a tile's side
_DEFAULTS = AnswerOptions()


class Detector(Predictor):
    def __init__(
        self,
        engine: Engine,
        model: ModelSpec,
        options: AnswerOptions = _DEFAULTS,
        classifier: Predictor | None = None,
    ) -> None:
        super().__init__(engine, model)
        self._options, self._classifier = options, classifier
        self._min_score = (
            model.trust.min_confidence if options.min_score is None else options.min_score
        )
        self._iou = IOU if options.iou is None else options.iou
        self._tile = options.tile_side(model)

    @property
    def labels(self) -> tuple[str, ...]:
        return self._classifier.labels if self._classifier else self._model.labels

    @property
    def runtime(self) -> dict[str, str]:
        then = {"then": self._classifier.runtime["runtime"]} if self._classifier else {}
        return super().runtime | then

    def predict(
        self, image: ImageSource, *, crop: str | None = None, color: str = "rgb"
    ) -> Prediction:
        allowed = None
        if crop and self._classifier:
            crop = self._classifier._decoder.known_crop(crop)
        elif crop:
            crop = self._decoder.known_crop(crop)
            allowed = np.array([crop_of(label) == crop for label in self.labels])
        watch, shape = Stopwatch(), self._model.preprocessing
        needs_every_pixel = self._tile or self._classifier
        picture = decode(image, None if needs_every_pixel else shape.short_side, color)
        watch.lap("decode")
        pixels = shape.apply(picture)
        seen = sample_of(pixels, shape.placement(picture.size))
        retake = reason_to_retake(seen, self._model.trust.min_quality)
        outputs = self._run(pixels, watch)
        least = self._model.trust.min_familiarity
        is_unfamiliar = "familiarity" in outputs and outputs["familiarity"].max() < least
        boxes = self._boxes(outputs, picture.size, allowed, watch)
        if self._tile and max(picture.size) > self._tile:
            boxes = self._with_tiles(boxes, picture, self._tile, allowed, watch)
        if self._classifier:
            found = self._named(self._classifier, boxes, picture, crop, watch)
        else:
            rows = boxes.classes.tolist(), boxes.scores.tolist(), boxes.xyxy.tolist()
            found = [
                Detection(label=self.labels[index], score=score, xyxy=tuple(xyxy))
                for index, score, xyxy in zip(*rows, strict=True)
            ]
        watch.lap("postprocess")
        return Prediction(
            status="retake" if retake else "unsure" if is_unfamiliar else "ok",
            label=found[0].label if found else "",
            confidence=found[0].score if found else 0.0,
            reason=retake or (unfamiliar() if is_unfamiliar else None),
            boxes=tuple(found),
            timings_ms=watch.timings_ms,
        )

    def combine(self, leaves: Iterable[Prediction], *, crop: str | None = None) -> Prediction:
        raise InputError("one diagnosis from several leaves needs a classifier, not a detector")

    def for_scoring(self) -> "Detector":
        """The same model, with boxes down to the scores that mAP counts."""
        floor = NAMED_SCORING_FLOOR if self._classifier else SCORING_FLOOR
        options = replace(self._options, min_score=floor)
        return Detector(self._engine, self._model, options, self._classifier)

    def _boxes(
        self,
        outputs: Outputs,
        size: tuple[int, int],
        allowed: np.ndarray | None,
        watch: Stopwatch,
    ) -> Boxes:
        most = self._options.max_boxes or MAX_BOXES
        boxes = decode_boxes(outputs, self._model, size, self._min_score, self._iou, most, allowed)
        watch.lap("postprocess")
        return boxes

    def _with_tiles(
        self,
        whole: Boxes,
        picture: Picture,
        side: int,
        allowed: np.ndarray | None,
        watch: Stopwatch,
    ) -> Boxes:
        """A box that a tile cuts is dropped: a neighbour or the whole photo has all of it."""
        parts = [whole]
        for window in tile_windows(picture.size, side):
            tile = picture.pixels.crop(window)
            pixels = self._model.preprocessing.apply(Picture(tile, tile.size))
            outputs = self._run(pixels, watch)
            boxes = self._boxes(outputs, tile.size, allowed, watch).moved(*window[:2])
            is_inner_edge = np.array(window) != (0, 0, *picture.size)
            is_cut = (np.abs(boxes.xyxy - window) < _AT_EDGE * side) & is_inner_edge
            parts.append(boxes[~is_cut.any(1)])
        merged = Boxes.joined(parts).best_first()
        return suppress(merged, min(self._iou, _MERGE_IOU), self._options.max_boxes)

    def _named(
        self,
        classifier: Predictor,
        boxes: Boxes,
        picture: Picture,
        crop: str | None,
        watch: Stopwatch,
    ) -> list[Detection]:
        leaves = suppress(boxes, self._iou, None, across_classes=True)
        found = []
        for score, xyxy in zip(leaves.scores.tolist(), leaves.xyxy.tolist(), strict=True):
            leaf = classifier.predict(picture.pixels.crop(whole_pixels(xyxy)), crop=crop)
            watch.add(leaf.timings_ms)
            found.append(
                Detection(
                    label=leaf.label,
                    score=score,
                    xyxy=tuple(xyxy),
                    status=leaf.status,
                    confidence=leaf.confidence,
                    reason=leaf.reason,
                )
            )
        return found
