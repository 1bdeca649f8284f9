"""Steady answers: a frame's `ok` is shown once most recent frames agree with it.

Earlier frames can only withhold an `ok`. They never lend theirs to a frame that has none, because
it may show another leaf.
"""

from collections import Counter, deque
from collections.abc import Hashable
from dataclasses import replace
from statistics import fmean
from typing import Generic, TypeVar

import numpy as np

from leafedge.formats.model import Smoothing
from leafedge.imaging.boxes import Box, box_iou
from leafedge.runtime.prediction import Prediction, reason_of, with_boxes, with_reason
from leafedge.trust.reasons import Reason, reason

T = TypeVar("T")

NOT_STEADY, _TOO_FEW = reason("not_steady"), reason("too_few_frames")


class _Poll(Generic[T]):
    """Recent frames' votes. A winner needs more of them to take the lead than to keep it."""

    def __init__(self, settings: Smoothing) -> None:
        self._settings = settings
        self._window: deque[tuple[float, Hashable, T | None]] = deque()
        self.winner: Hashable = None

    def add(self, clock: float, vote: Hashable, voter: T | None) -> None:
        """A vote of None is against every winner. A voter of None only lets time pass."""
        window, settings = self._window, self._settings
        window.append((clock, vote, voter))
        while (
            len(window) > settings.window_frames and clock - window[0][0] > settings.window_seconds
        ):
            window.popleft()
        votes = Counter(vote for _, vote, voter in self._window if voter is not None)
        total = votes.total()
        del votes[None]
        leader, count = max(votes.items(), key=lambda item: item[1], default=(None, 0))
        if count >= settings.votes_to_win and count / total >= settings.share_to_win:
            self.winner = leader
        elif not total or votes[self.winner] / total < settings.share_to_stay:
            self.winner = None

    def voters(self) -> list[T]:
        return [voter for _, _, voter in self._window if voter is not None]

    def doubt(self) -> Reason:
        """Why there is no winner."""
        return _TOO_FEW if len(self.voters()) < self._settings.votes_to_win else NOT_STEADY

    def backers(self) -> list[T]:
        chosen = (voter for _, vote, voter in self._window if vote == self.winner)
        return [voter for voter in chosen if voter is not None]


class _Labels:
    def __init__(self, settings: Smoothing) -> None:
        self._poll: _Poll[Prediction] = _Poll(settings)

    def update(self, raw: Prediction, clock: float) -> Prediction:
        vote = raw.label if raw.status == "ok" else None
        self._poll.add(clock, vote, None if raw.status == "retake" else raw)
        if raw.status == "retake":
            return raw
        if vote and vote == self._poll.winner:
            return replace(raw, confidence=fmean(each.confidence for each in self._poll.backers()))
        recent = self._poll.voters()
        means = {
            label: fmean(each.probabilities[label] for each in recent)
            for label in sorted({each.label for each in recent})
        }
        label = max(means, key=means.__getitem__)
        doubt = reason_of(raw) or self._poll.doubt()
        return with_reason(replace(raw, label=label, confidence=means[label]), doubt)


class _Track:
    """One leaf or lesion, followed from frame to frame."""

    def __init__(self, box: Box, settings: Smoothing) -> None:
        self.box = box
        self._seen: _Poll[bool] = _Poll(settings)
        self._names: _Poll[Box] = _Poll(settings)

    def update(self, box: Box | None, clock: float) -> None:
        self._seen.add(clock, True if box else None, box is not None)
        if box is None:  # it stays in view for a moment, so that boxes do not blink
            self.box = with_reason(self.box, NOT_STEADY)
            return
        vote = box.label if box.status == "ok" else None
        self._names.add(clock, vote, box)
        doubt = None if vote and vote == self._names.winner else self._names.doubt()
        score = fmean(each.score for each in self._names.voters())
        self.box = with_reason(replace(box, score=score), reason_of(box) or doubt)

    @property
    def is_steady(self) -> bool:
        return bool(self._seen.winner)

    @property
    def is_lost(self) -> bool:
        return not any(self._seen.voters())


class _Boxes:
    def __init__(self, settings: Smoothing) -> None:
        self._settings = settings
        self._tracks: list[_Track] = []
        self._is_empty: _Poll[bool] = _Poll(settings)

    def update(self, raw: Prediction, clock: float) -> Prediction:
        boxes = raw.boxes or ()
        matched = self._match(boxes if raw.status != "retake" else ())
        for track in self._tracks:
            track.update(matched.get(track), clock)
        self._tracks = [track for track in self._tracks if not track.is_lost]
        is_empty = raw.status == "ok" and not boxes
        self._is_empty.add(clock, is_empty or None, raw.status != "retake" or None)
        if raw.status != "ok":
            return raw
        steady = [track.box for track in self._tracks if track.is_steady]
        steady.sort(key=lambda box: -box.score)
        if steady or (is_empty and self._is_empty.winner):
            return with_boxes(replace(raw, seen=()), steady)
        # Boxes that move too fast to be followed must not read as "nothing here".
        doubt = self._is_empty.doubt()
        return with_reason(replace(raw, boxes=tuple(with_reason(b, doubt) for b in boxes)), doubt)

    def _match(self, boxes: tuple[Box, ...]) -> dict[_Track, Box]:
        """Each box, best first, continues the free track that it fits best, or starts one."""
        known, matched = list(self._tracks), {}
        places = np.array([track.box.xyxy for track in known]).reshape(-1, 4)
        labels = np.array([track.box.label for track in known], object)
        fits = box_iou(np.array([box.xyxy for box in boxes]).reshape(-1, 4), places)
        for box, fit in zip(boxes, fits, strict=True):
            merit = np.where(fit >= self._settings.same_box_iou, fit + (labels == box.label), 0)
            if merit.any():
                matched[known[merit.argmax()]] = box
                fits[:, merit.argmax()] = 0
            else:
                self._tracks.append(_Track(box, self._settings))
                matched[self._tracks[-1]] = box
        return matched


class Smoother:
    def __init__(self, settings: Smoothing | None = None) -> None:
        self._settings = settings or Smoothing()
        self._history: _Labels | _Boxes | None = None
        self._clock: float | None = None

    def update(self, raw: Prediction, clock: float) -> Prediction:
        """The answer to show for a frame taken at `clock` seconds. A retake stays one."""
        gap_s = 0 if self._clock is None else clock - self._clock
        is_unrelated = gap_s > self._settings.unrelated_after_seconds
        if self._history is None or is_unrelated:
            self._history = (_Labels if raw.boxes is None else _Boxes)(self._settings)
        self._clock = clock
        smoothed = self._history.update(raw, clock)
        # With so slow a model or source there will never be other frames to agree with.
        return raw if is_unrelated else smoothed
