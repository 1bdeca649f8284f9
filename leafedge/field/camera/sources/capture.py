"""How frames are taken from any source. Those of videos and photos are never dropped."""

import contextlib
from collections.abc import Generator
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from leafedge._support.errors import ImageError, InputError
from leafedge.field.camera.sources.addresses import Source
from leafedge.field.camera.sources.drivers import Size
from leafedge.field.camera.sources.frames import Fault, Frame, turned
from leafedge.field.camera.sources.live import LiveCamera
from leafedge.field.camera.sources.video import video_frames
from leafedge.imaging.decode import decode
from leafedge.imaging.exif import time_taken
from leafedge.runtime.batch import find_images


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
            return video_frames(Path(self.source.address), self.rotate, self.period_s)
        if self.period_s:
            raise InputError("--max-fps and --every are for cameras and videos, not for photos")
        return _photo_frames(Path(self.source.address), self.rotate)


def _photo_frames(folder: Path, rotate: int) -> Generator[Frame, None, None]:
    for number, path in enumerate(find_images([folder])):
        modified = path.stat().st_mtime if path.exists() else path.lstat().st_mtime
        taken = time_taken(path) or datetime.fromtimestamp(modified, timezone.utc)
        content = None
        with contextlib.suppress(ImageError):  # reported later, when the model reads it
            content = turned(decode(path).pixels, rotate) if rotate else None
        yield Frame(content or path, number, taken, 0, path=path)
