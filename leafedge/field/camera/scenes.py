"""Tells a camera that lingers on one plant from one that has moved on to the next."""

import numpy as np

from leafedge.imaging.decode import Picture
from leafedge.imaging.motion import Thumbnail

_MIN_PEAK = 0.33  # well above chance, since two leaves in the middle of two pictures look alike
_MAX_SHIFT = 0.6  # of the frame's side, from where the scene began


class SceneTracker:
    """Adds up the picture's movement, so that shaking comes to nothing."""

    def __init__(self) -> None:
        self.scene = 0  # counts up
        self._views: tuple[Thumbnail, Thumbnail] | None = None  # the scene's first and last
        self._shift = np.zeros(2)

    def update(self, picture: Picture, is_same: bool = False) -> None:
        """`is_same` says that the scene goes on, however the picture has moved."""
        view = Thumbnail(picture)
        first, last = self._views or (view, view)
        shift = view.shift_since(first, _MIN_PEAK)
        if shift is None and (step := view.shift_since(last, _MIN_PEAK)) is not None:
            shift = self._shift + step
        if shift is None or np.hypot(*shift) > _MAX_SHIFT:
            self.scene, first, shift = self.scene + (not is_same), view, np.zeros(2)
        self._views, self._shift = (first, view), shift
