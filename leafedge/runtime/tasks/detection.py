"""Photo to boxes: in one pass or in tiles, and perhaps named by a classifier."""

from dataclasses import replace
from functools import partial

import numpy as np

from leafedge.formats.taxonomy.labels import crop_of
from leafedge.imaging.boxes import Box, tile_windows, whole_pixels
from leafedge.imaging.decode import ImageSource, Picture
from leafedge.imaging.quality import sample_of
from leafedge.runtime.prediction import Prediction
from leafedge.runtime.predictor import Outputs, Predictor, Stopwatch
from leafedge.runtime.tasks.box_decoding import XYXY, best_first, decode_boxes, nms
from leafedge.trust.decision import Observation

# mAP follows the precision-recall curve down to these scores. The second is higher because a
# classifier has to look at every box.
SCORING_FLOOR, NAMED_SCORING_FLOOR = 0.001, 0.05


class Detector(Predictor):
    _lists_every_label = False  # whether predictions also get their `multi_label_boxes`
    _shown_from = 0.0  # the score below which boxes are listed only for mAP

    def predict(
        self, image: ImageSource, *, crop: str | None = None, color: str = "rgb"
    ) -> Prediction:
        crop, allowed = self._known_crop(crop), None
        if crop and not self._then:
            allowed = np.array([crop_of(label) == crop for label in self.labels])
        watch, shape = Stopwatch(), self._model.preprocessing
        tile = self._options.tile_side(self._model)
        needs_every_pixel = tile or self._then
        picture = self._decode(image, None if needs_every_pixel else shape.short_side, color)
        watch.lap("decode")
        pixels = shape.apply(picture)
        sample_side = self._model.postprocessing.quality_sample_side
        sample = sample_of(pixels, shape.placement(picture.size), sample_side)
        retake = self._quality_fault(sample)
        outputs = self._run(pixels, watch)
        familiarity = outputs["familiarity"].max() if "familiarity" in outputs else np.inf
        observe = partial(self._rules.observe, retake=retake, familiarity=float(familiarity))
        lists = self._boxes(outputs, picture.size, allowed, watch)
        if tile and max(picture.size) > tile:
            lists = self._with_tiles(lists, picture, tile, allowed, watch)
        if self._then:
            found, seen = self._named(self._then, lists[0], picture, crop, watch)
        else:
            found = self._labelled(lists[0])
            seen = [observe(box.label, box.score) for box in found]
        features = outputs["features"][0] if "features" in outputs and not self._then else None
        whole = observe(found[0].label if found else self.labels[0], 1, features=features)
        watch.lap("postprocess")
        prediction = Prediction(
            status="ok",
            label=found[0].label if found else "",
            confidence=found[0].score if found else 0.0,
            boxes=tuple(found),
            multi_label_boxes=tuple(self._labelled(lists[1])) if self._lists_every_label else (),
            min_score=self._shown_from,
            timings_ms=watch.timings_ms,
            seen=(replace(whole, limit=0), *seen),  # the limits are for its boxes
        )
        return prediction.at_site("unchecked")

    def for_scoring(self) -> "Detector":
        """With boxes down to the scores that mAP counts."""
        floor = NAMED_SCORING_FLOOR if self._then else SCORING_FLOOR
        options = replace(self._options, min_score=floor)
        detector = Detector(self._engine, self._model, options, self._then, self._bundle)
        detector._lists_every_label = self._model.decoder == "yolo_nms" and not self._then
        detector._shown_from = self._options.min_box_score(self._model)
        return detector

    @property
    def _iou(self) -> float:
        return self._model.postprocessing.iou if self._options.iou is None else self._options.iou

    def _boxes(
        self,
        outputs: Outputs,
        size: tuple[int, int],
        allowed: np.ndarray | None,
        watch: Stopwatch,
    ) -> list[np.ndarray]:
        """The boxes to show, and perhaps after them those of every label."""
        limit = self._options.max_boxes or self._model.postprocessing.max_boxes
        min_score = self._options.min_box_score(self._model)
        lists = [
            decode_boxes(outputs, self._model, size, min_score, self._iou, limit, allowed, every)
            for every in ([False, True] if self._lists_every_label else [False])
        ]
        watch.lap("postprocess")
        return lists

    def _labelled(self, boxes: np.ndarray) -> list[Box]:
        return [
            Box(self.labels[int(index)], tuple(xyxy), score=score)
            for *xyxy, score, index in boxes.tolist()
        ]

    def _with_tiles(
        self,
        whole: list[np.ndarray],
        picture: Picture,
        side: int,
        allowed: np.ndarray | None,
        watch: Stopwatch,
    ) -> list[np.ndarray]:
        """A box that a tile cuts is dropped: a neighbour or the whole photo has all of it."""
        parts, constants = [[boxes] for boxes in whole], self._model.postprocessing
        margin = constants.tile_edge_margin * side
        for window in tile_windows(picture.size, side, constants.tile_overlap):
            tile = picture.pixels.crop(window)
            pixels = self._model.preprocessing.apply(Picture(tile, tile.size))
            outputs = self._run(pixels, watch)
            is_inner_edge = np.array(window) != (0, 0, *picture.size)
            lists = self._boxes(outputs, tile.size, allowed, watch)
            for found, boxes in zip(parts, lists, strict=True):
                boxes[:, XYXY] += window[:2] * 2
                is_cut = (np.abs(boxes[:, XYXY] - window) < margin) & is_inner_edge
                found.append(boxes[~is_cut.any(1)])
        iou, limit = min(self._iou, constants.tile_merge_iou), self._options.max_boxes
        return [nms(best_first(np.concatenate(found)), iou, limit) for found in parts]

    def _named(
        self,
        classifier: Predictor,
        boxes: np.ndarray,
        picture: Picture,
        crop: str | None,
        watch: Stopwatch,
    ) -> tuple[list[Box], list[Observation]]:
        leaves = nms(boxes, self._iou, None, across_classes=True)
        found, seen = [], []
        for *xyxy, score, _ in leaves.tolist():
            leaf = classifier.predict(picture.pixels.crop(whole_pixels(xyxy)), crop=crop)
            watch.add(leaf.timings_ms)
            found.append(Box(leaf.label, tuple(xyxy), score=score, confidence=leaf.confidence))
            seen.append(leaf.seen[0])
        return found, seen
