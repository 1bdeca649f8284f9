"""A farm's photos as --leaves will show them to the model: one leaf, cut out closely."""

import logging
from collections.abc import Sequence
from typing import cast

import numpy as np

from leafedge._support.errors import LeafedgeError
from leafedge._support.progress import track
from leafedge.formats.bundle import Variant
from leafedge.formats.manifest import Photo
from leafedge.imaging.cutouts import leaf_side
from leafedge.imaging.decode import decode
from leafedge.runtime.loader import open_bundle
from leafedge.runtime.options import DEFAULT_OPTIONS
from leafedge.runtime.predictor import Predictor
from leafedge.runtime.resolving import ResolvedBundle, resolve_finder
from leafedge.runtime.tasks.classification import Classifier
from leafedge.runtime.tasks.detection import Detector
from leafedge.runtime.tasks.leaves import LeafPredictor

log = logging.getLogger(__name__)

_DECODED_SIDE = 700  # leaves a photo's main leaf more pixels than a model takes


def leaf_features(
    source: ResolvedBundle,
    variant: Variant,
    classifier: Predictor,
    photos: Sequence[Photo],
    threads: int | None,
) -> dict[Photo, np.ndarray]:
    """Those of the main leaf of each photo that has one, if this machine has a finder."""
    try:
        finder = open_bundle(resolve_finder(source, variant), None, threads, DEFAULT_OPTIONS)
    except LeafedgeError as error:
        if variant.finder:
            raise
        log.debug(f"only whole photos are learned: {error}")
        return {}
    model = LeafPredictor(cast(Detector, finder), [cast(Classifier, classifier)], DEFAULT_OPTIONS)
    leaves = ((each, _main_leaf(model, each)) for each in track(photos, "running on found leaves"))
    return {photo: features for photo, features in leaves if features is not None}


def _main_leaf(model: LeafPredictor, photo: Photo) -> np.ndarray | None:
    """The photo's label is least likely to fit the smaller leaves around it."""
    picture = decode(photo.path, _DECODED_SIDE)
    whole = [[0, 0, *picture.size, 1]]  # for a patch, which is one leaf already
    if not (rows := whole if photo.source else model.find(picture).tolist()):
        return None
    left, top, right, bottom, _ = max(rows, key=lambda row: leaf_side(row) ** 2 * row[4])
    (answer,) = model.answer([model.cut_out(picture, (left, top, right, bottom))])
    return answer.features
