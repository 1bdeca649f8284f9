"""Chooses the features that a run remembers, for the site check and for `adapt`."""

import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from leafedge.data.splitting.stratify import spread
from leafedge.formats.features import FEATURES_FILE, FeatureSample
from leafedge.formats.manifest import MANIFEST_FILE, Manifest, Photo
from leafedge.formats.model import ModelSpec
from leafedge.formats.run import Architecture, read_run
from leafedge.runtime import starters
from leafedge.runtime.backends import Engine
from leafedge.runtime.evaluation import by_region
from leafedge.training.classify.features import PLAIN, RESAVED, photo_features
from leafedge.training.classify.model import Classifier
from leafedge.training.settings import PRETRAINED
from leafedge.trust.resemblance import fit_resemblance
from leafedge.trust.site import fit_site_limit, ignored_directions

log = logging.getLogger(__name__)

_MAX_PHOTOS, _MAX_BYTES = 2400, 2_800_000
_RESAVED_PHOTOS, _ROUNDED_PHOTOS = 150, 20


def sample_features(model: Classifier, spec: ModelSpec, photos: Sequence[Photo]) -> FeatureSample:
    """Of the labelled training and validation photos among `photos`."""
    chosen = _chosen(photos, spec.labels, model.encoder.width)
    sample = FeatureSample(
        features=photo_features(model.encoder, spec.preprocessing, chosen).cpu().numpy(),
        labels=np.array([photo.label for photo in chosen]),
        groups=np.array([photo.group_id for photo in chosen]),
        photos=np.full(len(chosen), ""),
        views=np.zeros(len(chosen), int),
    )
    return with_site_check(sample, model, spec, photos)


def with_site_check(
    sample: FeatureSample, model: Classifier, spec: ModelSpec, photos: Sequence[Photo]
) -> FeatureSample:
    """`photos` are those that `sample_features` was given. Unlabelled ones are resaved too."""
    log.info("calibrating the site check")
    few = _taking_turns([photo for photo in photos if photo.split != "test"], _RESAVED_PHOTOS)
    plain, *resaved = (
        photo_features(model.encoder, spec.preprocessing, few, view).cpu().numpy()
        for view in (PLAIN, *RESAVED)
    )
    changes = np.concatenate([each - plain for each in resaved])
    sample = replace(sample, ignored=ignored_directions(sample, changes))
    # Ignoring makes every site look more usual, so the limit is fitted after it.
    chosen = _chosen(photos, spec.labels, model.encoder.width)
    regions = np.array([photo.region for photo in chosen])
    is_validation = np.array([photo.split == "val" for photo in chosen])
    return replace(sample, site_limit=fit_site_limit(sample, regions, is_validation))


def with_resemblance(
    spec: ModelSpec, sample: FeatureSample, architecture: Architecture, recipe: Mapping[str, Any]
) -> ModelSpec:
    """The test needs the features of public photos, which a starter with the same encoder has.

    Any other model needs a batch to show its site. Familiarity alone passes too many other farms.
    """
    is_frozen = (recipe.get("method"), recipe.get("weights")) == ("probe", PRETRAINED)
    if not is_frozen or spec.trust.resemblance or spec.trust.is_public:
        return spec
    encoder = replace(architecture, backbone_stored=False, head="flat"), spec.preprocessing
    for folder in (starters.FOLDER / name for name in starters.NAMES):
        starter = read_run(folder)
        if (starter.architecture, starter.model.preprocessing) == encoder:
            resemblance = fit_resemblance(sample, FeatureSample.load(folder / FEATURES_FILE))
            return replace(spec, trust=replace(spec.trust, resemblance=resemblance))
    return spec


def sample_of_run(
    folder: Path, model: Classifier, spec: ModelSpec, at_hand: Sequence[Photo]
) -> FeatureSample | None:
    """The run's own. An older run has none, so it is made from those of its photos `at_hand`."""
    if (folder / FEATURES_FILE).is_file():
        return FeatureSample.load(folder / FEATURES_FILE)
    if read_run(folder).origin.imported:
        log.warning("the imported run has no features, so the bundle has no site check or `adapt`")
        return None
    own = (
        Manifest.load(folder).in_split("train", "val") if (folder / MANIFEST_FILE).exists() else []
    )
    ids = {photo.id for photo in own}
    photos = [photo for photo in at_hand if photo.id in ids]
    if {photo.label for photo in photos} >= set(spec.labels):
        return sample_features(model, spec, photos)
    log.warning(
        "the run's photos were not found, so the bundle will have no site check and cannot be "
        "adapted. To add those, give the run's datasets with --data."
    )
    return None


def ignoring_rounding(
    sample: FeatureSample,
    spec: ModelSpec,
    trained: Engine,
    exported: Sequence[Engine],
    photos: Sequence[Photo],
) -> FeatureSample:
    """INT8 moves every photo's features the same way, which would look like a new site."""
    if not exported:
        return sample
    inputs = [spec.preprocessing.load(p.path)[None] for p in spread(photos, _ROUNDED_PHOTOS)]
    exact, *rounded = (
        np.mean([engine.run(each)["features"][0].copy() for each in inputs], axis=0)
        for engine in (trained, *exported)
    )
    shifts = [each - exact for each in rounded if (each != exact).any()]
    earlier = [] if sample.ignored is None else list(sample.ignored)
    return replace(sample, ignored=np.reshape([*earlier, *shifts], (-1, len(exact))))


def _chosen(photos: Sequence[Photo], labels: Sequence[str], width: int) -> list[Photo]:
    """Each region's classes get shares by the square root of their sizes, so that none is lost."""
    strata = defaultdict(list)
    for photo in sorted(photos, key=lambda photo: photo.id):
        if photo.split != "test" and photo.label in labels:
            strata[photo.region, photo.label].append(photo)
    ranks = {
        p: index / len(each) ** 0.5 for each in strata.values() for index, p in enumerate(each)
    }
    return sorted(ranks, key=ranks.__getitem__)[: min(_MAX_PHOTOS, _MAX_BYTES // width)]


def _taking_turns(photos: Sequence[Photo], count: int) -> list[Photo]:
    """As many of each region, because resaving changes each region's photos in its own way."""
    regions = by_region(photos).values()
    return [photo for each in regions for photo in spread(each, math.ceil(count / len(regions)))]
