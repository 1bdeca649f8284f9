"""Photo to leaves: a detector finds them, and a classifier answers each by itself."""

import statistics
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from itertools import compress
from queue import SimpleQueue
from typing import TypeVar

import numpy as np

from leafedge.formats.advice import Advice
from leafedge.imaging.boxes import Box, Xyxy
from leafedge.imaging.cutouts import CutOut, leaf_side, part_of, sampled, stretched_leaf
from leafedge.imaging.decode import ImageSource, Picture
from leafedge.runtime.backends import batch_of, split
from leafedge.runtime.leaf_prediction import LeafPrediction, after_vote, leaf_box, with_leaves
from leafedge.runtime.options import AnswerOptions
from leafedge.runtime.prediction import Prediction
from leafedge.runtime.predictor import Outputs, Predictor, Stopwatch
from leafedge.runtime.tasks.box_decoding import CLASS, SCORE, XYXY
from leafedge.runtime.tasks.classification import Classifier
from leafedge.runtime.tasks.detection import Detector
from leafedge.trust.decision import Observation
from leafedge.trust.reasons import Reason

T = TypeVar("T")

# mAP follows the precision-recall curve down to this score of a box, and probability of a label.
_SCORING_FLOOR, _LABEL_FLOOR = 0.02, 0.01
_UNSEEN = Observation(label="leaf", confidence=0, limit=0, retake="faint_leaf")
_FAINT = Prediction(status="unsure", label="leaf", confidence=0.0, seen=(_UNSEEN,))


class LeafPredictor(Predictor):
    """What `--leaves`, `--then` and a bundle with a finder all load."""

    _lists_every_label = False  # whether predictions also get their `multi_label_boxes`
    _shown_from = 0.0  # the score below which boxes are listed only for mAP

    def __init__(
        self, finder: Detector, classifiers: Sequence[Classifier], options: AnswerOptions
    ) -> None:
        """`classifiers` are copies of one model, which answer leaves side by side."""
        classifier, self._classifiers = classifiers[0], classifiers
        super().__init__(classifier._engine, classifier._model, options, classifier._bundle)
        self.finder, self.classifier = finder, classifier
        self.threads = finder.threads
        self.fallback = finder.fallback or classifier.fallback
        self._helpers = ThreadPoolExecutor(len(classifiers))
        self._idle: SimpleQueue[Classifier] = SimpleQueue()
        for each in classifiers:
            self._idle.put(each)
        self._shape = shape = self._model.preprocessing
        # A classifier of patches has learned from boxes of any size, cut in its own way.
        self._learned_boxes = self._model.task == "patches"
        self._cutting = self._model.postprocessing.leaves
        self._enough_pixels = self._cutting.enough_detail * shape.width
        smallest = min(self._cutting.smallest_side, shape.width // 3)
        self.smallest_leaf = 0 if self._learned_boxes else smallest
        # Only the shipped finder's scores are known to tell a leaf from a fragment or background.
        scores, is_finder = finder._model.postprocessing.leaves, finder.labels == ("leaf",)
        self._faint_below = scores.faint_below if is_finder else 0
        self._clear_from = scores.clear_from if is_finder else 0

    @property
    def task(self) -> str:
        return self.finder.task

    @property
    def runtime(self) -> dict[str, str]:
        """That of the bundle that was named, with the other network's runtime."""
        finder, classifier = self.finder.runtime, self.classifier.runtime
        fallback = {key: text for key, text in (finder | classifier).items() if key == "fallback"}
        if self._options.then:
            return finder | fallback | {"then": classifier["runtime"]}
        return classifier | fallback | {"finder": finder["runtime"], "threads": str(self.threads)}

    @property
    def score_to_count(self) -> float:
        """From which a box is followed and counted. The finder's fainter ones are fragments."""
        given, usual = self._options.min_score, self._options.min_box_score(self.finder._model)
        return max(usual, self._clear_from) if given is None else usual

    @cached_property
    def advice(self) -> Advice:
        return self.finder.advice.updated(self.classifier.advice)

    def predict(
        self, image: ImageSource, *, crop: str | None = None, color: str = "rgb"
    ) -> LeafPrediction:
        crop, watch = self._known_crop(crop), Stopwatch()
        picture = self._decode(image, self._first_decoded_side, color)
        watch.lap("decode")
        rows, fault = self._find(picture, self._options.min_score, watch)
        places: list[Xyxy] = [tuple(row) for row in rows[:, XYXY].tolist()]
        scores = rows[:, SCORE].tolist()
        judged = self._worth_judging(places, scores)
        if (side := self._side_to_cut(picture, [places[at] for at in judged])) is not None:
            picture = self._decode(image, side, color)
            watch.lap("decode")
        found = self._answer_each(lambda at: self.cut_out(picture, places[at]), judged, crop, watch)
        votes = [(each.seen[0], scores[at]) for at, each in zip(judged, found, strict=True)]
        by_place = dict(zip(judged, after_vote(found, votes), strict=True))
        answers = [by_place.get(at, _FAINT) for at in range(len(places))]
        boxes = list(map(leaf_box, places, scores, answers))
        prediction = with_leaves(
            boxes,
            fault=fault,
            min_score=self._shown_from,
            seen=tuple(map(self._observation, boxes, answers)),
            multi_label_boxes=_every_label(boxes, answers) if self._lists_every_label else (),
            timings_ms=watch.timings_ms,
            fallback=self.fallback,
        )
        watch.lap("postprocess")
        return prediction

    def find(
        self, picture: Picture, min_score: float | None = None, watch: Stopwatch | None = None
    ) -> np.ndarray:
        """A row for each leaf, best first: its corners and its score."""
        return self._find(picture, min_score, watch or Stopwatch())[0][:, :CLASS]

    def cut_out(self, picture: Picture, xyxy: Xyxy) -> CutOut:
        shape = self._shape
        if self._learned_boxes:
            pixels = shape.apply(part_of(picture, xyxy))
        else:
            size = shape.width, shape.height
            pixels = stretched_leaf(picture, xyxy, self._cutting.margin, size, shape.filter)
        return CutOut(xyxy, leaf_side(xyxy), pixels)

    def answer(
        self, leaves: Sequence[CutOut], crop: str | None = None, watch: Stopwatch | None = None
    ) -> list[Prediction]:
        """The classifier's answer for each."""
        crop, watch = self._known_crop(crop), watch or Stopwatch()
        return self._answer_each(lambda leaf: leaf, leaves, crop, watch)

    def for_scoring(self) -> "LeafPredictor":
        """With boxes and labels down to the scores that mAP counts."""
        options = replace(self._options, min_score=_SCORING_FLOOR)
        predictor = LeafPredictor(self.finder, self._classifiers, options)
        predictor._lists_every_label = True
        predictor._shown_from = self._options.min_box_score(self.finder._model)
        return predictor

    def _find(
        self, picture: Picture, min_score: float | None, watch: Stopwatch
    ) -> tuple[np.ndarray, Reason | None]:
        shape, small = self.finder._model.preprocessing, picture
        if not self._options.tile_side(self.finder._model):
            size = shape.placement(picture.size)[2:]
            small = sampled(picture, size[::-1] if shape.is_turned(picture.size) else size)
        rows, fault = self.finder.find(small, min_score, watch)
        rows[:, XYXY] *= np.divide(picture.size * 2, small.size * 2)
        return rows, fault

    def _worth_judging(self, places: Sequence[Xyxy], scores: Sequence[float]) -> list[int]:
        """The finder's small, faint boxes are mostly background. A large one may be a long leaf."""
        areas = [leaf_side(xyxy) ** 2 for xyxy in places]
        is_sure = [score >= self._faint_below for score in scores]
        sure = list(compress(areas, is_sure))
        if self._options.min_score is not None or not sure:
            return list(range(len(places)))
        small = statistics.median(sure) / 2
        return [at for at, area in enumerate(areas) if is_sure[at] or area >= small]

    def _answer_each(
        self, cut: Callable[[T], CutOut], leaves: Sequence[T], crop: str | None, watch: Stopwatch
    ) -> list[Prediction]:
        """This thread cuts and judges while the others run the network.

        Threads that all did both would keep waiting for Python's lock.
        """
        cuts: list[CutOut] = []
        started = []
        for size in self._batch_sizes(len(leaves)):
            cuts += map(cut, leaves[len(cuts) : len(cuts) + size])
            started.append(self._helpers.submit(self._classify, cuts[-size:]))
        faults = list(map(self._fault, cuts))
        watch.lap("preprocess")
        outputs = (each for batch in started for each in batch.result())
        decode = self.classifier._decoder.decode
        answers = [decode(each, crop, fault) for each, fault in zip(outputs, faults, strict=True)]
        watch.lap("inference")
        return answers

    def _batch_sizes(self, count: int) -> list[int]:
        """Whole batches, unless that would leave a core idle, and then the rest singly."""
        size = batch_of(self._engine)
        batches = count // size if count >= size * len(self._classifiers) else 0
        return [size] * batches + [1] * (count - size * batches)

    def _classify(self, leaves: Sequence[CutOut]) -> list[Outputs]:
        images, classifier = np.stack([leaf.pixels for leaf in leaves]), self._idle.get()
        try:
            return split(classifier._run_batch(images), len(leaves))
        finally:
            self._idle.put(classifier)

    def _observation(self, box: Box, answer: Prediction) -> Observation:
        """A faint box has no say in the site check. Background is alike, and `adapt` shows none."""
        is_faint = box.score < self._clear_from
        return replace(answer.seen[0], features=None) if is_faint else answer.seen[0]

    def _fault(self, leaf: CutOut) -> str | None:
        if leaf.side < self.smallest_leaf:
            return "too_small"
        fault = self._quality_fault(leaf.pixels)
        return "blurred_leaf" if fault == "blurred" else fault

    @cached_property
    def _first_decoded_side(self) -> int | None:
        finder = self.finder._model
        if self._options.tile_side(finder) or self._learned_boxes:
            return None
        side = min(finder.preprocessing.width, finder.preprocessing.height)
        enough = round(side * self._enough_pixels / self._cutting.usual_side)
        return max(enough, finder.preprocessing.short_side)

    def _side_to_cut(self, picture: Picture, places: Sequence[Xyxy]) -> int | None:
        """The short side to decode again at, if a leaf that can be judged has lost its detail."""
        sides = [side for side in map(leaf_side, places) if side >= self.smallest_leaf]
        if not sides or picture.reduction == 1:
            return None
        scale = self._enough_pixels / min(sides)
        return round(scale * min(picture.size)) if scale * picture.reduction > 1 else None


def _every_label(boxes: Sequence[Box], answers: Sequence[Prediction]) -> tuple[Box, ...]:
    return tuple(
        Box(label, box.xyxy, score=box.score, confidence=probability)
        for box, answer in zip(boxes, answers, strict=True)
        for label, probability in answer.probabilities.items()
        if probability >= _LABEL_FLOOR
    )
