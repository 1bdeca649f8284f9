"""A picture to the model's input."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from leafedge.imaging.decode import ImageSource, Picture, decode

_FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


@dataclass(frozen=True)
class Preprocessing:
    """Scale the short side to `short_side`, then cut `width` x `height` from the centre.

    The fields that allow one value only are stored so that a port need not guess them.
    """

    width: int
    height: int
    short_side: int
    filter: Literal["bilinear", "bicubic"] = "bicubic"
    mode: Literal["center_crop"] = "center_crop"
    antialias: bool = True
    rounding: Literal["floor_size_half_even_offset"] = "floor_size_half_even_offset"

    def window(self, size: tuple[int, int]) -> tuple[float, float, float, float]:
        """The part of an image that the model sees, as fractions of its width and height."""
        width, height = (self.short_side * side // min(size) for side in size)
        left, top = round((width - self.width) / 2), round((height - self.height) / 2)
        return left / width, top / height, (left + self.width) / width, (top + self.height) / height

    def apply(self, picture: Picture) -> np.ndarray:
        """uint8 RGB of shape (height, width, 3). Only the pixels in the window are resampled."""
        left, top, right, bottom = self.window(picture.size)
        x, y, width, height = picture.frame
        box = (x + left * width, y + top * height, x + right * width, y + bottom * height)
        return np.asarray(
            picture.pixels.resize((self.width, self.height), _FILTERS[self.filter], box)
        )

    def load(self, source: ImageSource) -> np.ndarray:
        return self.apply(decode(source, self.short_side))
