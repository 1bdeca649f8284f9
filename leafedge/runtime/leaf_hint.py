"""Notices a picture of many leaves that was given to a model of one leaf."""

from collections.abc import Iterable

from leafedge._support.errors import LeafedgeError
from leafedge.imaging.cutouts import leaf_side
from leafedge.imaging.decode import ImageSource, decode
from leafedge.runtime.loader import open_bundle
from leafedge.runtime.options import AnswerOptions
from leafedge.runtime.resolving import shipped_finder

_CLEAR = 0.15  # the score from which a leaf is counted
_MANY, _SMALL = 8, 0.2  # leaves, and the largest one's share of the picture's area


def leaves_hint(images: Iterable[ImageSource], color: str = "rgb") -> str | None:
    """It loads the finder, so call it once, and only for answers that are not `ok`."""
    try:
        finder = open_bundle(shipped_finder(), None, None, AnswerOptions(min_score=_CLEAR))
        for image in images:
            pixels = decode(image, finder._model.preprocessing.short_side, color).pixels
            boxes = finder.predict(pixels).boxes or ()
            largest = max((leaf_side(box.xyxy) ** 2 for box in boxes), default=0)
            if len(boxes) >= _MANY and largest < _SMALL * pixels.width * pixels.height:
                return (
                    f"a picture shows about {len(boxes)} leaves, and the model expects one that "
                    "fills it. To find and diagnose each leaf, add --leaves."
                )
    except LeafedgeError:  # a device's kit has no finder, and a hint is not worth an error
        pass
    return None
