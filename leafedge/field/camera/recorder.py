"""Chooses the readings that are worth a line in the scouting log, and records them."""

import logging
import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timezone
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from PIL import Image

from leafedge._support.errors import InputError
from leafedge.field.camera.loop import Reading
from leafedge.field.camera.repeats import EarlierRuns, source_id
from leafedge.field.camera.scenes import SceneTracker
from leafedge.field.camera.smoothing import NOT_STEADY
from leafedge.field.camera.sources.frames import Frame
from leafedge.field.scouting.snapshots import Snapshots
from leafedge.formats.advice import ADVICE, ADVICE_FILE, Advice
from leafedge.formats.scouting import SNAPSHOTS_FOLDER, UNSURE_FOLDER, Finding, LogWriter
from leafedge.formats.taxonomy.healthy import is_healthy
from leafedge.imaging.boxes import Box, whole_pixels
from leafedge.runtime.prediction import Prediction, box_name

log = logging.getLogger(__name__)

LIMIT_MB = 1000
_REPEAT_AFTER_S = 2.0
_NEW_SCENE = 12  # mean difference of thumbnails, out of 255
_MAX_UNSURE_LEAVES = 3  # cut from one frame
# These three lie just under a round number, which a video's clock may miss by a rounding error.
_TRACK_S, _NEXT_SCENE_AFTER_S, _POSITION_S = 0.199, 0.499, 0.999
_PARKED_AFTER_S, _MOVED = 120.0, 2e-4  # degrees, which is about 20 m


@dataclass(frozen=True)
class _Last:
    labels: frozenset[str]
    clock: float
    thumbnail: np.ndarray


@dataclass(frozen=True)
class _Recorded:
    """The last reading that was news, for a repeat of it to share its snapshot."""

    frame: Frame
    verdict: tuple[str, frozenset[str]]
    scene: int
    finding: Finding | None  # None if an earlier run logged it


class Scout:
    def __init__(
        self,
        folder: Path,
        labels: Collection[str],
        *,
        source: str,
        model: str,
        limit_mb: float = LIMIT_MB,
        every_frame: bool = False,
        is_walk: bool = False,
        plot: str | None = None,
    ) -> None:
        """`every_frame` is for frames that each show something else, as a folder's photos do.

        A walk is for a survey, which needs the healthy plants as fully as the sick ones.
        """
        self._folder, self._source, self._model, self._plot = folder, source, model, plot
        self._limit, self._every_frame = int(limit_mb * 10**6), every_frame
        self._is_walk, self._knows_healthy = is_walk, any(map(is_healthy, labels))
        self._writer = LogWriter(folder)
        self._snapshots = Snapshots(folder, labels)
        self._last: dict[str, _Last] = {}  # by status
        self._scenes = SceneTracker()
        self._news: _Recorded | None = None
        self._tracked_at = self._logged_at = -math.inf  # on the frames' clock
        self._warned = ""
        self.recorded = self.lost = self.repeated = 0

    def keep_advice(self, advice: Advice) -> None:
        """Copies a bundle's local names and advice into the log, where `survey` finds them."""
        if advice.languages:
            with suppress(InputError):  # a full disk is reported with the first finding
                ADVICE.write(advice, self._folder / ADVICE_FILE)

    def consider(self, reading: Reading) -> bool:
        """Whether the reading is now safe on the disk."""
        frame = reading.frame
        may_have_moved = reading.is_usable and not reading.is_reused and not frame.path
        if may_have_moved and frame.clock - self._tracked_at >= _TRACK_S:
            self._track(frame)
        if not self._is_loggable(reading):
            return False
        if self._is_walk and not self._every_frame:
            is_news = self._is_news_of_walk(reading)
            if not is_news and not self._needs_position(frame):
                return False
        elif not (is_news := self._every_frame or self._is_news(reading)):
            return False
        self._logged_at = frame.clock
        try:
            return self._add(reading, is_news)
        except OSError as error:
            self.lost += 1
            self._warn(f"findings are not being recorded: {error.strerror or error}")
            return False

    def close(self) -> None:
        self._writer.close()

    @cached_property
    def _earlier(self) -> EarlierRuns:
        return EarlierRuns(self._folder)

    def _track(self, frame: Frame) -> None:
        if frame.path or frame.clock != self._tracked_at:
            self._scenes.update(frame.image)
            self._tracked_at = frame.clock

    def _is_loggable(self, reading: Reading) -> bool:
        answer, raw = reading.answer, reading.raw
        # The snapshot must show what the line says, so a held answer waits for a frame that agrees.
        labels = _labels(answer)
        has_loose_boxes = answer.boxes and answer.reason_code == NOT_STEADY.code
        agrees = (answer.status == raw.status or has_loose_boxes) and labels <= _labels(raw)
        if not reading.is_usable or not agrees:
            return False
        if labels:
            return True
        self._last.clear()  # a detector found nothing, so what it finds next is new
        # Without a healthy class, these frames are all that a survey can set its sightings against.
        return not self._knows_healthy and (self._is_walk or reading.frame.position is not None)

    def _is_news(self, reading: Reading) -> bool:
        answer, frame, labels = reading.answer, reading.frame, _labels(reading.answer)
        last = self._last.get(answer.status)
        # Unsure guesses change from frame to frame, so only a new scene makes them news.
        is_repeat = last and (answer.status == "unsure" or labels == last.labels)
        if last and is_repeat and frame.clock - last.clock < _REPEAT_AFTER_S:
            return False
        thumbnail = np.asarray(frame.image.resize((16, 16), Image.Resampling.BOX), np.int16)
        if last and is_repeat and np.abs(thumbnail - last.thumbnail).mean() < _NEW_SCENE:
            return False
        self._last[answer.status] = _Last(labels, frame.clock, thumbnail)
        return True

    def _is_news_of_walk(self, reading: Reading) -> bool:
        news = self._news
        if not news or _verdict(reading.answer) != news.verdict:
            return True
        is_due = reading.frame.clock - news.frame.clock >= _NEXT_SCENE_AFTER_S
        return is_due and self._scenes.scene != news.scene

    def _needs_position(self, frame: Frame) -> bool:
        """An answer that holds is repeated along the track, until the camera seems to be parked."""
        if not (self._news and frame.position) or frame.clock - self._logged_at < _POSITION_S:
            return False
        first = self._news.frame
        has_moved = not first.position or math.dist(first.position, frame.position) > _MOVED
        return has_moved or frame.clock - first.clock < _PARKED_AFTER_S

    def _add(self, reading: Reading, is_news: bool) -> bool:
        frame, news = reading.frame, self._news
        file = None if frame.is_live else frame.path or Path(self._source)
        is_tracked = bool(frame.position or not frame.path)
        if is_news and is_tracked:
            self._track(frame)
        if file and self._earlier.has_logged(frame, file):
            self.repeated += 1
            finding = None
        elif not is_news and news and news.finding:
            finding = replace(news.finding, **_when_and_where(frame), same_scene=True)
        else:
            is_same = bool(is_tracked and news and news.scene == self._scenes.scene)
            finding = self._finding(reading, source_id(file) if file else None, is_same)
        if finding:
            self._append(finding)
        if is_news:
            self._news = _Recorded(frame, _verdict(reading.answer), self._scenes.scene, finding)
        return finding is not None

    def _finding(self, reading: Reading, file_id: str | None, same_scene: bool) -> Finding:
        """With its snapshot, which this saves."""
        answer, frame, room = reading.answer, reading.frame, self._room()
        unsure = [box for box in answer.boxes or () if box.status == "unsure" and box.confidence]
        # `review` gets the leaves that were cut out, and not the frame as well.
        part = SNAPSHOTS_FOLDER if answer.status == "ok" or unsure else UNSURE_FOLDER
        for box in unsure[:_MAX_UNSURE_LEAVES]:
            leaf = frame.image.crop(whole_pixels(box.xyxy))
            self._snapshots.save(UNSURE_FOLDER, leaf, frame.time, box.label, room)
        snapshot = self._snapshots.save(part, frame.image, frame.time, answer.label, room)
        return Finding(
            **_when_and_where(frame),
            status=answer.status,
            label=answer.label,
            confidence=round(answer.confidence, 4),
            reason=answer.reason,
            reason_code=answer.reason_code,
            boxes=msgspec.convert(answer.to_dict().get("boxes"), tuple[Box, ...] | None),
            snapshot=snapshot,
            source=_unicode(str(frame.path or self._source)),
            model=self._model,
            site=answer.site,
            plot=self._plot and _unicode(self._plot),
            source_id=file_id,
            is_frame=not frame.path,
            same_scene=same_scene,
        )

    def _room(self) -> int:
        if (room := self._limit - self._writer.size) <= 0:
            raise OSError("the log has reached --log-max-mb. Raise it, or start a new log")
        return room

    def _append(self, finding: Finding) -> None:
        self._room()
        self._writer.append(finding)
        self.recorded += 1
        self._warn(
            ""
            if finding.snapshot
            else "there is no room for snapshots. Findings are saved without them"
        )
        self._snapshots.shrink_to(self._limit - self._writer.size)

    def _warn(self, trouble: str) -> None:
        if trouble and trouble != self._warned:
            log.warning(f"{self._folder}: {trouble}")
        self._warned = trouble


def _when_and_where(frame: Frame) -> dict[str, Any]:
    longitude, latitude = frame.position or (None, None)
    return {
        "time": frame.time.astimezone(timezone.utc),
        "position_s": frame.position_s and round(frame.position_s, 3),
        "longitude": longitude,
        "latitude": latitude,
    }


def _unicode(text: str) -> str:
    """A file's name, or anything else from the command line, need not be UTF-8."""
    return text.encode(errors="replace").decode()


def _verdict(answer: Prediction) -> tuple[str, frozenset[str]]:
    """What a survey counts. Unsure guesses change from frame to frame, and are all the same."""
    names = [answer.label] if answer.boxes is None else map(box_name, answer.boxes)
    return answer.status, frozenset(names if answer.status == "ok" else ())


def _labels(answer: Prediction) -> frozenset[str]:
    return frozenset([answer.label] if answer.boxes is None else (b.label for b in answer.boxes))
