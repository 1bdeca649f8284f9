"""A farm's photos as --leaves will show them to the model: leaf by leaf, cut out closely.

A leaf in a canopy has other leaves all round it, and its box is loose. So leaves are cut from each
photo alone, and again from mosaics of the photos.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
from PIL import Image, ImageOps

from leafedge._support.errors import LeafedgeError
from leafedge._support.progress import track
from leafedge.formats.bundle import Variant
from leafedge.formats.manifest import Photo
from leafedge.imaging.cutouts import CutOut, leaf_side
from leafedge.imaging.decode import Picture, decode
from leafedge.imaging.draw import encode
from leafedge.runtime.batch import in_parallel
from leafedge.runtime.loader import open_bundle
from leafedge.runtime.options import DEFAULT_OPTIONS
from leafedge.runtime.predictor import Predictor
from leafedge.runtime.resolving import ResolvedBundle, resolve_finder
from leafedge.runtime.tasks.classification import Classifier
from leafedge.runtime.tasks.detection import Detector
from leafedge.runtime.tasks.leaves import LeafPredictor

log = logging.getLogger(__name__)

_DECODED_SIDE = 700  # leaves a photo's main leaf more pixels than a model takes
_COLUMNS, _ROWS, _TILE = 4, 3, 288
_JPEG_QUALITY = 60  # about as rough as a frame of a video
_LEAVES_PER_TILE, _CLEAR_SCORE = 3, 0.3  # the photo's label is least likely to fit the others
_MIN_INSIDE = 0.8  # of a box's area, for it to belong to a tile


def leaf_features(
    source: ResolvedBundle,
    variant: Variant,
    classifier: Predictor,
    photos: Sequence[Photo],
    threads: int | None,
) -> list[tuple[Photo, np.ndarray]]:
    """Those of the photos' main leaves, if this machine has a finder."""
    try:
        finder = open_bundle(resolve_finder(source, variant), None, threads, DEFAULT_OPTIONS)
    except LeafedgeError as error:
        if variant.finder:
            raise
        log.debug(f"only whole photos are learned: {error}")
        return []
    model = LeafPredictor(cast(Detector, finder), [cast(Classifier, classifier)], DEFAULT_OPTIONS)
    mixed, count = sorted(photos, key=lambda photo: photo.id), _COLUMNS * _ROWS
    groups = [mixed[at : at + count] for at in range(0, len(mixed), count)]
    rows: list[tuple[Photo, np.ndarray]] = []
    for group in track(groups, "running on found leaves"):
        found = list(_leaves(model, group))
        answers = model.answer([leaf for _, leaf in found])
        for (photo, _), answer in zip(found, answers, strict=True):
            rows.append((photo, cast(np.ndarray, answer.features)))
    return rows


def _leaves(model: LeafPredictor, photos: Sequence[Photo]) -> Iterator[tuple[Photo, CutOut]]:
    pictures = list(in_parallel(lambda photo: decode(photo.path, _DECODED_SIDE), photos, model))
    for photo, picture in zip(photos, pictures, strict=True):
        is_one_leaf = bool(photo.source)  # a patch
        for row in [(0, 0, *picture.size, 1)] if is_one_leaf else _found(model, picture)[:1]:
            yield photo, model.cut_out(picture, row[:4])

    mosaic, tiles = _mosaic(pictures), defaultdict(list)
    for row in _found(model, mosaic):
        if leaf_side(row) >= model.smallest_leaf:
            tiles[_tile_of(row)].append(row)
    for at, photo in enumerate(photos):
        for rank, row in enumerate(tiles[at][:_LEAVES_PER_TILE]):
            if rank == 0 or row[4] >= _CLEAR_SCORE:
                yield photo, model.cut_out(mosaic, row[:4])


def _found(model: LeafPredictor, picture: Picture) -> list[tuple]:
    """The corners and score of each leaf, with the large and clear ones first."""
    rows = map(tuple, model.find(picture).tolist())
    return sorted(rows, key=lambda row: leaf_side(row) ** 2 * row[4], reverse=True)


def _mosaic(pictures: Sequence[Picture]) -> Picture:
    """Pictures are repeated to fill it."""
    image = Image.new("RGB", (_COLUMNS * _TILE, _ROWS * _TILE))
    for at in range(_COLUMNS * _ROWS):
        tile = ImageOps.fit(pictures[at % len(pictures)].pixels, (_TILE, _TILE))
        image.paste(tile, (at % _COLUMNS * _TILE, at // _COLUMNS * _TILE))
    return decode(encode(image, "JPEG", quality=_JPEG_QUALITY))


def _tile_of(row: tuple) -> int | None:
    start, end = np.reshape(row[:4], (2, 2)) / _TILE
    corner = (start + end) // 2
    inside = np.minimum(end, corner + 1) - np.maximum(start, corner)
    if inside.prod() < _MIN_INSIDE * (end - start).prod():
        return None
    return int(corner @ (1, _COLUMNS))
