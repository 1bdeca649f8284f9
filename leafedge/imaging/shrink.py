"""Pillow's antialiased resize for large pictures, as small matrix products: twice as fast.

It reads a camera's array where it lies, and is within a level of Pillow on most pixels.
"""

import functools
import math

import numpy as np

from leafedge.imaging.boxes import Xyxy
from leafedge.imaging.decode import Picture

_BAND = 4  # new rows or columns a product: more would multiply mostly zeros
# OpenBLAS spreads larger products over threads, which then spin while the model needs the cores.
_MOST_MULTIPLICATIONS = 2**18
_LEAST_SURPLUS = 1.5  # rows kept for each new one when merging; with fewer, fine detail aliases
_MOST_MERGED = 256  # whose sum fits 16 bits
_RADIUS = {"bilinear": 1, "bicubic": 2}


def shrink(picture: Picture, box: Xyxy, size: tuple[int, int], filter: str) -> np.ndarray:
    """The part of the picture's pixels inside `box`, as RGB of `size`."""
    pixels, (width, height), (left, top, right, bottom) = picture.array, size, box
    lefts, across = _bands(left, right, width, pixels.shape[1], filter, picture.reduction)
    rows = pixels[:, lefts[0] : lefts[-1] + across.shape[2]].reshape(len(pixels), -1)

    merged = min(max(1, int((bottom - top) / height / _LEAST_SURPLUS)), _MOST_MERGED)
    rows = _sums_of(rows, merged)
    averaged = merged * picture.reduction
    tops, down = _bands(top / merged, bottom / merged, height, len(rows), filter, averaged)
    rows = _weigh(rows, tops, down / merged)[:height]

    # Channels lie between the columns, so each weight becomes a block that also picks R, G and B.
    channels = len(picture.layout)
    blocks = np.zeros((len(lefts), _BAND, 3, across.shape[2], channels), np.float32)
    for index, colour in enumerate("RGB"):
        blocks[:, :, index, :, picture.layout.index(colour)] = across
    starts = [(each - lefts[0]) * channels for each in lefts]
    columns = _weigh(rows.T, starts, blocks.reshape(len(lefts), _BAND * 3, -1))[: width * 3]
    columns += 0.5
    levels = columns.clip(0, 255, out=columns).astype(np.uint8)
    return np.ascontiguousarray(levels.T).reshape(height, width, 3)


def _sums_of(rows: np.ndarray, count: int) -> np.ndarray:
    """Each `count` rows added up. The last row stands in for any that are missing."""
    if count == 1:
        return rows
    sums = rows[::count].astype(np.uint16)
    for offset in range(1, count):
        more = rows[offset::count]
        sums[: len(more)] += more
        sums[len(more) :] += rows[-1]
    return sums


def _weigh(rows: np.ndarray, starts: list[int], weights: np.ndarray) -> np.ndarray:
    """Each band's weights times the rows from that band's start."""
    bands, new, old = weights.shape
    result = np.empty((bands, new, rows.shape[1]), np.float32)
    step = max(1, _MOST_MULTIPLICATIONS // (new * old))
    for first in range(0, rows.shape[1], step):
        part = slice(first, first + step)
        for start, band, out in zip(starts, weights, result[..., part], strict=True):
            np.matmul(band, rows[start : start + old, part].astype(np.float32, copy=False), out=out)
    return result.reshape(bands * new, -1)


@functools.lru_cache(maxsize=16)
def _bands(
    start: float, end: float, count: int, available: int, filter: str, averaged: int
) -> tuple[list[int], np.ndarray]:
    """Each band's first old pixel, and its weights: a row for each new pixel.

    Where each old pixel is the mean of `averaged` original ones, they also undo that blur.
    """
    step = (end - start) / count
    scale, sharpening = max(step, 1), (1 - averaged**-2) / 18
    reach = _RADIUS[filter] * scale + (averaged > 1)
    span = min(math.ceil((_BAND - 1) * step + 2 * reach) + 1, available)
    new = np.arange(math.ceil(count / _BAND) * _BAND).clip(max=count - 1).reshape(-1, _BAND)
    centres = start + (new + 0.5) * step
    firsts = (centres[:, 0] - reach + 0.5).astype(int).clip(0, available - span)
    old = firsts[:, None] + np.arange(-1, span + 1) + 0.5
    curve = _kernel(np.abs(old[:, None] - centres[..., None]) / scale, filter)
    weights = curve[..., 1:-1] - sharpening * np.diff(curve, 2)
    return firsts.tolist(), (weights / weights.sum(2, keepdims=True)).astype(np.float32)


def _kernel(distance: np.ndarray, filter: str) -> np.ndarray:
    x = distance.clip(max=_RADIUS[filter])
    if filter == "bilinear":
        return 1 - x
    return np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((-0.5 * x + 2.5) * x - 4) * x + 2)
