"""How a picture has moved since another: as a whole, and box by box."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from leafedge.imaging.decode import Picture

_LONG_SIDE = 320  # of the thumbnail, roughly
_SIDE = 48  # of the square whose spectrum is compared
_WINDOW = np.outer(np.hanning(_SIDE), np.hanning(_SIDE))
_FREQUENCY = np.hypot(np.fft.fftfreq(_SIDE)[:, None], np.fft.rfftfreq(_SIDE))
# Coarse detail survives the turning and zooming of a hand-held camera, and fine detail does not.
_WEIGHTS = np.exp(-((_FREQUENCY / 0.25) ** 2))
_WEIGHTS /= np.fft.irfft2(_WEIGHTS)[0, 0]  # so that a perfect match peaks at 1
_CELLS, _REACH = 10, 3  # along a patch's side, and how many of them it is looked for to each side


class Thumbnail:
    """A picture's green channel, at about 320 pixels."""

    def __init__(self, picture: Picture) -> None:
        pixels = picture.array
        step = max(1, round(max(pixels.shape) / _LONG_SIDE))
        self._green = np.ascontiguousarray(pixels[::step, ::step, 1])
        self._scale = step * picture.reduction

    def shift_since(self, before: "Thumbnail", min_peak: float) -> np.ndarray | None:
        """As fractions of the width and height, or None if the two have nothing in common.

        This is phase correlation. Its peak is 1 for equal pictures, and about 0.15 by chance.
        """
        surface = np.fft.irfft2(self._phases * before._phases.conj() * _WEIGHTS)
        y, x = divmod(int(surface.argmax()), _SIDE)
        if surface[y, x] < min_peak:
            return None
        return np.array([_summit(surface[y], x), _summit(surface[:, x], y)])

    def patches(self, boxes: np.ndarray) -> np.ndarray:
        """What each box shows, for `locate` to find in another picture."""
        cells, _ = self._cells(boxes, 0)
        cells -= cells.mean((1, 2), keepdims=True)
        return cells / (np.sqrt(np.square(cells).sum((1, 2), keepdims=True)) + 1e-3)

    def locate(self, patches: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each box moved to where its patch fits best nearby, and the correlation there."""
        cells, sizes = self._cells(boxes, _REACH)
        places = 2 * _REACH + 1
        windows = sliding_window_view(cells, (_CELLS, _CELLS), (1, 2))
        windows = windows.reshape(len(boxes), places**2, _CELLS**2)
        windows = windows - windows.mean(2, keepdims=True)
        fits = np.einsum("nwc,nc->nw", windows, patches.reshape(len(boxes), _CELLS**2))
        fits /= np.sqrt(np.einsum("nwc,nwc->nw", windows, windows)) + 1e-3
        down, across = np.divmod(fits.argmax(1), places)
        moves = (np.column_stack([across, down]) - _REACH) * sizes
        return boxes + np.tile(moves, 2), fits.max(1)

    @cached_property
    def _phases(self) -> np.ndarray:
        small = Image.fromarray(self._green).resize((_SIDE, _SIDE), Image.Resampling.BOX)
        grey = np.asarray(small, float)
        spectrum = np.fft.rfft2((grey - grey.mean()) * _WINDOW)
        return spectrum / (np.abs(spectrum) + 1e-6)

    @cached_property
    def _sums(self) -> np.ndarray:
        """Of all the pixels above and to the left of each corner."""
        sums = np.zeros(np.add(self._green.shape, 1), np.int32)
        sums[1:, 1:] = self._green.cumsum(1, np.int32).cumsum(0, np.int32)
        return sums

    def _cells(self, boxes: np.ndarray, margin: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each cell of a grid over each box, and each grid's cell size in pixels."""
        sizes = np.maximum((boxes[:, 2:] - boxes[:, :2]) / _CELLS, self._scale)
        lines = np.arange(_CELLS + 2 * margin + 1) - margin - _CELLS / 2
        edges = ((boxes[:, :2] + boxes[:, 2:]) / 2)[..., None] + sizes[..., None] * lines
        limits = np.array(self._green.shape[::-1])[:, None]
        xs, ys = (edges / self._scale + 0.5).astype(int).clip(0, limits).transpose(1, 0, 2)
        totals = np.diff(np.diff(self._sums[ys[:, :, None], xs[:, None]], axis=1), axis=2)
        areas = np.diff(ys)[:, :, None] * np.diff(xs)[:, None]
        # Cells beyond the picture get the mean of the rest, and so speak for no place.
        means = totals.sum((1, 2), keepdims=True) / areas.sum((1, 2), keepdims=True).clip(1)
        return np.where(areas, totals / areas.clip(1), means).astype(np.float32), sizes


def _summit(line: np.ndarray, at: int) -> float:
    """The top of the parabola through a peak, as a fraction of the side between -0.5 and 0.5."""
    before, peak, after = line[at - 1], line[at], line[(at + 1) % _SIDE]
    offset = (after - before) / (2 * (2 * peak - before - after) + 1e-9)
    return float(((at + offset) / _SIDE + 0.5) % 1 - 0.5)
