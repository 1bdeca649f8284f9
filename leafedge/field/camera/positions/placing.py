"""Gives each frame of a source its true time and its position."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.field.camera.positions.dji import read_subtitles
from leafedge.field.camera.positions.gopro import read_fixes
from leafedge.field.camera.positions.gpsd import Receiver, gpsd_address
from leafedge.field.camera.positions.gpx import read_gpx
from leafedge.field.camera.positions.timeline import Clock, Timeline, read_timeline
from leafedge.field.camera.positions.track import Track
from leafedge.field.camera.sources.addresses import Source
from leafedge.field.camera.sources.frames import Fault, Frame
from leafedge.field.camera.sources.video import open_video
from leafedge.formats.scouting import Position
from leafedge.imaging.exif import names_its_zone, position_of, time_taken

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Walk:
    """The user's options for where and when a source was recorded."""

    gps: str | None = None  # a file with a track, or gpsd's address
    clock: Clock = field(default_factory=Clock)
    plot: str | None = None


class Placer:
    """Close it after use, which releases a receiver."""

    def __init__(self, source: Source, walk: Walk, is_logged: bool) -> None:
        self._gps, self._clock = walk.gps, walk.clock
        self._timeline: Timeline | None = None
        self._track: Track | None = None  # by the time of day
        self._subtitles: Track | None = None  # by the position in the video
        self._receiver: Receiver | None = None
        self._has_warned = False
        address = gpsd_address(walk.gps) if walk.gps else None
        if source.kind != "video" and (walk.clock.start or walk.clock.speed):
            raise InputError(
                "--start-time and --speed are for a video. For another source, use --gps-offset."
            )
        if walk.gps and bool(address) != source.is_live:
            fix = "A live source needs --gps gpsd"
            if not source.is_live:
                fix = "A video or photos need the track that was recorded with them"
            raise InputError(f"--gps {walk.gps} cannot be used with {source.name}. {fix}.")
        if source.kind == "video":
            self._timeline = read_timeline(Path(source.address), walk.clock)
        if address:
            self._receiver = Receiver(address)
        elif walk.gps:
            self._read_track(Path(walk.gps))
        if self._timeline:
            self._check(self._timeline, source.name, is_logged)
        has_gps_time = self._receiver or (self._timeline and self._timeline.is_from_gps)
        if has_gps_time and walk.clock.offset_s:
            log.warning("the time comes from the GPS, so --gps-offset is not added to it")

    def placed(self, frames: Iterable[Frame | Fault]) -> Iterator[Frame | Fault]:
        for frame in frames:
            if isinstance(frame, Frame):
                frame = self._timed(frame)
                frame = replace(frame, position=self._position(frame))
                if self._gps and not frame.position and not self._has_warned:
                    self._has_warned = True
                    log.warning(self._why_unplaced(frame))
            yield frame

    def close(self) -> None:
        if self._receiver:
            self._receiver.close()

    def _read_track(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(
                "--gps takes a GPX file, a GoPro's video, a DJI drone's .SRT file or gpsd, and "
                f"{path} is not a file"
            )
        if path.suffix.lower() == ".srt":
            if not self._timeline:
                raise InputError(f"{path} places only its own video. For photos, give a GPX file.")
            self._subtitles = read_subtitles(path, self._timeline.duration_s)
        elif path.suffix.lower() in (".mp4", ".mov", ".lrv"):
            with open_video(path) as container:
                fixes = read_fixes(container)
            if not fixes:
                raise InputError(f"{path} holds no GPS fix from a GoPro. Give --gps a GPX file.")
            self._track = Track((fix.time, fix.position) for fix in fixes)
        else:
            self._track = read_gpx(path, self._clock.zone)

    def _check(self, timeline: Timeline, video: str, is_logged: bool) -> None:
        """A doubtful time only misdates a finding, unless it is looked up in a track."""
        if not self._track:
            if is_logged and timeline.doubts:
                log.warning(f"the findings' times may be wrong: {' '.join(timeline.doubts)}")
            return
        (first, last), (start, end) = self._track.span, timeline.span
        runs = f"{self._gps} runs {_span(first, last)}"
        if timeline.doubts:
            raise InputError(f"{' '.join(timeline.doubts)} The track {runs}.")
        if start > last or (timeline.duration_s and end < first):
            raise InputError(
                f"{runs}, but {video} runs {_span(start, end)}. If they are from the same walk, "
                "give the video's true start with --start-time"
                f"{'' if timeline.is_from_gps else ', or correct its clock with --gps-offset'}."
            )
        log.info(f"{video} runs {_span(start, end)}")

    def _timed(self, frame: Frame) -> Frame:
        if self._timeline:
            time = self._timeline.time_at(frame.clock)
            # Smoothing and logging then follow true seconds, also in a time-lapse.
            elapsed = round(time - self._timeline.time_at(0), 6)
            return replace(frame, time=datetime.fromtimestamp(time, timezone.utc), clock=elapsed)
        if self._receiver and (true_time := self._receiver.time_at(frame.clock)):
            return replace(frame, time=true_time)
        taken = frame.path and self._clock.zone and time_taken(frame.path, self._clock.zone)
        return replace(frame, time=(taken or frame.time) + timedelta(seconds=self._clock.offset_s))

    def _position(self, frame: Frame) -> Position | None:
        if self._receiver:
            return self._receiver.position_at(frame.clock)
        if self._subtitles:
            return self._subtitles.position_at(frame.position_s or 0)
        if frame.path and (own := position_of(frame.path)):
            return own
        # The time of a photo's file may be that of a copy, so only an EXIF time is looked up.
        if not self._track or (frame.path and not time_taken(frame.path)):
            return None
        if frame.path and not self._clock.zone and not names_its_zone(frame.path):
            raise InputError(
                f"{frame.path} names no time zone, so it cannot be placed on the track. Give "
                "--time-zone with the zone of the camera's clock, such as +03:00."
            )
        return self._track.position_at(frame.time.timestamp())

    def _why_unplaced(self, frame: Frame) -> str:
        if frame.path and not time_taken(frame.path):
            cause = f"{frame.path} has neither GPS tags nor the time at which it was taken"
        else:
            cause = f"{self._gps} has no fix near {_moment(frame.time.timestamp())}"
            cause += f" (it runs {_span(*self._track.span)})" if self._track else ""
        return f"{cause}. Frames without a fix get no position."


def _moment(time: float) -> str:
    return f"{datetime.fromtimestamp(time, timezone.utc):%Y-%m-%d %H:%M:%S} UTC"


def _span(first: float, last: float) -> str:
    return f"from {_moment(first)} to {_moment(last)}"
