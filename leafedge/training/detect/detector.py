"""Trains a detector and writes its run, and loads a run's network."""

import importlib
import logging
import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import nn

from leafedge import __version__
from leafedge._support.errors import InputError
from leafedge._support.machine import package_versions
from leafedge.formats.documents import digest, timestamp
from leafedge.formats.features import FeatureSample
from leafedge.formats.files import sha256_of
from leafedge.formats.manifest import Manifest
from leafedge.formats.model import ModelSpec, Origin, Postprocessing, tree_of
from leafedge.formats.run import WEIGHTS_FILE, Architecture, Run, read_run
from leafedge.imaging.preprocess import Preprocessing
from leafedge.training.cache import weights_digest
from leafedge.training.detect.dataset import DATA_FILE, write_dataset
from leafedge.training.detect.job import Job, Learned
from leafedge.training.detect.recipes import DINOV2, FINDER, FINDER_IOU, DetectorRecipe
from leafedge.training.detect.trust import FAMILIARITY_FILE, Familiarity, calibrate
from leafedge.training.device import best_device, check_triton_can_compile
from leafedge.training.runs import count_gmacs, default_run_folder, load_weights, write_run
from leafedge.training.settings import PRETRAINED, RANDOM

log = logging.getLogger(__name__)

_LIBRARIES = (
    "torch",
    "timm",
    "ultralytics",
    "ultralytics-opencv-headless",
    "rfdetr",
    "numpy",
    "pillow",
)
CHECKPOINT_FILE = "checkpoint.pt"  # in the run of a model that was trained elsewhere


def train_detector(
    manifest: Manifest,
    recipe: DetectorRecipe,
    out: Path | None = None,
    seed: int = 42,
    device_name: str = "auto",
    trust_checkpoint: bool = False,
) -> Path:
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        raise InputError("a detector trains in one process. Run it without torchrun.")
    labels, device = _labels(manifest), best_device(device_name)
    if recipe.family == "rfdetr":
        check_triton_can_compile(device)
    photos = [(photo.id, photo.region, photo.boxes, photo.split) for photo in manifest.photos]
    identity = digest(recipe, _weights_identity(recipe), photos, seed)
    out = out or default_run_folder(recipe.model, identity)
    work = out.resolve().parent / f".{out.resolve().name}.{identity[:12]}.checkpoint"
    seed = seed if recipe.training_seed is None else recipe.training_seed
    module, job = library(recipe.family), Job(recipe, labels, seed, work, device, trust_checkpoint)
    log.info(
        f"training {recipe.model} on {len(manifest.in_split('train'))} photos "
        f"in {len(labels)} classes, on {device.type}"
    )
    try:
        if not (job.data / DATA_FILE).exists():
            write_dataset(manifest, labels, job.data, recipe.size, recipe.tile_side)
        learned = module.train(job)
    except InputError:
        if not job.history:
            shutil.rmtree(work, ignore_errors=True)
        raise
    run, modules, sample = calibrated_run(
        learned, labels, manifest, recipe.name, recipe.tile_side, device
    )
    sources, origin = [], replace(run.origin, random_weights=recipe.weights == RANDOM)
    if start := recipe.starting_run:
        sources, origin = [start], replace(origin, licences=read_run(start).origin.licences)
    run = replace(
        run,
        origin=origin,
        recipe=asdict(replace(recipe, weights=Path(recipe.weights).name)),
        seed=seed,
        history=tuple(job.history),
        versions=run.versions | package_versions(*_LIBRARIES),
    )
    write_run(run, {WEIGHTS_FILE: learned.network, **modules}, manifest, out, sources, sample)
    shutil.rmtree(work)
    return out


def _labels(manifest: Manifest) -> tuple[str, ...]:
    labels = {box.label for photo in manifest.in_split("train") for box in photo.boxes}
    if not any(box.label in labels for photo in manifest.in_split("val") for box in photo.boxes):
        raise InputError(
            "there are too few photos with boxes to fill both a training and a validation split. "
            "Add photos. `leafedge data inspect --task detect` shows what was read."
        )
    return tuple(sorted(labels))


def _weights_identity(recipe: DetectorRecipe) -> str:
    weights = recipe.weights
    if start := recipe.starting_run:
        if start.is_file():
            raise InputError(
                f"{FINDER} starts from a run's folder, and {weights} is a file. Give the folder, "
                "or name the checkpoint's own model with --model."
            )
        return read_run(start).origin.run_id
    if weights in (PRETRAINED, RANDOM, DINOV2):
        return weights
    if not Path(weights).is_file():
        raise InputError(f"--weights {weights} is not a checkpoint file")
    return sha256_of(Path(weights))


def library(family: str) -> ModuleType:
    """The module for "finder", "yolo" or "rfdetr". Each imports only its own extra."""
    return importlib.import_module(f"{__package__}.{'detr' if family == 'rfdetr' else family}")


def calibrated_run(
    learned: Learned,
    labels: Sequence[str],
    manifest: Manifest,
    recipe: str,
    tile: int | None,
    device: torch.device | None = None,
) -> tuple[Run, dict[str, nn.Module], FeatureSample | None]:
    """The run without its training details, the calibrated modules by file name, and features."""
    module, (width, height) = library(learned.family), learned.size
    log.info(f"calibrating {learned.name}")
    network = module.for_export(learned.network, learned.decoder, learned.size)
    gmacs = count_gmacs(network, width, height)
    spec = ModelSpec(
        task="detect",
        labels=tuple(labels),
        tree=tree_of(labels),
        decoder=learned.decoder,  # type: ignore[arg-type]
        preprocessing=Preprocessing.whole(
            "stretch" if learned.family == "rfdetr" else "letterbox", width, height
        ),
        outputs={},
        tile=tile,
        postprocessing=Postprocessing(iou=FINDER_IOU)
        if learned.family == FINDER
        else Postprocessing(),
    )
    spec, validation, sample = calibrate(network.to(device or best_device()), spec, manifest)
    origin = Origin(
        run_id=digest(weights_digest(learned.network), spec)[:16],
        name=f"{recipe} {learned.name} {width if width == height else f'{width}x{height}'}px",
        backbone=learned.name,
        recipe=recipe,
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        gmacs=round(gmacs, 3),
        licences={learned.name: module.LICENCE},
        regions=tuple(dict.fromkeys(photo.region for photo in manifest.in_split("train"))),
        synthetic=bool(manifest.synthetic_regions),
    )
    architecture = Architecture(learned.name, learned.arguments, (), learned.family, (), ())
    versions = {"leafedge": __version__}
    run = Run(timestamp(), origin, spec, architecture, {}, 0, (), validation, versions)
    return run, {FAMILIARITY_FILE: network.familiarity} if network.familiarity else {}, sample


def load_network(folder: Path, run: Run, trust_checkpoint: bool = False) -> nn.Module:
    module, shape = library(run.architecture.head), run.model.preprocessing
    if run.origin.imported:
        learned = module.read_checkpoint(folder / CHECKPOINT_FILE, trust_checkpoint)
        if learned.slots:
            first = run.architecture.backbone_args["first_slot"]
            learned = module.from_slot(learned, first, len(run.model.labels))
        trained = learned.network
    else:
        trained = module.build(run.architecture.backbone_args)
        load_weights(trained, folder / WEIGHTS_FILE)
    network: Any = module.for_export(trained, run.model.decoder, (shape.width, shape.height))
    if "familiarity" in run.model.outputs:
        sizes = network.feature_width, len(run.model.labels)
        network.familiarity = Familiarity(*sizes, "features" in run.model.outputs)
        load_weights(network.familiarity, folder / FAMILIARITY_FILE)
    return network
