"""Bilinear resizing without antialiasing, which Pillow's `resize` lacks."""

import numpy as np


def plain_bilinear(
    pixels: np.ndarray, frame: tuple[float, float, float, float], width: int, height: int
) -> np.ndarray:
    """Resize `frame` (left, top, width, height) as OpenCV's INTER_LINEAR does, within a level."""
    above, below, down = _neighbours(frame[1], frame[3], height, pixels.shape[0])
    before, after, across = _neighbours(frame[0], frame[2], width, pixels.shape[1])
    rows = pixels.reshape(len(pixels), -1)
    rows = _blend(rows[above], rows[below], down[:, None])
    before, after = ((3 * each[:, None] + np.arange(3)).ravel() for each in (before, after))
    resized = _blend(rows.take(before, 1), rows.take(after, 1), across.repeat(3))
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
    total = first * (256 - share)
    total += second * share
    total += 128
    total >>= 8
    return total.astype(np.uint8)
