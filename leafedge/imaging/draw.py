"""Boxes and captions drawn on a picture."""

import zlib
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from leafedge.imaging.boxes import Xyxy

# Okabe and Ito's colours that stand out on foliage and take black text.
_COLOURS = ("#e69f00", "#56b4e9", "#f0e442", "#cc79a7", "#ffffff", "#ff7f3f")


def draw_boxes(
    image: Image.Image, boxes: Sequence[tuple[Xyxy, str, str]], heading: str = ""
) -> Image.Image:
    """A copy with each (box, label, caption) on it, the first on top. A label keeps its colour."""
    drawn = image.copy()
    pen, unit = ImageDraw.Draw(drawn), max(1, round(max(image.size) / 400))
    font = ImageFont.load_default(max(10, 9 * unit))

    def caption(x: float, y: float, text: str, colour: str) -> None:
        width, height = pen.textbbox((2 * unit, unit), text, font)[2:]
        x, y = max(0, min(x, image.width - width)), max(0, y - height)
        pen.rectangle((x, y, x + width, y + height), colour)
        pen.text((x + unit, y), text, "black", font)

    for box, label, text in reversed(boxes):
        colour = _COLOURS[zlib.crc32(label.encode()) % len(_COLOURS)]
        pen.rectangle(box, outline=colour, width=unit + 1)
        caption(box[0], box[1], text, colour)
    if heading:
        caption(0, 0, heading, "white")
    return drawn
