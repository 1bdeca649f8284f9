"""Frames to answers."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leafedge._support.errors import ImageError
from leafedge.field.camera.smoothing import Smoother
from leafedge.field.camera.sources.frames import Fault, Frame, utc
from leafedge.field.camera.still_scene import Answers, StillScene
from leafedge.formats.model import Smoothing
from leafedge.imaging.decode import decode
from leafedge.runtime.prediction import Prediction
from leafedge.runtime.predictor import Predictor
from leafedge.runtime.tracking.leaves import Leaf, LeafFollower


@dataclass(frozen=True)
class Reading:
    frame: Frame
    raw: Prediction  # for this frame alone
    answer: Prediction
    age_ms: float | None  # of a live frame, when the model got it
    is_reused: bool = False  # the scene had not changed, so the model was not run
    is_same_leaf: bool = False  # as the photo before
    leaves: Sequence[Leaf[Frame]] | None = None  # if they are followed, those that are finished

    @property
    def is_usable(self) -> bool:
        return self.raw.status != "retake"

    def to_dict(self) -> dict[str, Any]:
        keys: dict[str, Any] = {"time": utc(self.frame.time), "frame": self.frame.number}
        if self.age_ms is not None:
            keys["age_ms"] = round(self.age_ms, 1)
        elif self.frame.path:
            keys["image"] = str(self.frame.path)
        else:
            keys["position_s"] = round(self.frame.position_s or 0, 3)
        if self.is_reused:
            keys["reused"] = True
        if self.frame.position:
            keys["longitude"], keys["latitude"] = self.frame.position
        return keys | self.answer.to_dict()


def watch(
    predictor: Predictor,
    frames: Iterable[Frame | Fault],
    *,
    crop: str | None = None,
    smoothing: Smoothing | None,
    retake: bool = True,
    skip: bool = False,
) -> Iterator[Reading | Fault]:
    """Without `retake`, what the predictor would have retaken is unsure.

    With `skip`, the model rests while the scene does not change.
    """
    smoother, scene, session = Smoother(smoothing), StillScene(), predictor.site_session()
    last = None
    for frame in frames:
        if isinstance(frame, Fault):
            smoother, scene = Smoother(smoothing), StillScene()
            yield frame
            continue
        age_ms = _age_ms(frame)
        if reused := scene.answers_for(frame):
            raw, answer = reused  # it has no vote, which would make the label slower to change
        else:
            try:
                raw = predictor.predict(frame.content, crop=crop, color="bgr")
            except ImageError as error:
                yield Fault(str(error), frame.time, frame.path)
                continue
            raw = raw.at_site(session.watch(raw.seen, frame.time))
            answer = smoother.update(raw, frame.clock) if smoothing else raw
            if skip:
                scene.remember(frame, Answers(raw, answer))
        if answer.status == "retake" and not retake:
            answer = replace(answer, status="unsure")
        is_same_leaf = bool(frame.path and last and predictor.is_same_view(last, raw))
        yield Reading(frame, last := raw, answer, age_ms, reused is not None, is_same_leaf)


def follow(
    follower: LeafFollower[Frame], frames: Iterable[Frame | Fault]
) -> Iterator[Reading | Fault]:
    """As `watch`, leaf by leaf. When it ends, the follower still holds the leaves in view."""
    for frame in frames:
        if isinstance(frame, Fault):
            yield frame
            continue
        age_ms = _age_ms(frame)
        try:
            picture = decode(frame.content, color="bgr")
        except ImageError as error:
            yield Fault(str(error), frame.time, frame.path)
            continue
        origin = replace(frame, content=np.empty(0))  # a leaf must not keep whole frames alive
        answer = follower.update(picture, frame.clock, frame.time, origin)
        if frame.path:
            follower.finish()
        is_reused = not follower.has_looked
        yield Reading(frame, answer, answer, age_ms, is_reused, leaves=follower.take_finished())


def _age_ms(frame: Frame) -> float | None:
    return (time.monotonic() - frame.clock) * 1000 if frame.is_live else None
