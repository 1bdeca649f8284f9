"""Leaves cut from a picture, in the shape of a classifier's input."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from leafedge.imaging.boxes import Xyxy, clipped, whole_pixels
from leafedge.imaging.decode import Picture
from leafedge.imaging.resample import stretch


class CutOut(NamedTuple):
    xyxy: Xyxy
    side: float  # of the leaf, in the picture's pixels
    pixels: np.ndarray  # uint8 RGB


def leaf_side(box: Xyxy) -> float:
    """The side of a square of the box's area."""
    return math.sqrt((box[2] - box[0]) * (box[3] - box[1]))


def stretched_leaf(
    picture: Picture, box: Xyxy, margin: float, size: tuple[int, int], filter: str
) -> np.ndarray:
    """The box and its margin at `size`. A crop to that shape would lose a long leaf's ends."""
    left, top, right, bottom = box
    x, y = margin * (right - left), margin * (bottom - top)
    widened = left - x, top - y, right + x, bottom + y
    return stretch(part_of(picture, widened, size), size, filter)


def part_of(picture: Picture, box: Xyxy, about: tuple[int, int] | None = None) -> Picture:
    """The decoded pixels that a box on the original touches, perhaps averaged to `about` a size."""
    (x, y, _, _), reduction = picture.frame, picture.reduction
    left, top, right, bottom = (each / reduction for each in clipped(box, picture.size))
    left, top, right, bottom = whole_pixels((x + left, y + top, x + right, y + bottom))
    size = right - left, bottom - top
    if isinstance(picture.data, np.ndarray):
        return Picture(picture.data[top:bottom, left:right].copy(), size, layout=picture.layout)
    # Getting pixels out of Pillow takes longer than averaging them there.
    across, down = (max(1, round(a / b)) for a, b in zip(size, about or size, strict=True))
    part = picture.data.reduce((across, down), (left, top, right, bottom))
    return Picture(part, part.size, layout=picture.layout)


def sampled(picture: Picture, size: tuple[int, int]) -> Picture:
    """A much larger photo at `size`, from four of its pixels for each, as in a bilinear resize."""
    if isinstance(picture.data, np.ndarray) or picture.data.width < 2 * size[0]:
        return picture
    doubled = picture.data.resize((2 * size[0], 2 * size[1]), Image.Resampling.NEAREST)
    return Picture(doubled.reduce(2).convert("RGB"), size)  # numpy is slow to drop a fourth channel
