"""Imports a classifier from any source as a run, and calibrates it if there are photos."""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, replace
from itertools import compress
from pathlib import Path

import numpy as np
import torch

from leafedge import __version__
from leafedge._support.errors import InputError
from leafedge._support.machine import package_versions
from leafedge.data.options import DataOptions
from leafedge.data.splitting.stratify import spread
from leafedge.formats.documents import digest, timestamp
from leafedge.formats.manifest import Photo
from leafedge.formats.model import ModelSpec, Origin, tree_of
from leafedge.formats.rules import Trust
from leafedge.formats.run import WEIGHTS_FILE, Architecture, Run, ValidationScore
from leafedge.runtime.predictor import Outputs
from leafedge.training.cache import weights_digest
from leafedge.training.classify.classifier import validation_photos, warn_of_blind_spots
from leafedge.training.classify.feature_sample import sample_features
from leafedge.training.classify.features import photo_features
from leafedge.training.classify.model import Encoder
from leafedge.training.classify.trust import calibrate, validation_scores
from leafedge.training.device import best_device
from leafedge.training.importing import checks
from leafedge.training.importing.classes import Classes, class_names, with_photos
from leafedge.training.importing.network import (
    NETWORK_FOLDER,
    Foreign,
    ImportedClassifier,
    ImportedEncoder,
    ImportedHead,
    source_module,
)
from leafedge.training.importing.options import ImportOptions
from leafedge.training.runs import count_gmacs, write_run
from leafedge.trust.evidence import group_folds
from leafedge.trust.fitting import USUAL_MIN_QUALITY, never_ok

log = logging.getLogger(__name__)

_LIBRARIES = ("torch", "timm", "transformers", "onnx", "numpy", "pillow")
_FAMILIAR_PHOTOS, _SWAPPED_PHOTOS, _FOLDS = 2400, 200, 5


def import_classifier(
    source: str,
    model_name: str,
    path: Path,
    data: Sequence[str],
    reading: DataOptions,
    options: ImportOptions,
    out: Path,
) -> None:
    """`model_name` is what the user called `path`."""
    with tempfile.TemporaryDirectory(prefix="leafedge-") as scratch:
        foreign: Foreign = source_module(source).read(model_name, path, options, Path(scratch))
        encoder, layer = ImportedEncoder(foreign.body, foreign.input), foreign.last_layer
        count = max(2, layer.out_features if layer else encoder.width)
        own, encoding = foreign.class_names, reading.encoding
        names = class_names(model_name, own, [count], options.classes, encoding)
        classes = with_photos(model_name, names, data, reading)
        model, spec = _assembled(encoder, foreign, classes)
        warn_of_blind_spots(spec)
        validation: dict[str, ValidationScore] = {}
        sample, photos = None, classes.manifest.photos
        if photos:
            target = options.settings.target_accuracy
            spec, validation = _calibrated(model.to(best_device()), spec, foreign, classes, target)
            if layer and {p.label for p in photos if p.split != "test"} >= set(spec.labels):
                sample = sample_features(model, spec, photos)
        else:
            log.warning(
                "the model is not calibrated, so no answer will be `ok`. To calibrate it, import "
                "it again with --data and labelled photos."
            )
        feed = foreign.input
        architecture = Architecture(
            foreign.name, foreign.arguments, (), "flat", feed.mean, feed.std, True, source, feed.bgr
        )
        origin = _origin(model.cpu(), spec, foreign)
        versions = {"leafedge": __version__} | package_versions(*_LIBRARIES)
        settings = asdict(options.settings)
        run = Run(timestamp(), origin, spec, architecture, settings, 0, (), validation, versions)

        def add_network(folder: Path) -> None:
            shutil.copytree(scratch, folder / NETWORK_FOLDER, copy_function=shutil.copyfile)
            shutil.copymode(folder, folder / NETWORK_FOLDER)  # a scratch folder is private

        write_run(run, {WEIGHTS_FILE: model.head}, classes.manifest, out, (), sample, add_network)


def _assembled(
    encoder: ImportedEncoder, foreign: Foreign, classes: Classes
) -> tuple[ImportedClassifier, ModelSpec]:
    labels, manifest = classes.labels, classes.manifest
    outputs: dict[str, tuple[int, ...]] = {"logits": (1, len(labels))}
    if foreign.last_layer:
        if any(photo.label in labels for photo in manifest.in_split("train")):
            outputs["familiarity"] = (1, len(labels))
        outputs["features"] = (1, encoder.width)
    elif manifest.photos:
        log.warning(
            "this model's logits do not come from a single linear layer, so leafedge cannot "
            "extract its features. It will not notice unfamiliar photos or a new site, and cannot "
            "be adapted."
        )
    model = ImportedClassifier(encoder, labels, outputs)
    model.head.copy(foreign.last_layer)
    shape = foreign.input.preprocessing
    trust = Trust(min_confidence=1.0, min_quality=USUAL_MIN_QUALITY, rules=never_ok(labels))
    spec = ModelSpec(manifest.task, labels, tree_of(labels), "flat", shape, outputs, trust)
    return model, spec


def _calibrated(
    model: ImportedClassifier, spec: ModelSpec, foreign: Foreign, classes: Classes, target: float
) -> tuple[ModelSpec, dict[str, ValidationScore]]:
    manifest = classes.manifest
    if unknown := sorted({str(photo.label) for photo in manifest.photos} - set(spec.labels)):
        log.warning(f"the model does not know {', '.join(unknown)}, so those photos are not scored")
    train = [photo for photo in manifest.in_split("train") if photo.label in spec.labels]
    # Where the user made no splits, the model has seen no more of one part than of another.
    scored = validation_photos(manifest, spec.labels)
    scored += [photo for photo in train if photo.region in classes.unsplit]
    log.warning(
        f"calibrating on {len(scored)} photos. If the model was trained on any of them, its scores "
        "will be too high and `ok` will be less reliable than they suggest."
    )
    held_out = {}
    if "familiarity" in spec.outputs:
        held_out = _learn_familiarity(model, spec, spread(train, _FAMILIAR_PHOTOS))
    outputs = _outputs(model.head, model.encoder, spec, scored)
    outputs = {photo: held_out.get(photo, row) for photo, row in outputs.items()}
    _check(model, spec, foreign, classes.names, outputs)
    familiar_anyway = {"familiarity": np.ones((1, len(spec.labels)))}
    rows = {photo: familiar_anyway | row for photo, row in outputs.items()}
    # The probabilities stay those that the model's own library gives.
    trust = calibrate(spec, rows, target, temperature=1.0)
    if "familiarity" not in spec.outputs:
        trust = replace(trust, min_familiarity=Trust.min_familiarity)
    spec = replace(spec, trust=trust)
    return spec, validation_scores(spec, outputs)


def _learn_familiarity(
    model: ImportedClassifier, spec: ModelSpec, photos: Sequence[Photo]
) -> dict[Photo, Outputs]:
    """Returns cross-validated outputs, since a photo looks too familiar to a mean that holds it."""
    features, truth = (
        photo_features(model.encoder, spec.preprocessing, photos),
        _truth(spec, photos),
    )
    targets = features.new_tensor(truth).long()
    outputs: dict[Photo, Outputs] = {}
    for held_out in group_folds(truth, np.array([photo.group_id for photo in photos]), _FOLDS):
        if not held_out.all():
            head = deepcopy(model.head)
            head.learn_familiarity(features[~held_out], targets[~held_out])
            outputs |= _outputs(head, model.encoder, spec, list(compress(photos, held_out)))
    model.head.learn_familiarity(features, targets)
    return outputs


def _check(
    model: ImportedClassifier,
    spec: ModelSpec,
    foreign: Foreign,
    names: Sequence[str],
    outputs: dict[Photo, Outputs],
) -> None:
    photos = list(outputs)
    truth, predicted = _truth(spec, photos), _predicted(outputs, photos)
    checks.warn_of_chance(truth, predicted)
    checks.warn_of_order(truth, predicted, names)
    some, feed = spread(photos, _SWAPPED_PHOTOS), foreign.input
    swapping = ImportedEncoder(foreign.body.cpu(), replace(feed, bgr=not feed.bgr))
    swapped = _predicted(_outputs(model.head, swapping.to(best_device()), spec, some), some)
    checks.warn_of_channels(_truth(spec, some), _predicted(outputs, some), swapped, feed.bgr)


@torch.no_grad()
def _outputs(
    head: ImportedHead, encoder: Encoder, spec: ModelSpec, photos: Sequence[Photo]
) -> dict[Photo, Outputs]:
    rows = head(photo_features(encoder, spec.preprocessing, photos))
    if not rows["logits"].isfinite().all():
        raise InputError("the model outputs NaN or infinity. Check --mean and --std.")
    arrays = {name: values.cpu().numpy() for name, values in rows.items() if name != "features"}
    return {p: {name: a[None, at] for name, a in arrays.items()} for at, p in enumerate(photos)}


def _truth(spec: ModelSpec, photos: Sequence[Photo]) -> np.ndarray:
    return np.array([spec.labels.index(str(photo.label)) for photo in photos])


def _predicted(outputs: dict[Photo, Outputs], photos: Sequence[Photo]) -> np.ndarray:
    return np.array([outputs[photo]["logits"].argmax() for photo in photos])


def _origin(model: ImportedClassifier, spec: ModelSpec, foreign: Foreign) -> Origin:
    width, height = spec.preprocessing.width, spec.preprocessing.height
    parameters, gmacs = foreign.cost or (
        sum(parameter.numel() for parameter in foreign.body.parameters()),
        count_gmacs(model.encoder, width, height),
    )
    return Origin(
        run_id=digest(weights_digest(model), spec)[:16],
        name=f"imported {foreign.name} {width if width == height else f'{width}x{height}'}px",
        backbone=foreign.name,
        recipe="imported",
        parameters=parameters,
        gmacs=round(gmacs, 3),
        licences={foreign.name: foreign.licence or "the user's own file"},
        regions=(),
        imported=True,
    )
