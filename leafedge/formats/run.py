"""Run: a trained model with all that is needed to export or repeat it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from leafedge._support.errors import InputError
from leafedge.formats.documents import DocumentFormat
from leafedge.formats.model import FEATURES, ModelSpec, Origin, unsupported_in_model
from leafedge.formats.model_files import refuse_foreign_model
from leafedge.formats.upgrades import upgrade_model

RUN_FILE = "run.json"
WEIGHTS_FILE = "weights.safetensors"
FINGERPRINTS_FILE = "fingerprints.bin"
RUNS_FOLDER = Path("runs")
BACKBONE_PREFIX = "encoder.backbone."  # of the names of a classifier's weights


@dataclass(frozen=True)
class Architecture:
    """Rebuilds the network that the weights fit."""

    backbone: str
    backbone_args: dict[str, Any]
    taps: tuple[str, ...]
    head: str  # "flat" or "hilead"; for a detector, "yolo" or "rfdetr"
    mean: tuple[float, ...]
    std: tuple[float, ...]
    backbone_stored: bool = True  # otherwise it is the published one, fetched from the hub
    # For an imported model: the library that opens it, and whether it takes blue first.
    source: str | None = field(default=None, metadata={"omit_default": True})
    bgr: bool = field(default=False, metadata={"omit_default": True})


@dataclass(frozen=True)
class ValidationScore:
    """A detector has `ok_share` and the last two figures, and a classifier all but those two."""

    photos: int
    accuracy: float | None = None
    macro_f1: float | None = None
    ok_share: float | None = None
    ok_accuracy: float | None = None
    sick_ok_healthy: float | None = None
    map50: float | None = None
    map50_95: float | None = None


@dataclass(frozen=True)
class Run:
    created: str
    origin: Origin
    model: ModelSpec
    architecture: Architecture
    recipe: dict[str, Any]
    seed: int
    history: tuple[dict[str, float], ...]
    validation: dict[str, ValidationScore]  # by region
    versions: dict[str, str]
    cross_validated: bool = False  # `validation` also covers the training photos, out of fold


_FEATURES: dict[str, Callable[[Run], bool]] = {
    **FEATURES,
    "imported_network": lambda run: run.architecture.source is not None,
}
RUN = DocumentFormat("run", 1, Run, _FEATURES, unsupported_in_model, upgrade_model)


def read_run(folder: Path) -> Run:
    if not (folder / RUN_FILE).is_file():
        refuse_foreign_model(folder, "run")
        raise InputError(
            f"{folder} is not a run: it has no {RUN_FILE}. `leafedge train` makes one."
        )
    return RUN.read(folder / RUN_FILE)


def finished_runs(parent: Path = RUNS_FOLDER) -> list[Path]:
    """The runs in `parent`, newest first."""
    folders = [file.parent for file in parent.glob(f"[!.]*/{RUN_FILE}")]
    return sorted(folders, key=lambda folder: read_run(folder).created, reverse=True)
