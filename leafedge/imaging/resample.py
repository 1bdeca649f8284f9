"""Bilinear resizing without antialiasing, which Pillow's `resize` lacks."""

import numpy as np

_STRIP_BYTES = 2**17  # worked on at a time, so that it stays in the CPU's cache


def plain_bilinear(
    pixels: np.ndarray,
    frame: tuple[float, float, float, float],
    width: int,
    height: int,
    layout: str = "RGB",
) -> np.ndarray:
    """Resize `frame` (left, top, width, height) as OpenCV's INTER_LINEAR does, within a level.

    `layout` names the channels of `pixels`. The result is RGB.
    """
    above, below, down = _neighbours(frame[1], frame[3], height, pixels.shape[0])
    before, after, across = _neighbours(frame[0], frame[2], width, pixels.shape[1])
    colours = [layout.index(colour) for colour in "RGB"]
    before, after = ((len(layout) * each[:, None] + colours).ravel() for each in (before, after))
    across = across.repeat(3)
    rows, resized = pixels.reshape(len(pixels), -1), np.empty((height, width * 3), np.uint8)
    step = max(1, _STRIP_BYTES // rows.shape[1])
    for top in range(0, height, step):
        strip = slice(top, top + step)
        part = _blend(rows[above[strip]], rows[below[strip]], down[strip, None])
        resized[strip] = _blend(part.take(before, 1), part.take(after, 1), across)
    return resized.reshape(height, width, 3)


def _neighbours(
    start: float, length: float, count: int, available: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each new pixel, the two old ones around its centre, and the second's share in 256ths."""
    centres = (start + (np.arange(count) + 0.5) * length / count - 0.5).clip(0, available - 1)
    first = centres.astype(np.intp)
    share = np.rint((centres - first) * 256).astype(np.uint16)
    return first, np.minimum(first + 1, available - 1), share


def _blend(first: np.ndarray, second: np.ndarray, share: np.ndarray) -> np.ndarray:
    if not share.any():
        return first
    if (share == 128).all():  # halving, as from 720p to 640 pixels: the mean, without widening
        return (first | second) - ((first ^ second) >> 1)
    total = first * (256 - share)
    total += second * share
    total += 128
    total >>= 8
    return total.astype(np.uint8)
