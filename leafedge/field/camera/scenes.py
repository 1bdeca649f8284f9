"""Tells a camera that lingers on one plant from one that has moved on to the next."""

import numpy as np
from PIL import Image

_SIDE = 48
_WINDOW = np.outer(np.hanning(_SIDE), np.hanning(_SIDE))
_FREQUENCY = np.hypot(np.fft.fftfreq(_SIDE)[:, None], np.fft.rfftfreq(_SIDE))
# Coarse detail survives the turning and zooming of a hand-held camera, and fine detail does not.
_WEIGHTS = np.exp(-((_FREQUENCY / 0.25) ** 2))
_PERFECT_PEAK = np.fft.irfft2(_WEIGHTS)[0, 0]
_MIN_PEAK = 0.33
_MAX_SHIFT = 0.6  # of the frame's side, from where the scene began


class SceneTracker:
    """Follows the picture's movement by phase correlation, so that shaking adds up to nothing."""

    def __init__(self) -> None:
        self.scene = 0  # counts up
        self._first = self._last = np.zeros(_WEIGHTS.shape, complex)
        self._shift = np.zeros(2)

    def update(self, image: Image.Image) -> None:
        phases = _phases(image)
        shift = _shift_between(self._first, phases)
        if shift is None and (step := _shift_between(self._last, phases)) is not None:
            shift = self._shift + step
        if shift is None or np.hypot(*shift) > _MAX_SHIFT:
            self.scene, self._first, shift = self.scene + 1, phases, np.zeros(2)
        self._last, self._shift = phases, shift


def _phases(image: Image.Image) -> np.ndarray:
    small = image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=2)
    grey = np.asarray(small.convert("L"), float)
    spectrum = np.fft.rfft2((grey - grey.mean()) * _WINDOW)
    return spectrum / (np.abs(spectrum) + 1e-6)


def _shift_between(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """As fractions of the frame's sides, or None if the two pictures have nothing in common."""
    surface = np.fft.irfft2(after * before.conj() * _WEIGHTS) / _PERFECT_PEAK
    if surface.max() < _MIN_PEAK:
        return None
    return (np.array(divmod(surface.argmax(), _SIDE)) / _SIDE + 0.5) % 1 - 0.5
