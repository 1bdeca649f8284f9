"""Boxes and captions drawn on a picture."""

import base64
import io
import textwrap
import zlib
from collections.abc import Sequence
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from leafedge.imaging.boxes import Xyxy

# Okabe and Ito's colours that stand out on foliage and take black text.
_COLOURS = ("#e69f00", "#56b4e9", "#f0e442", "#cc79a7", "#ffffff", "#ff7f3f")
_LEAF_COLOURS = {"healthy": "#56b4e9", "diseased": "#ff7f3f", "unsure": "#ffffff"}
PREVIEW_QUALITY = 70

Mark = tuple[Xyxy, str, str]  # a box, the label that gives it its colour, and its caption


def draw_boxes(
    image: Image.Image,
    boxes: Sequence[Mark],
    heading: str = "",
    legend: Sequence[tuple[str, str]] = (),
) -> Image.Image:
    """A copy with the boxes on it, the first on top. `legend` has (label, text) pairs."""
    drawn = image.copy()
    pen, unit = ImageDraw.Draw(drawn), max(1, round(max(image.size) / 400))
    font = ImageFont.load_default(max(10, 9 * unit))
    taken: list[Xyxy] = []

    def caption(box: Xyxy, text: str, colour: str) -> None:
        width, height = pen.textbbox((2 * unit, unit), text, font)[2:]
        x, y = max(0, min(box[0], image.width - width)), max(0, box[1] - height)
        # Half a caption beside another's figure would read as a wrong answer.
        for left, top, right, bottom in sorted(taken, key=lambda place: place[1]):
            if left < x + width and x < right and top < y + height and y < bottom:
                y = bottom + 1
        if y > box[3]:  # in a crowd, where it would stand by another box
            return
        taken.append((x, y, x + width, y + height))
        pen.rectangle(taken[-1], colour)
        pen.text((x + unit, y), text, "black", font)

    for box, label, _ in reversed(boxes):
        width = unit if label == "unsure" else unit + 1
        pen.rectangle(box, outline=_colour_of(label), width=width)
    per_line = max(1, int(image.width / pen.textlength("n", font)))
    for label, text in [*(("unsure", line) for line in textwrap.wrap(heading, per_line)), *legend]:
        caption((0, 0, 0, image.height), text, _colour_of(label))
    for box, label, text in boxes:
        if text:
            caption(box, text, _colour_of(label))
    return drawn


def _colour_of(label: str) -> str:
    return _LEAF_COLOURS.get(label) or _COLOURS[zlib.crc32(label.encode()) % len(_COLOURS)]


def encode(image: Image.Image, format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def jpeg_url(jpeg: bytes) -> str:
    """For a page that needs no other file."""
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
