"""Gives each frame of a source its true time and its position."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.field.camera.positions.gpsd import Receiver, gpsd_address
from leafedge.field.camera.positions.gpx import Track, read_track
from leafedge.field.camera.sources.addresses import Source
from leafedge.field.camera.sources.capture import video_duration
from leafedge.field.camera.sources.frames import Fault, Frame
from leafedge.field.camera.sources.recording_time import recording_start
from leafedge.formats.scouting import Position
from leafedge.imaging.exif import position_of, time_taken

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Walk:
    """The user's options for where and when a source was recorded."""

    gps: str | None = None  # a GPX file, or gpsd's address
    start_time: datetime | None = None  # of a video, on the camera's clock
    gps_offset_s: float = 0  # added to the camera's clock
    plot: str | None = None


class Placer:
    """Close it after use, which releases a receiver."""

    def __init__(self, source: Source, walk: Walk, is_logged: bool) -> None:
        self._walk, self._offset = walk, timedelta(seconds=walk.gps_offset_s)
        self._start: datetime | None = None
        self._track: Track | None = None
        self._receiver: Receiver | None = None
        self._has_warned = False
        address = gpsd_address(walk.gps) if walk.gps else None
        if walk.start_time and source.kind != "video":
            raise InputError("--start-time is for a video. For another source, use --gps-offset.")
        if walk.gps and bool(address) != source.is_live:
            fix = "A live source needs --gps gpsd"
            if not source.is_live:
                fix = "A video or photos need the GPX track that was recorded with them"
            raise InputError(f"--gps {walk.gps} cannot be used with {source.name}. {fix}.")
        if address:
            self._receiver = Receiver(address)
        elif walk.gps:
            self._track = read_track(Path(walk.gps))
        if source.kind == "video":
            self._start = self._video_start(Path(source.address), is_logged)

    def placed(self, frames: Iterable[Frame | Fault]) -> Iterator[Frame | Fault]:
        for frame in frames:
            if isinstance(frame, Frame):
                time = self._start + timedelta(seconds=frame.clock) if self._start else frame.time
                time += self._offset
                frame = replace(frame, time=time, position=self._position(frame, time))
                self._warn_if_unplaced(frame)
            yield frame

    def close(self) -> None:
        if self._receiver:
            self._receiver.close()

    def _position(self, frame: Frame, time: datetime) -> Position | None:
        if self._receiver:
            return self._receiver.position_at(frame.clock)
        if frame.path and (own := position_of(frame.path)):
            return own
        # The time of a photo's file may be that of a copy, so only an EXIF time is looked up.
        if self._track and (not frame.path or time_taken(frame.path)):
            return self._track.position_at(time)
        return None

    def _warn_if_unplaced(self, frame: Frame) -> None:
        if frame.position or not self._walk.gps or self._has_warned:
            return
        self._has_warned = True
        if frame.path and not time_taken(frame.path):
            cause = f"{frame.path} has neither GPS tags nor the time at which it was taken"
        else:
            cause = f"{self._walk.gps} has no fix near {_moment(frame.time)}"
            cause += f" (it runs {_span(*self._track.span)})" if self._track else ""
        log.warning(f"{cause}. Frames without a fix get no position.")

    def _video_start(self, video: Path, is_logged: bool) -> datetime:
        """On the camera's clock."""
        duration = timedelta(seconds=video_duration(video))
        start = self._walk.start_time or recording_start(video)
        if start is None:
            problem = f"{video} does not say when it was recorded"
            fix = "Give --start-time, such as 2026-05-04T09:30:00+03:00."
            if self._track:
                span = _span(*self._track.span)
                raise InputError(f"{problem}, and {self._walk.gps} runs {span}. {fix}")
            if is_logged:
                log.warning(f"{problem}, so it is assumed to end at its file's time. {fix}")
            return datetime.fromtimestamp(video.stat().st_mtime, timezone.utc) - duration
        if self._track:
            (first, last), begin = self._track.span, start + self._offset
            if begin > last or (duration and begin + duration < first):
                raise InputError(
                    f"{self._walk.gps} runs {_span(first, last)}, but {video} runs "
                    f"{_span(begin, begin + duration)}. If they are from the same walk, give the "
                    "video's true start with --start-time, or correct its clock with "
                    "--gps-offset SECONDS."
                )
        return start


def _moment(time: datetime) -> str:
    return f"{time.astimezone(timezone.utc):%Y-%m-%d %H:%M:%S} UTC"


def _span(first: datetime, last: datetime) -> str:
    return f"from {_moment(first)} to {_moment(last)}"
