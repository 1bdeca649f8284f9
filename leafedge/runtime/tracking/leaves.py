"""Gives each followed leaf one answer, from a few of its best views."""

from collections import Counter, deque
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Generic, TypeVar

import numpy as np

from leafedge.formats.taxonomy.labels import HEALTHY
from leafedge.imaging.cutouts import leaf_side
from leafedge.imaging.decode import Picture
from leafedge.runtime.leaf_prediction import (
    LeafPrediction,
    after_vote,
    leaf_box,
    leaf_kind,
    with_leaves,
)
from leafedge.runtime.prediction import Prediction, with_reason
from leafedge.runtime.predictor import Stopwatch
from leafedge.runtime.tasks.leaves import LeafPredictor
from leafedge.runtime.tracking.tracker import WEAK, Track, Tracker
from leafedge.trust.decision import Observation
from leafedge.trust.reasons import Reason, reason

T = TypeVar("T")

_VIEWS = 3  # that make an answer
_BETTER = 1.25  # times the size of the best view so far
_OTHER_ANGLE = 0.35  # of the frame. The picture has moved this far since the last view.
# Another leaf may have taken its place unnoticed, and a blurred one may have come to rest.
_AGAIN_AFTER_S, _RETAKE_AFTER_S = 3.0, 0.4
_WAIT_FOR_WHOLE = 5  # sightings of a leaf that the frame's edge cuts
_REPORT_AFTER_S = 10.0  # if it stays in view, so that a power cut loses little
_NEW_AFTER_S = 3600.0  # for a camera that never moves, while the disease does
_SITE_EVERY = 5  # leaves. The site check is slow, and needs no more at a site that it knows.


@dataclass(frozen=True)
class View(Generic[T]):
    answer: Prediction
    pixels: np.ndarray  # what the classifier got
    size: float  # of the leaf, halved if the frame's edge cuts it
    origin: T  # what the caller gave with the frame


class Leaf(Generic[T]):
    def __init__(self, id: int, clock: float) -> None:
        self.id, self.found_at = id, clock
        self.views: list[View[T]] = []  # the best first
        self.answer = Prediction(status="unsure", label="", confidence=0)
        self.viewed_at, self.viewed_from = clock, np.zeros(2)
        self.is_reported = False
        self._rivals: set[str] = set()  # from every view, so that none is outvoted later

    @property
    def is_judged(self) -> bool:
        """Whether any view was large and sharp enough."""
        return bool(self.views) and not _fault(self.views[0])

    @property
    def best(self) -> View[T]:
        """The best view that shows what the answer says."""
        return next(view for view in self.views if view.answer.label == self.answer.label)

    def add(self, view: View[T], site: str) -> None:
        answer = view.answer.at_site("known")
        looks_sick = answer.disease != HEALTHY and _fault(view) != "too_small"
        if looks_sick or answer.status == "ok":
            self._rivals.add(answer.label)
        ranked = sorted([*self.views, view], key=lambda each: (bool(_fault(each)), -each.size))
        self.views = ranked[:_VIEWS]
        self.decide(site)

    def decide(self, site: str) -> None:
        """The label has the highest mean probability. It is `ok` only if no view speaks against it.

        A disease does not win from one view alone: more views would then mean more disease.
        """
        best = self.views[0]
        fair = (v for v in self.views if _fault(v) == _fault(best) and v.size > 0.6 * best.size)
        answers = [view.answer for view in fair]
        means = {
            label: sum(each.probabilities[label] for each in answers) / len(answers)
            for label in dict.fromkeys(each.label for each in answers)
        }
        label = max(means, key=means.__getitem__)
        answer = next(each for each in answers if each.label == label)
        seen = replace(answer.seen[0], confidence=means[label])
        answer = replace(answer, confidence=means[label], seen=(seen,)).at_site(site)
        if answer.reason_code in (None, "low_confidence") and self._rivals - {label}:
            labels = ", ".join(sorted(self._rivals | {label}))
            answer = with_reason(answer, reason("views_disagree", labels=labels))
        self.answer = answer


class LeafFollower(Generic[T]):
    """`skip` and `wait` are the tracker's."""

    def __init__(
        self,
        predictor: LeafPredictor,
        crop: str | None = None,
        skip: bool = True,
        wait: bool = True,
    ) -> None:
        self._predictor, self._crop = predictor, predictor._known_crop(crop)
        self._tracker = Tracker(self._find, predictor.score_to_count, skip, wait)
        self._leaves: dict[Track, Leaf[T]] = {}
        self._finished: list[Leaf[T]] = []
        self._session, self._site = predictor.site_session(), "unchecked"
        recent = predictor._model.trust.site.recent_views
        self._votes: deque[tuple[Observation, float]] = deque(maxlen=recent)
        self._fault: Reason | None = None  # of the last picture that the finder got
        self.has_looked = False  # at the last frame
        self.counts: Counter[str] = Counter()  # of the finished leaves, by kind or as "unjudged"

    def update(self, picture: Picture, clock: float, time: datetime, origin: T) -> LeafPrediction:
        """The leaves in view. `clock` is in seconds, and each view keeps its frame's `origin`."""
        self.has_looked = self._tracker.update(picture, clock)
        if self.has_looked:
            tracks = [track for track in self._tracker.tracks if self._wants_view(track, clock)]
            cuts = [self._predictor.cut_out(picture, tuple(each.xyxy.tolist())) for each in tracks]
            answers = self._predictor.answer(cuts, self._crop)
            self._votes += [(a.seen[0], t.score) for a, t in zip(answers, tracks, strict=True)]
            answers = after_vote(answers, self._votes)
            for track, cut, answer in zip(tracks, cuts, answers, strict=True):
                self._add(track, View(answer, cut.pixels, _size(track), origin), clock, time)
            self._hand_over(clock)
        return self._in_view(picture.size)

    def finish(self) -> None:
        """Finishes the leaves that are still followed. The next frame begins afresh."""
        self._tracker.reset()
        self._hand_over(0)

    def take_finished(self) -> list[Leaf[T]]:
        """Each leaf that could be judged comes once: when it has gone, or has stayed some time."""
        finished, self._finished = self._finished, []
        return finished

    def _find(self, picture: Picture) -> np.ndarray:
        weak = WEAK * self._predictor.score_to_count
        rows, self._fault = self._predictor.finder.find(picture, weak, Stopwatch())
        return rows

    def _wants_view(self, track: Track, clock: float) -> bool:
        if not (track.id and track.is_seen and track.is_steady):
            return False
        if not (leaf := self._leaves.get(track)):
            is_worth_waiting = track.is_cut and track.sightings < _WAIT_FOR_WHOLE
            return self._tracker.is_hurried or not is_worth_waiting
        best, waited = leaf.views[0], clock - leaf.viewed_at
        is_large = leaf_side(tuple(track.xyxy)) >= self._predictor.smallest_leaf
        if not is_large or not leaf.is_judged:
            return is_large and (_fault(best) == "too_small" or waited >= _RETAKE_AFTER_S)
        if _size(track) > _BETTER * best.size:
            return True
        has_moved = np.hypot(*(self._tracker.travel - leaf.viewed_from)) > _OTHER_ANGLE
        is_due = waited >= _AGAIN_AFTER_S or (has_moved and len(leaf.views) < _VIEWS)
        return is_due and _size(track) > 0.6 * best.size

    def _add(self, track: Track, view: View[T], clock: float, time: datetime) -> None:
        leaf = self._leaves.setdefault(track, Leaf(track.id, clock))
        if not leaf.is_judged and (self._site != "known" or leaf.id % _SITE_EVERY == 0):
            self._set_site(self._session.watch(view.answer.seen, time))
        leaf.add(view, self._site)
        leaf.viewed_at, leaf.viewed_from = clock, self._tracker.travel

    def _set_site(self, verdict: str) -> None:
        if verdict is not self._site:
            self._site = verdict
            for leaf in self._leaves.values():
                if leaf.views:
                    leaf.decide(verdict)

    def _hand_over(self, clock: float) -> None:
        followed = set(self._tracker.tracks)
        for track, leaf in list(self._leaves.items()):
            age, has_gone = clock - leaf.found_at, track not in followed
            is_due = has_gone or (leaf.is_judged and age >= _REPORT_AFTER_S)
            if is_due and track.is_steady and not leaf.is_reported:
                leaf.is_reported = True
                self._finished += [leaf] * leaf.is_judged
                self.counts[leaf_kind(leaf.answer) if leaf.is_judged else "unjudged"] += 1
            if has_gone:
                del self._leaves[track]
            elif age >= _NEW_AFTER_S:
                self._tracker.tracks.remove(track)

    def _in_view(self, size: tuple[int, int]) -> LeafPrediction:
        shift, boxes = self._tracker.shift, []
        shown = [(track, leaf) for track, leaf in self._leaves.items() if track.is_shown]
        if shown and shift is not None:
            places = (np.array([track.xyxy for track, _ in shown]) + shift).clip(0, size * 2)
            for (track, leaf), (left, top, right, bottom) in zip(
                shown, places.tolist(), strict=True
            ):
                if left < right and top < bottom:
                    xyxy = left, top, right, bottom
                    boxes.append(leaf_box(xyxy, track.score, leaf.answer, leaf.id))
        boxes.sort(key=lambda box: -box.score)
        fault = reason("not_steady") if shift is None else self._fault
        return with_leaves(boxes, self._site, fault=fault, fallback=self._predictor.fallback)


def _size(track: Track) -> float:
    return leaf_side(tuple(track.xyxy)) * (0.5 if track.is_cut else 1)


def _fault(view: View[T]) -> str | None:
    return view.answer.seen[0].retake
