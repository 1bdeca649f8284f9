"""Other looks at a training photo, for heads that are fitted on cached features."""

import random
from collections.abc import Callable

from PIL import Image

from leafedge.formats.manifest import Photo
from leafedge.imaging.decode import Picture

View = Callable[[Picture, Photo, random.Random], Image.Image]


def zoomed(picture: Picture, photo: Photo, rng: random.Random) -> Image.Image:
    """A part of the photo, mirrored and perhaps turned."""
    width, height = picture.pixels.size
    side = rng.uniform(0.55, 0.8)
    left, top = rng.uniform(0, 1 - side) * width, rng.uniform(0, 1 - side) * height
    part = picture.pixels.crop((left, top, left + side * width, top + side * height))
    return part.transpose(rng.choice(list(Image.Transpose)))


VIEWS: dict[str, View] = {"zoomed": zoomed}
