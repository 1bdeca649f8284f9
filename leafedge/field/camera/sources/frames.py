"""What every source yields."""

from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from leafedge.imaging.decode import decode


@dataclass(frozen=True)
class Frame:
    # A camera's BGR array is not copied. A photo stays a file, and is decoded as `predict` does.
    content: np.ndarray | Image.Image | Path
    number: int  # from 0. Those that are missing were dropped or skipped.
    time: datetime  # of capture
    clock: float  # seconds: time.monotonic() at capture if live, else since a video began
    is_live: bool = False
    path: Path | None = None  # of a photo
    position: tuple[float, float] | None = None  # longitude and latitude
    position_s: float | None = (
        None  # in a video as played, which a time-lapse makes less than `clock`
    )

    @cached_property
    def image(self) -> Image.Image:
        """Upright RGB."""
        return decode(self.content, color="bgr").pixels


@dataclass(frozen=True)
class Fault:
    """A live source is down, or the photo at `path` cannot be read."""

    reason: str
    time: datetime
    path: Path | None = None

    def to_dict(self) -> dict[str, Any]:
        image = {"image": str(self.path)} if self.path else {}
        return {"time": utc(self.time), **image, "status": "error", "error": self.reason}


def turned(image: Image.Image, clockwise: int) -> Image.Image:
    return image.rotate(-clockwise, expand=True) if clockwise else image


def turned_array(pixels: np.ndarray, clockwise: int) -> np.ndarray:
    """The channels keep their order. Pillow turns pixels much faster than numpy does."""
    return np.asarray(turned(decode(pixels).pixels, clockwise)) if clockwise else pixels


def utc(moment: datetime) -> str:
    return moment.astimezone(timezone.utc).isoformat(timespec="milliseconds")
