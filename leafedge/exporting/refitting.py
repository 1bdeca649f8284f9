"""Fits an adapted model's head again, for the variants of a new export."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leafedge._support.progress import track
from leafedge.data.load import load_labelled_photos
from leafedge.exporting.choose import Checked
from leafedge.exporting.options import ExportOptions
from leafedge.formats.features import FeatureSample
from leafedge.formats.manifest import Manifest, Photo
from leafedge.formats.model import ModelSpec
from leafedge.runtime.resolving import ResolvedBundle
from leafedge.training.adapting.fitting import AdaptedModel, fit_adapted_model
from leafedge.training.adapting.places import find_photos, remember_places

log = logging.getLogger(__name__)


class Refit:
    def __init__(self, source: ResolvedBundle, options: ExportOptions) -> None:
        self._model, sample = source.description.model, source.read_sample()
        self._labels = self._model.labels
        self._sample = sample[sample.views >= 0]  # the others are of the old variants
        self._own = sample[sample.is_adapted & (sample.views == 0)]
        if options.data:
            reading = replace(options.reading, model_labels=self._labels, fallback_task="patches")
            remember_places(load_labelled_photos(options.data, reading).photos)
        self._paths = find_photos(self._own.photos)
        # INT8 changes the features, so only the photos can show how the head does with it.
        self.has_photos = 2 * len(self._paths) >= len(self._own)
        if not self.has_photos:
            log.warning(
                f"the photos that {source.name} was adapted on were not found, so INT8 is left "
                "out. To allow it, give them with --data."
            )

    def unlabelled_photos(self) -> Manifest:
        """The farm's, to calibrate and check the network, which may not know their classes."""
        groups = dict(zip(self._own.photos.tolist(), self._own.groups.tolist(), strict=True))
        photos = (
            Photo(key, path, "farm", split="train", group=groups[key])
            for key, path in self._paths.items()
        )
        return Manifest(tuple(photos))

    def fit(self, network: ModelSpec, variants: Sequence[Checked]) -> AdaptedModel:
        log.info("fitting the adapted head to each variant")
        sample = self._sample
        for number, variant in enumerate(variants if self.has_photos else (), 1):
            sample += self._rows(network, variant, -number)
        fitted = fit_adapted_model(network, self._labels, sample, ())
        return fitted.with_min_quality(self._model.trust.min_quality)

    def _rows(self, network: ModelSpec, variant: Checked, view: int) -> FeatureSample:
        own = self._own[np.isin(self._own.photos, list(self._paths))]
        inputs = (network.preprocessing.load(self._paths[key])[None] for key in own.photos)
        outputs = map(variant.engine.run, track(inputs, "running on the farm's photos", len(own)))
        features = np.array([each["features"][0].copy() for each in outputs])
        return replace(own, features=features, views=np.full(len(own), view))
