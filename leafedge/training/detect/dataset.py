"""A copy of the training and validation photos in the YOLO layout, which each family reads."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from leafedge._support.machine import usable_cores
from leafedge._support.progress import track
from leafedge.formats.manifest import Manifest, Photo
from leafedge.imaging.boxes import Box, Xyxy, clipped, tile_windows
from leafedge.training.classify.features import open_photo

DATA_FILE = "data.yaml"
_MIN_VISIBLE = 0.25  # of a box, for a tile to keep it
_EMPTY_TILES = 0.1  # the share that is kept, as examples of background


def write_dataset(
    manifest: Manifest, labels: Sequence[str], folder: Path, size: int, tile: int | None
) -> None:
    """Upright, and reduced as at inference, so that no library decodes a user's file."""
    for split, name in (("train", "train"), ("val", "valid")):
        photos = manifest.in_split(split)  # type: ignore[arg-type]
        for part in ("images", "labels"):
            (folder / name / part).mkdir(parents=True, exist_ok=True)

        def write(photo: Photo, number: int, target: Path = folder / name) -> None:
            for index, (image, window) in enumerate(_views(photo, size, tile)):
                rows = "".join(_rows(photo.boxes, window, labels))
                if rows or index == 0 or _chance(photo, index) < _EMPTY_TILES:
                    stem = f"{number:06d}-{index}"
                    image.save(target / "images" / f"{stem}.jpg", quality=95, subsampling=0)
                    (target / "labels" / f"{stem}.txt").write_text(rows)

        with ThreadPoolExecutor(min(usable_cores(), 8)) as pool:
            written = pool.map(write, photos, range(len(photos)))
            list(track(written, f"preparing {split} photos", len(photos)))
    layout = {"path": str(folder), "train": "train/images", "val": "valid/images"}
    (folder / DATA_FILE).write_text(yaml.safe_dump(layout | {"names": list(labels)}))


def read_boxes(image: Path) -> np.ndarray:
    """A row for each box of a written image: its corners as fractions, and its class."""
    text = (image.parent.parent / "labels" / f"{image.stem}.txt").read_text()
    classes, centres, sides = np.hsplit(np.array(text.split(), float).reshape(-1, 5), [1, 3])
    return np.hstack([centres - sides / 2, centres + sides / 2, classes])


def _views(photo: Photo, size: int, tile: int | None) -> Iterator[tuple[Image.Image, Xyxy]]:
    """The whole photo and then its tiles, each with the part of the original that it shows."""
    picture = open_photo(photo, size)
    yield picture.pixels, (0, 0, *picture.size)
    if tile and max(picture.size) > tile:
        full = open_photo(photo, None).pixels
        for window in tile_windows(picture.size, tile):
            yield full.crop(window), window


def _rows(boxes: Sequence[Box], window: Xyxy, labels: Sequence[str]) -> Iterator[str]:
    x, y = window[:2]
    width, height = round(window[2] - x), round(window[3] - y)
    for box in boxes:
        left, top, right, bottom = box.xyxy
        area = (right - left) * (bottom - top)
        left, top, right, bottom = clipped(
            (left - x, top - y, right - x, bottom - y), (width, height)
        )
        if box.label in labels and (right - left) * (bottom - top) > _MIN_VISIBLE * area:
            centre = (left + right) / 2 / width, (top + bottom) / 2 / height
            sides = (right - left) / width, (bottom - top) / height
            numbers = " ".join(f"{value:.6f}" for value in (*centre, *sides))
            yield f"{labels.index(box.label)} {numbers}\n"


def _chance(photo: Photo, index: int) -> float:
    return hashlib.sha256(f"{photo.id}{index}".encode()).digest()[0] / 256
