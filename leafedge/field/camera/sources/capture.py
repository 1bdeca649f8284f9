"""How frames are taken from any source. Those of videos and photos are never dropped."""

import contextlib
import itertools
import logging
import os
from collections.abc import Generator
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from types import ModuleType
from typing import Any

from leafedge._support.errors import ImageError, InputError
from leafedge._support.optional import require
from leafedge.field.camera.sources.addresses import Source
from leafedge.field.camera.sources.drivers import Size
from leafedge.field.camera.sources.frames import Fault, Frame, turned, turned_array
from leafedge.field.camera.sources.live import LiveCamera
from leafedge.imaging.decode import decode
from leafedge.imaging.exif import time_taken
from leafedge.runtime.batch import find_images

log = logging.getLogger(__name__)

_LONGEST_VIDEO_S = 7 * 24 * 3600


@dataclass(frozen=True)
class Capture:
    source: Source
    period_s: float = 0  # the minimum time from one frame to the next
    rotate: int = 0  # clockwise
    size: Size = (1280, 720)  # asked of a camera
    timeout_s: float = 5

    def frames(self) -> Generator[Frame | Fault, None, None]:
        """Close it after use, which releases the source."""
        if self.source.is_live:
            camera = LiveCamera(self.source, self.size, self.rotate, self.timeout_s)
            return camera.frames(self.period_s)
        if self.source.kind == "video":
            return _video_frames(Path(self.source.address), self.rotate, self.period_s)
        if self.period_s:
            raise InputError("--max-fps and --every are for cameras and videos, not for photos")
        return _photo_frames(Path(self.source.address), self.rotate)


def video_duration(path: Path) -> float:
    """In seconds, or 0 if the file does not say."""
    cv2, capture = _open_video(path)
    frames, rate = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
    capture.release()
    return frames / rate if 0 < frames < rate * _LONGEST_VIDEO_S else 0.0


def _open_video(path: Path) -> tuple[ModuleType, Any]:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # our own error message is enough
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    cv2 = require("cv2", "camera")
    capture = cv2.VideoCapture(str(path.absolute()))
    if not capture.isOpened():
        raise _not_a_video(path)
    return cv2, capture


def _not_a_video(path: Path) -> InputError:
    return InputError(f"{path} is not a video that OpenCV can read. Convert it to H.264 MP4.")


def _video_frames(path: Path, rotate: int, period_s: float) -> Generator[Frame, None, None]:
    """`period_s` is in the video's own time. A frame's time is when it was read."""
    cv2, capture = _open_video(path)
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # a phone stores portrait video on its side
    if cv2.__version__.startswith("4.6."):  # Debian 12's, which turns it the wrong way
        rotate = (rotate + 2 * round(capture.get(cv2.CAP_PROP_ORIENTATION_META))) % 360
    promised, rate = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
    due = 0.0
    try:
        for number in itertools.count():
            if not capture.grab():
                break
            # A raw H.264 file, as a Pi records, has no timestamps.
            position = max(0, capture.get(cv2.CAP_PROP_POS_MSEC)) / 1000 or number / max(rate, 1)
            if period_s and position + 1e-6 < due:
                continue
            due = max(due + period_s, position)
            if (pixels := capture.retrieve()[1]) is not None:
                image = turned_array(pixels, rotate)
                yield Frame(image, number, datetime.now(timezone.utc), position)
    finally:
        capture.release()
    if number == 0:
        raise _not_a_video(path)
    if number < 0.9 * promised:  # some containers only estimate it
        log.warning(f"{path} ends after {number} of its {promised:.0f} frames. It may be damaged.")


def _photo_frames(folder: Path, rotate: int) -> Generator[Frame, None, None]:
    for number, path in enumerate(find_images([folder])):
        modified = path.stat().st_mtime if path.exists() else path.lstat().st_mtime
        taken = time_taken(path) or datetime.fromtimestamp(modified, timezone.utc)
        content = None
        with contextlib.suppress(ImageError):  # reported later, when the model reads it
            content = turned(decode(path).pixels, rotate) if rotate else None
        yield Frame(content or path, number, taken, 0, path=path)
