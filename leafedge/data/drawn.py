"""Drawn leaves, for the demo, the tests and the self-test. They stand for no real disease."""

import math
import random
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from leafedge.formats.folders import staged_folder
from leafedge.imaging.boxes import Box, clipped

MARKER = "DRAWN_LEAVES.txt"
STYLES = ("lab", "field")
# Each crop's width over its length, number of lobes, and green.
_CROPS = {"tomato": (0.5, 9, (60, 125, 55)), "bean": (0.8, 0, (95, 160, 60))}
# Each disease's spot count, spot radius over leaf length, and colour.
_SPOTS = {
    "tomato/healthy": (0, 0.0, (0, 0, 0)),
    "tomato/early_blight": (7, 0.07, (70, 45, 25)),
    "tomato/leaf_mold": (5, 0.1, (215, 205, 95)),
    "bean/healthy": (0, 0.0, (0, 0, 0)),
    "bean/rust": (45, 0.022, (185, 85, 20)),
    "bean/angular_leaf_spot": (12, 0.055, (125, 115, 105)),
}
LABELS = tuple(_SPOTS)


def draw_leaf(label: str, style: str, seed: int, size: tuple[int, int] = (256, 224)) -> Image.Image:
    rng = random.Random(f"{label} {style} {seed}")
    if style == "canopy":  # as the finder cuts it out
        image, (box,) = draw_canopy([label], rng.getrandbits(32), (230, 180), rows=1)
        corners = np.add(box.xyxy, [sign * rng.uniform(0, 20) for sign in (-1, -1, 1, 1)])
        return image.resize(size, box=clipped(tuple(corners), image.size))
    image = _background(style, size, rng)
    length = round(min(size) * rng.uniform(0.75, 0.98))
    leaf = _leaf(label, length, rng).rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC)
    corner = tuple(round((side - length) * rng.uniform(0.2, 0.8)) for side in size)
    image.paste(leaf, (corner[0], corner[1]), leaf)
    light = rng.uniform(0.9, 1.1) if style == "lab" else rng.uniform(0.65, 1.25)
    grain = np.random.default_rng(rng.getrandbits(32)).normal(0, 4, (size[1], size[0], 1))
    return Image.fromarray((np.asarray(image) * light + grain).clip(0, 255).astype(np.uint8))


def draw_canopy(
    labels: Sequence[str], seed: int, size: tuple[int, int] = (1280, 720), rows: int = 4
) -> tuple[Image.Image, list[Box]]:
    """Rows of leaves before dim foliage, and their boxes. Each draws its label from `labels`."""
    rng, (width, height) = random.Random(seed), size
    image, step = Image.new("RGB", size, (52, 42, 30)), height / rows

    def hang(label: str, length: float, x: float, y: float) -> Box:
        leaf = _leaf(label, round(2 * length), rng)  # at twice the size, for smooth edges
        leaf = leaf.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True).reduce(2)
        leaf = leaf.crop(leaf.getchannel("A").getbbox())
        left, top = round(x - leaf.width / 2), round(y - leaf.height / 2)
        image.paste((12, 20, 10), (left + 3, top + 5), leaf)  # its shadow
        image.paste(leaf, (left, top), leaf)
        return Box(label, (left, top, left + leaf.width, top + leaf.height))

    columns, healthy = round(width / step), f"{labels[0].partition('/')[0]}/healthy"
    for _ in range(5 * rows * columns):
        hang(healthy, 0.6 * step, rng.uniform(0, width), rng.uniform(0, height))
    image = image.filter(ImageFilter.GaussianBlur(step / 25)).point(lambda level: level * 0.5)
    boxes = []
    for row, column in np.ndindex(rows, columns):
        x = (column + rng.uniform(0.4, 0.6)) * width / columns
        y = (row + rng.uniform(0.4, 0.6)) * step
        boxes.append(hang(rng.choice(labels), step * rng.uniform(0.75, 1.1), x, y))
    return image, boxes


def write_drawn_dataset(folder: Path, style: str, per_class: int) -> Path:
    with staged_folder(folder, "drawn dataset") as staging:
        (staging / MARKER).write_text("leafedge drew these leaves. They are not photos.\n")
        for label in LABELS:
            (staging / label).mkdir(parents=True)
            for seed in range(per_class):
                name = "".join(random.Random(f"{label}{seed}").choices("bcdfghjklm", k=10))
                draw_leaf(label, style, seed).save(staging / label / f"{name}.jpg", quality=90)
    return folder


@cache
def check_pictures() -> list[Image.Image]:
    """Non-square inputs to compare models on. The first is the golden one."""
    labels = sorted(LABELS, key=lambda label: label != "bean/rust")
    return [draw_leaf(label, style, -1, (200, 150)) for label in labels for style in STYLES[::-1]]


def _background(style: str, size: tuple[int, int], rng: random.Random) -> Image.Image:
    if style == "lab":
        grey = rng.randint(150, 190)
        return Image.new("RGB", size, (grey, grey - 6, grey + 6))
    image = Image.new("RGB", size, (rng.randint(80, 120), rng.randint(60, 80), 45))
    pen = ImageDraw.Draw(image)
    for _ in range(40):
        centre = (rng.uniform(0, size[0]), rng.uniform(0, size[1]))
        shade = rng.randint(35, 120)
        colour = rng.choice([(shade // 2, shade, shade // 3), (shade, shade * 3 // 4, shade // 2)])
        _disc(pen, centre, rng.uniform(0.03, 0.15) * size[0], colour)
    return image.filter(ImageFilter.GaussianBlur(2))


def _leaf(label: str, length: int, rng: random.Random) -> Image.Image:
    slimness, lobes, green = _CROPS[label.partition("/")[0]]
    slimness, tint = slimness * rng.uniform(0.85, 1.2), rng.randint(-15, 15)
    leaf = Image.new("RGB", (length, length), tuple(channel + tint for channel in green))
    pen, middle = ImageDraw.Draw(leaf), length / 2
    vein = tuple(channel + 45 for channel in green)
    pen.line([(middle, 0), (middle, length)], vein, 2)
    for y in range(length // 4, length, length // 7):
        pen.line([(0, y - middle / 2), (middle, y), (length, y - middle / 2)], vein)
    count, radius, colour = _SPOTS[label]
    for _ in range(round(count * rng.uniform(0.6, 1.4))):
        x = middle + rng.uniform(-0.4, 0.4) * slimness * length
        _disc(
            pen,
            (x, rng.uniform(0.15, 0.85) * length),
            radius * length * rng.uniform(0.6, 1.3),
            colour,
        )

    along = np.linspace(0, 1, 80)
    half = (
        slimness
        * middle
        * np.sin(math.pi * along ** rng.uniform(0.9, 1.7))
        * (1 - 0.15 * np.sin(lobes * math.pi * along) ** 2)
    )
    right = list(zip(middle + half, along * length, strict=True))
    outline = Image.new("L", leaf.size)
    ImageDraw.Draw(outline).polygon(right + [(length - x, y) for x, y in reversed(right)], 255)
    leaf.putalpha(outline)
    return leaf


def _disc(
    pen: ImageDraw.ImageDraw, centre: tuple[float, float], radius: float, colour: tuple[int, ...]
) -> None:
    x, y = centre
    pen.ellipse((x - radius, y - radius, x + radius, y + radius), colour)
