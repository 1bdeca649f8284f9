"""Photos and a recipe to a run."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from leafedge.data.load import load_manifest
from leafedge.data.options import DataOptions
from leafedge.errors import InputError
from leafedge.formats.manifest import Manifest, Photo
from leafedge.formats.model import ModelSpec
from leafedge.runtime.classify import ClassDecoder
from leafedge.train.build import build_classifier
from leafedge.train.cache import digest, weights_digest
from leafedge.train.checkpoint import Checkpoint
from leafedge.train.features import PLAIN, photo_features
from leafedge.train.model import Classifier
from leafedge.train.probe import balanced_weights, fit_head
from leafedge.train.processes import joined_processes
from leafedge.train.recipes import Recipe
from leafedge.train.runs import check_destination, default_run_folder, finish_run
from leafedge.train.tuning import Tuning, label_objective, label_targets
from leafedge.train.views import has_view

log = logging.getLogger(__name__)


def train_from_data(
    data: Sequence[str], recipe: Recipe, options: DataOptions, out: Path | None = None
) -> Path | None:
    check_destination(data, out)
    manifest = load_manifest(data, replace(options, scheme=options.scheme or recipe.scheme))
    return train_classifier(manifest, recipe, out, options.seed)


def train_classifier(
    manifest: Manifest, recipe: Recipe, out: Path | None = None, seed: int = 42
) -> Path | None:
    """Returns the run's folder; under torchrun, only in the first process."""
    train = [photo for photo in manifest.in_split("train") if photo.label]
    labels = sorted({photo.label for photo in train if photo.label})
    val = validation_photos(manifest, labels)
    with joined_processes() as processes:
        model, spec, architecture = build_classifier(recipe, labels, seed)
        job = job_digest(model, recipe, manifest, seed)
        out = out or default_run_folder(recipe.name, job)
        checkpoint = Checkpoint.beside(out, job)
        log.info(
            f"training {recipe.name} on {len(train)} photos in {len(labels)} classes, "
            f"on {processes.device.type}"
        )
        _warn_of_blind_spots(spec)
        history = []
        if recipe.method == "tune":
            objective = label_objective(model, spec, train, recipe)
            history = Tuning(objective, spec, train, val, recipe, seed, processes).run(checkpoint)
    if not processes.is_first:
        return None
    if recipe.method == "probe":
        fit_on_features(model.to(processes.device), spec, train, recipe)
    finish_run(model, spec, architecture, recipe, manifest, seed, history, out)
    checkpoint.remove()
    return out


def fit_on_features(
    model: Classifier,
    spec: ModelSpec,
    photos: Sequence[Photo],
    recipe: Recipe,
    taught: torch.Tensor | None = None,
) -> None:
    """`taught` has a row of probabilities for each photo, to learn in place of its label."""
    targets = label_targets(photos, spec.labels) if taught is None else taught.argmax(1).cpu()
    views, rows = [], []
    for view in (PLAIN, *recipe.views):
        if members := [index for index, photo in enumerate(photos) if has_view(photo, view)]:
            chosen = [photos[index] for index in members]
            views.append(photo_features(model.encoder, spec.preprocessing, chosen, view))
            rows += members
    weights = balanced_weights(targets[rows].tolist()).to(views[0].device)
    targets, taught = targets.to(weights.device), None if taught is None else taught[rows]
    settings = recipe.penalty, recipe.shrinkage, taught
    fit_head(model.head, torch.cat(views), targets[rows], weights, *settings)
    model.head.remember_classes(views[0], targets)


def validation_photos(manifest: Manifest, labels: Sequence[str]) -> list[Photo]:
    if len(labels) < 2:
        found = f"only {labels[0]}" if labels else "none"
        raise InputError(
            f"a classifier needs two classes or more, and the training split has {found}. "
            "`leafedge data inspect` shows the classes and splits."
        )
    photos = [photo for photo in manifest.in_split("val") if photo.label in labels]
    if not photos:
        raise InputError(
            "there are too few distinct photos to set some aside for validation. "
            "`leafedge data inspect` shows the splits; add photos."
        )
    return photos


def _warn_of_blind_spots(spec: ModelSpec) -> None:
    if crops := list(ClassDecoder(spec).blind_spots):
        log.warning(
            f"answers for {', '.join(crops)} will always be `unsure`: a crop needs photos of a "
            "class named healthy and of at least one disease"
        )


def job_digest(model: torch.nn.Module, recipe: Recipe, manifest: Manifest, seed: int) -> str:
    photos = [(photo.id, photo.region, photo.label, photo.split) for photo in manifest.photos]
    return digest(weights_digest(model), recipe, photos, seed)
