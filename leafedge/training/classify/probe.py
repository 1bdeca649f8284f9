"""Fits a head on the cached features of a frozen backbone, and cross-validates it."""

import logging
from collections.abc import Sequence

import numpy as np

from leafedge._support.progress import track
from leafedge.formats.manifest import Photo
from leafedge.formats.model import ModelSpec
from leafedge.runtime.predictor import Outputs
from leafedge.training.classify.features import photos_by_view, view_features
from leafedge.training.classify.model import Classifier
from leafedge.training.classify.recipes import Recipe
from leafedge.training.heads.head import HeadFitter
from leafedge.trust.evidence import group_folds

log = logging.getLogger(__name__)

_FOLDS = 5
_MAX_CROSS_VALIDATED = 10_000  # photos; with more, the validation photos are evidence enough


def fit_on_features(
    model: Classifier, spec: ModelSpec, photos: Sequence[Photo], recipe: Recipe
) -> dict[Photo, Outputs]:
    """Returns the photos' outputs from heads that were fitted without their groups."""
    labels = np.array([photo.label for photo in photos])
    targets = labels[:, None] == spec.labels
    features, owners = _views_of(model, spec, photos, recipe)
    is_plain = np.arange(len(owners)) < len(photos)
    log.info("fitting the head")
    fitter = HeadFitter(spec.labels, recipe.head == "hilead", recipe.penalty, recipe.shrinkage)
    model.head.load(fitter.fit(features, targets[owners], is_plain))
    if len(photos) > _MAX_CROSS_VALIDATED:
        return {}

    groups = np.array([photo.group_id for photo in photos])
    out_of_fold: dict[Photo, Outputs] = {}
    for fold in track(list(group_folds(labels, groups, _FOLDS)), "cross-validating", unit="fold"):
        # A class that the fold holds whole says nothing about a head that has learned it.
        scored = np.flatnonzero(fold & np.isin(labels, labels[~fold])).tolist()
        if scored:
            rows = ~fold[owners]
            head = fitter.fit(features[rows], targets[owners[rows]], is_plain[rows])
            out_of_fold |= {photos[index]: head.outputs(features[None, index]) for index in scored}
    return out_of_fold


def _views_of(
    model: Classifier, spec: ModelSpec, photos: Sequence[Photo], recipe: Recipe
) -> tuple[np.ndarray, np.ndarray]:
    """The features of every view, the plain one first, and the photo that each row shows."""
    views, index_of = photos_by_view(photos, recipe.views), {p: i for i, p in enumerate(photos)}
    features = view_features(model.encoder, spec.preprocessing, views).cpu().numpy()
    return features, np.array([index_of[photo] for each in views.values() for photo in each])
