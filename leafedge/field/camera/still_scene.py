"""Notices that a camera still shows what the model last saw, so that its answer can be reused.

`SceneTracker` cannot stand in for this: it follows a shaking camera, so it overlooks a new lesion.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from leafedge.field.camera.sources.frames import Frame
from leafedge.imaging.resample import sums_of
from leafedge.runtime.prediction import Prediction

_MAX_AGE_S = 1.0  # of a reused answer
_AGREEING_ANSWERS = 3  # so that reuse cannot make one lucky answer look steady
# Squares of pixels are compared by their mean colour, which averages a sensor's noise away.
_LARGEST_SQUARE, _MIN_SQUARES = 8, 90  # its side in pixels, and their number on the short side
_MAX_CHANGE, _MAX_MEAN_CHANGE = 6, 1.5  # in levels of 255: of any square, and of a strip's squares
_STRIP_SQUARES = 6  # rows compared at a time, so that a moving scene is told at little cost


class Answers(NamedTuple):
    raw: Prediction  # for one frame alone
    smoothed: Prediction


class StillScene:
    """Compares each frame with the one that was answered, so slow changes add up and are seen."""

    def __init__(self) -> None:
        self._answered: tuple[_Squares, float, Answers] | None = None
        self._agreeing = 0
        self._is_same = False

    def answers_for(self, frame: Frame) -> Answers | None:
        """The last answers if they hold for this frame. If not, run the model and `remember`."""
        self._is_same = False
        if not self._answered or not isinstance(frame.content, np.ndarray):
            return None
        squares, clock, answers = self._answered
        self._is_same = squares.match(_Squares(frame.content))
        is_fresh = 0 <= frame.clock - clock < _MAX_AGE_S
        is_settled = self._agreeing >= _AGREEING_ANSWERS
        return answers if self._is_same and is_fresh and is_settled else None

    def remember(self, frame: Frame, answers: Answers) -> None:
        verdict, last, self._answered = _verdict(answers.raw), self._answered, None
        agrees = last and self._is_same and _verdict(last[2].raw) == verdict
        self._agreeing = self._agreeing + 1 if agrees else 1
        if _verdict(answers.smoothed) != verdict:  # it may still hold the previous leaf's label
            self._agreeing = min(self._agreeing, _AGREEING_ANSWERS - 1)
        if isinstance(frame.content, np.ndarray):  # a photo is always answered by itself
            self._answered = _Squares(frame.content), frame.clock, answers


def _verdict(answer: Prediction) -> Hashable:
    boxes = sorted((box.status, box.label) for box in answer.boxes or ())
    return answer.status, answer.reason_code, answer.status == "ok" and (answer.label, *boxes)


class _Squares:
    """A frame's mean colours, worked out strip by strip as they are needed."""

    def __init__(self, pixels: np.ndarray) -> None:
        self._pixels = np.atleast_3d(pixels)
        self._side = min(max(1, min(pixels.shape[:2]) // _MIN_SQUARES), _LARGEST_SQUARE)
        self._strips: dict[int, np.ndarray] = {}

    def match(self, other: "_Squares") -> bool:
        if self._pixels.shape != other._pixels.shape:
            return False
        height = len(self._pixels)
        tops = range(0, height, _STRIP_SQUARES * self._side)
        for top in sorted(tops, key=lambda top: abs(top - height / 2)):  # the leaf's place first
            change = np.abs(self._strip(top) - other._strip(top))
            if change.max() > _MAX_CHANGE or change.mean() > _MAX_MEAN_CHANGE:
                return False
        return True

    def _strip(self, top: int) -> np.ndarray:
        if top not in self._strips:
            side = self._side
            rows = sums_of(self._pixels[top : top + _STRIP_SQUARES * side], side)
            columns = np.ascontiguousarray(rows[..., :3].transpose(1, 0, 2))
            self._strips[top] = sums_of(columns, side) / np.float32(side**2)
        return self._strips[top]
