"""For each task, how a model is trained and how the trained one is opened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leafedge.data.load import load_manifest
from leafedge.data.options import DataOptions
from leafedge.data.shortcuts import refuse_shortcuts
from leafedge.formats.manifest import Manifest
from leafedge.formats.model import CLASSIFICATION, DETECTION, TASKS
from leafedge.formats.run import Run, read_run
from leafedge.runtime.backends import Engine
from leafedge.training.classify.classifier import train_classifier
from leafedge.training.classify.model import Classifier
from leafedge.training.classify.recipes import recipe_named
from leafedge.training.detect.detector import load_network, train_detector
from leafedge.training.detect.recipes import detector_recipe
from leafedge.training.engines import NetworkEngine, TorchEngine
from leafedge.training.runs import check_destination, load_run

if TYPE_CHECKING:  # the imports above explain a missing torch
    from torch import nn


@dataclass(frozen=True)
class Trainer:
    """`train` is given the seed and --device. Each bool is whether to trust a pickle."""

    recipe: Callable[[str, dict[str, Any]], Any]  # from a preset's name and overrides
    train: Callable[[Manifest, Any, Path | None, int, str, bool], Path | None]
    load: Callable[[Path, Run, bool], "nn.Module"]


TRAINERS = {
    CLASSIFICATION: Trainer(
        lambda name, overrides: recipe_named(name).with_overrides(overrides),
        lambda data, recipe, out, seed, device, _: train_classifier(
            data, recipe, out, seed, device
        ),
        lambda folder, _, trust: load_run(folder, trust)[1],
    ),
    DETECTION: Trainer(detector_recipe, train_detector, load_network),
}


def train_from_data(
    data: Sequence[str],
    preset: str,
    overrides: dict[str, Any],
    options: DataOptions,
    out: Path | None,
    device: str,
    trust_checkpoint: bool,
    allow_shortcuts: bool,
) -> Path | None:
    """Returns the run's folder; under torchrun, only in the first process."""
    trainer = TRAINERS[TASKS[options.task]]
    recipe = trainer.recipe(preset, overrides)
    check_destination(data, out)
    manifest = load_manifest(data, replace(options, scheme=options.scheme or recipe.scheme))
    if not allow_shortcuts:
        refuse_shortcuts(manifest.in_split("train", "val"))
    return trainer.train(manifest, recipe, out, options.seed, device, trust_checkpoint)


def load_trained(folder: Path, trust_checkpoint: bool = False) -> tuple[Run, "nn.Module"]:
    """The model takes uint8 NHWC pixels, and gives the outputs that the run names."""
    run = read_run(folder)
    return run, TRAINERS[run.model.kind].load(folder, run, trust_checkpoint)


def trained_engine(model: "nn.Module") -> Engine:
    return TorchEngine(model) if isinstance(model, Classifier) else NetworkEngine(model)
