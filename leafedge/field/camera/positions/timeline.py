"""When each moment of a video was filmed. Cameras differ in what their headers' times mean."""

import contextlib
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from leafedge._support.errors import InputError
from leafedge.field.camera.positions import gopro
from leafedge.field.camera.sources.video import open_video

_YEARS = range(2000, 2200)  # anything else is from a clock that was never set
_START = "--start-time, such as 2026-05-04T09:30:00+03:00"
_LOCAL_CLOCKS = ("DJI", "Ambarella")  # in a stream's name. Most action cameras have that chip.
_FIRST_GOPRO_IN_UTC = 23  # the HERO12's firmware is H23
_SMALLEST_ZONE_S = 900
_MAX_CHAPTER_GAP_S = 60


@dataclass(frozen=True)
class Clock:
    """What the user says of a camera's clock."""

    start: datetime | None = None  # of a video, on that clock
    offset_s: float = 0  # added to it
    zone: tzinfo | None = None  # of times that name none
    speed: float | None = None  # true seconds for each second of a video


@dataclass(frozen=True)
class Timeline:
    """Some positions in a video with their times, as POSIX timestamps."""

    positions_s: np.ndarray
    times: np.ndarray
    speed: float  # before and after those
    duration_s: float  # as played, or 0 if the file does not say
    is_from_gps: bool = False
    doubts: tuple[str, ...] = ()  # why the times may be wrong, and which option settles it

    def time_at(self, position_s: float) -> float:
        beyond = position_s - min(max(position_s, self.positions_s[0]), self.positions_s[-1])
        return float(np.interp(position_s, self.positions_s, self.times) + beyond * self.speed)

    @property
    def span(self) -> tuple[float, float]:
        return self.time_at(0), self.time_at(self.duration_s)


def parse_zone(text: str) -> tzinfo:
    offset = re.fullmatch(r"(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", text, re.IGNORECASE)
    if offset:
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(shift if offset[1] == "+" else -shift)
    try:
        return timezone.utc if text.upper() in ("UTC", "Z") else ZoneInfo(text)
    except (KeyError, ValueError, OSError) as error:
        raise InputError(
            f"--time-zone takes a zone such as +03:00, UTC or Africa/Nairobi, not {text}"
        ) from error


def read_timeline(path: Path, clock: Clock) -> Timeline:
    with open_video(path) as container:
        duration_s, tags = _duration_s(container), _tags(container)
        if fixes := gopro.read_fixes(container):
            timeline = _by_gps(fixes, duration_s)
            if not clock.start:
                return timeline
            shift = clock.start.timestamp() + clock.offset_s - timeline.time_at(0)
            return replace(timeline, times=timeline.times + shift, is_from_gps=False)
        speed, doubts = clock.speed or _speed(container, tags), []
        if not speed:
            doubts.append(
                f"{path} is a time-lapse or slow motion, and does not say how fast. Give --speed, "
                "such as 15 for 15 times real time, or 0.5 for half."
            )
        speed = speed or 1
        if clock.start:
            start, doubt = clock.start.timestamp() + clock.offset_s, None
        else:
            start, doubt = _start(path, container, clock, duration_s * speed)
    doubts += [doubt] if doubt else []
    return Timeline(np.zeros(1), np.array([start]), speed, duration_s, doubts=tuple(doubts))


def _by_gps(fixes: list[gopro.Fix], duration_s: float) -> Timeline:
    """A TimeWarp video changes its speed as it goes, so every fix counts."""
    positions_s, first = np.unique([fix.position_s for fix in fixes], return_index=True)
    times = np.maximum.accumulate(np.array([fix.time for fix in fixes])[first])
    speed = float(np.median(np.diff(times) / np.diff(positions_s))) if len(times) > 1 else 1
    return Timeline(positions_s, times, 1 if abs(speed - 1) < 0.1 else speed, duration_s, True)


def _speed(container: Any, tags: dict[str, str]) -> float | None:
    """None if the video is not in real time, or may not be, and its speed is unknown."""
    if tags.get("com.apple.photos.captureMode") == "Time-lapse":
        return None
    try:
        filmed = float(tags["com.android.capture.fps"])
        speed = float(container.streams.video[0].average_rate) / filmed
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return 1
    if (filmed >= 90 and speed < 0.55) or (filmed < 24 and speed > 1.1):
        return speed
    # An ordinary video also falls short of the rate that it names, in poor light. It has sound.
    return None if filmed > 30 and speed < 0.55 and not container.streams.audio else 1


def _start(path: Path, container: Any, clock: Clock, length_s: float) -> tuple[float, str | None]:
    """The best guess, and any doubt about it."""
    tags = _tags(container)
    # Sharing a video from an iPhone rewrites its header, and keeps this key.
    if filmed := _time(tags.get("com.apple.quicktime.creationdate")):
        return filmed.timestamp() + clock.offset_s, None
    if not (header := _time(tags.get("creation_time"))):
        guess = path.stat().st_mtime - length_s + clock.offset_s
        return guess, f"{path} does not say when it was recorded. Give {_START}."
    start, doubt = header.timestamp() + clock.offset_s, None
    if any(key.startswith(("com.android.", "com.samsung.android.")) for key in tags):
        return start - length_s, None  # Android writes the header as the recording stops
    is_gopro = gopro.is_gopro(path, container)
    if _is_local(container, is_gopro):
        if clock.zone:
            start = header.replace(tzinfo=clock.zone).timestamp() + clock.offset_s
        elif abs(clock.offset_s) < _SMALLEST_ZONE_S:  # a larger offset is meant to mend this
            doubt = (
                f"{path} has no GPS time, and its header says {header:%Y-%m-%d %H:%M:%S}, which "
                f"{'a GoPro' if is_gopro else 'this camera'} may write in local time. Give "
                f"--time-zone with the zone of that time, such as +03:00 or UTC, or {_START}."
            )
    if is_gopro and not gopro.has_camera_name(path):
        doubt = (
            f"{path} may be a later chapter of a GoPro's recording, whose header has the time of "
            f"the first. Give it its name from the camera, or give {_START}."
        )
    if before := gopro.previous_chapter(path):
        return _end_of(before, header, clock) or (
            start,
            f"{path} is a later chapter of a GoPro's recording, and its header may have the time "
            f"of the first. Put {before.name} beside it, or give {_START}.",
        )
    return start, doubt


def _end_of(chapter: Path, next_header: datetime, clock: Clock) -> tuple[float, str | None] | None:
    """None if it is missing or from another recording, since file numbers start again."""
    if not chapter.is_file():
        return None
    with open_video(chapter) as container:
        header = _time(_tags(container).get("creation_time"))
    timeline = read_timeline(chapter, clock)
    start, end = timeline.span
    longest = timedelta(seconds=end - start + _MAX_CHAPTER_GAP_S)
    if not header or not header <= next_header <= header + longest:
        return None
    # Its own --start-time would not reach this chapter, so that advice is left out.
    return end, timeline.doubts[0].replace(f", or {_START}", "") if timeline.doubts else None


def _is_local(container: Any, is_gopro: bool) -> bool:
    """Whether the header may hold local time, although MP4 prescribes UTC."""
    if is_gopro:
        firmware = re.match(r"H(\d\d)\.", container.metadata.get("firmware", ""))
        return not firmware or int(firmware[1]) < _FIRST_GOPRO_IN_UTC
    names = " ".join(stream.metadata.get("handler_name", "") for stream in container.streams)
    return any(maker in names for maker in _LOCAL_CLOCKS)


def _tags(container: Any) -> dict[str, str]:
    return container.streams.video[0].metadata | container.metadata


def _duration_s(container: Any) -> float:
    stream = container.streams.video[0]
    if stream.duration:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / 10**6


def _time(text: str | None) -> datetime | None:
    # FFmpeg joins the values of a key that a file has twice with a semicolon.
    whole_seconds = re.sub(r"\.\d+|;.*", "", text or "")
    with contextlib.suppress(ValueError):
        time = datetime.strptime(whole_seconds, "%Y-%m-%dT%H:%M:%S%z")
        return time.astimezone(timezone.utc) if time.year in _YEARS else None
    return None
