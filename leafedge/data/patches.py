"""Cuts boxes out of photos, as pictures to classify."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

from PIL import Image

from leafedge._support.machine import cache_dir, usable_cores
from leafedge._support.progress import track
from leafedge.formats.files import sha256_of, write_atomically
from leafedge.formats.manifest import Photo
from leafedge.imaging.boxes import whole_pixels
from leafedge.imaging.decode import decode
from leafedge.imaging.draw import encode


def cut_patches(photos: Sequence[Photo]) -> list[Photo]:
    """A patch for each box, in its photo's group and split. Patches pass through unchanged."""
    folder = cache_dir("patches")
    with ThreadPoolExecutor(min(usable_cores(), 8)) as pool:
        cut = pool.map(lambda photo: [photo] if photo.source else _cut(photo, folder), photos)
        return [patch for each in track(cut, "cutting patches", len(photos)) for patch in each]


def _cut(photo: Photo, folder: Path) -> list[Photo]:
    @cache
    def pixels() -> Image.Image:
        return decode(photo.path).pixels

    patches = []
    for box in photo.boxes:
        window = whole_pixels(box.xyxy)
        path = folder / photo.id[:2] / "{}-{}-{}-{}-{}.png".format(photo.id[:32], *window)
        if path.exists():
            patch_id = sha256_of(path)
        else:
            png = encode(pixels().crop(window), "PNG", compress_level=1, icc_profile=None)
            write_atomically(path, png)
            patch_id = hashlib.sha256(png).hexdigest()
        patches.append(
            replace(photo, id=patch_id, path=path, label=box.label, boxes=(), source=photo.id)
        )
    return patches
