"""Trains a classifier from photos and a recipe, and writes its run."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from leafedge import __version__
from leafedge._support.errors import InputError
from leafedge._support.machine import package_versions
from leafedge.formats.documents import digest, timestamp
from leafedge.formats.manifest import Manifest, Photo
from leafedge.formats.model import ModelSpec, Origin
from leafedge.formats.rules import blind_spot
from leafedge.formats.run import RUN_FILE, WEIGHTS_FILE, Architecture, Run, read_run
from leafedge.runtime.predictor import Outputs
from leafedge.runtime.pretrained import published
from leafedge.training.cache import weights_digest
from leafedge.training.classify.backbones import pretrained_config, run_named_by
from leafedge.training.classify.feature_sample import sample_features, with_resemblance
from leafedge.training.classify.features import PLAIN, photo_features
from leafedge.training.classify.model import Classifier, build_classifier
from leafedge.training.classify.probe import fit_on_features
from leafedge.training.classify.recipes import Recipe
from leafedge.training.classify.trust import calibrate, validation_scores
from leafedge.training.classify.tuning.checkpoint import Checkpoint
from leafedge.training.classify.tuning.loop import Tuning, label_objective
from leafedge.training.classify.tuning.processes import joined_processes
from leafedge.training.runs import count_gmacs, default_run_folder, write_run
from leafedge.training.settings import PRETRAINED, RANDOM

log = logging.getLogger(__name__)


def train_classifier(
    manifest: Manifest,
    recipe: Recipe,
    out: Path | None = None,
    seed: int = 42,
    device: str = "auto",
) -> Path | None:
    """Returns the run's folder; under torchrun, only in the first process."""
    train = [photo for photo in manifest.in_split("train") if photo.label]
    labels = sorted({photo.label for photo in train if photo.label})
    val = validation_photos(manifest, labels)
    with joined_processes(device) as processes:
        model, spec, architecture = build_classifier(recipe, labels, seed)
        job = job_digest(model, recipe, manifest, seed)
        out = out or default_run_folder(recipe.name, job)
        checkpoint = Checkpoint.beside(out, job)
        log.info(
            f"training {recipe.name} on {len(train)} photos in {len(labels)} classes, "
            f"on {processes.device.type}"
        )
        warn_of_blind_spots(spec)
        history = []
        if recipe.method == "tune":
            objective = label_objective(model, spec, train, recipe)
            tuning = Tuning(objective, spec, {PLAIN: train}, val, recipe, seed, processes)
            history = tuning.run(checkpoint)
    if not processes.is_first:
        return None
    out_of_fold = {}
    if recipe.method == "probe":
        out_of_fold = fit_on_features(model.to(processes.device), spec, train, recipe)
    finish_run(model, spec, architecture, recipe, manifest, seed, history, out_of_fold, out)
    checkpoint.remove()
    return out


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


def warn_of_blind_spots(spec: ModelSpec) -> None:
    if crops := [crop for crop, diseases in spec.tree.items() if blind_spot(diseases)]:
        log.warning(
            f"answers for {', '.join(crops)} will always be `unsure`, because a crop needs a class "
            "named healthy and at least one disease. Add photos of the missing class."
        )


def job_digest(model: torch.nn.Module, recipe: Recipe, manifest: Manifest, seed: int) -> str:
    photos = [(photo.id, photo.region, photo.label, photo.split) for photo in manifest.photos]
    return digest(weights_digest(model), recipe, photos, seed)


def finish_run(
    model: Classifier,
    spec: ModelSpec,
    architecture: Architecture,
    recipe: Recipe,
    manifest: Manifest,
    seed: int,
    history: list[dict[str, float]],
    out_of_fold: dict[Photo, Outputs],
    out: Path,
    teachers: Sequence[Path] = (),
) -> None:
    """Calibrates on the validation photos and the cross-validated ones, and writes the run."""
    log.info("calibrating the thresholds for `ok`")
    val = validation_photos(manifest, spec.labels)
    with torch.no_grad():
        rows = model.head(photo_features(model.eval().encoder, spec.preprocessing, val))
    arrays = {name: values.cpu().numpy() for name, values in rows.items() if name != "features"}
    outputs = {p: {name: a[None, i] for name, a in arrays.items()} for i, p in enumerate(val)}
    outputs |= out_of_fold
    spec = replace(spec, task=manifest.task, trust=calibrate(spec, outputs, recipe.target_accuracy))
    sample = sample_features(model, spec, manifest.photos)
    spec = with_resemblance(spec, sample, architecture, asdict(recipe))
    start = run_named_by(recipe.weights)
    sources = [*teachers, start] if start else teachers
    model.cpu()
    # A local weights file is recorded by name: its folder is private to the user.
    settings = asdict(replace(recipe, weights=Path(recipe.weights).name))
    run = Run(
        created=timestamp(),
        origin=_origin(model, spec, recipe, manifest, sources),
        model=spec,
        architecture=architecture,
        recipe=settings,
        seed=seed,
        history=tuple(history),
        validation=validation_scores(spec, outputs),
        cross_validated=bool(out_of_fold),
        versions={"leafedge": __version__} | package_versions("torch", "timm", "numpy", "pillow"),
    )
    write_run(run, {WEIGHTS_FILE: model}, manifest, out, sources, sample)


def _origin(
    model: Classifier, spec: ModelSpec, recipe: Recipe, manifest: Manifest, sources: Sequence[Path]
) -> Origin:
    """`sources` are the runs that it learned or started from."""
    size = spec.preprocessing.width
    licences: dict[str, str] = {}
    for source in filter(lambda each: (each / RUN_FILE).is_file(), sources):  # or it is a bundle
        licences |= read_run(source).origin.licences
    if recipe.weights == PRETRAINED:
        licence = pretrained_config(recipe.model).license
        licences[f"{recipe.model} weights"] = licence or "not stated by timm"
    elif recipe.weights != RANDOM and not run_named_by(recipe.weights):
        licences[Path(recipe.weights).name] = "the user's own file"
    short_name = pinned.short_name if (pinned := published(recipe.model)) else recipe.model
    hierarchy = " hilead" if recipe.head == "hilead" else ""
    return Origin(
        run_id=digest(weights_digest(model), spec)[:16],
        name=f"{recipe.name} {short_name} {size}px{hierarchy}",
        backbone=recipe.model,
        recipe=recipe.name,
        parameters=sum(parameter.numel() for parameter in model.parameters()),
        gmacs=round(count_gmacs(model, size, size), 3),
        licences=licences,
        regions=tuple(dict.fromkeys(photo.region for photo in manifest.in_split("train"))),
        synthetic=bool(manifest.synthetic_regions),
        random_weights=recipe.weights == RANDOM,
    )
