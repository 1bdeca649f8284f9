"""Detectors' presets. Any setting can be overridden with `--set NAME=VALUE`."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from leafedge._support.errors import InputError
from leafedge.runtime.options import SMALLEST_TILE
from leafedge.runtime.starters import FINDER, run_folder
from leafedge.training.settings import PRETRAINED, RANDOM, Amount, Count, Positive, overridden

YOLO_MODELS = ("yolov8n", "yolo11n", "yolo26n", "yolo26s")
RF_DETR = "rfdetr-nano"
DETECTORS = (FINDER, *YOLO_MODELS, RF_DETR)
DINOV2 = "dinov2"  # as `weights`: RF-DETR with only its backbone pretrained
FINDER_IOU = 0.45  # of NMS. At the usual 0.7, a leaf often keeps a second box.
_NOT_FOR_FINDER = (
    "accumulation",
    "ema",
    "min_improvement",
    "skip_best_epochs",
    "model_args",
    "train_args",
)


@dataclass(frozen=True)
class DetectorRecipe:
    name: str
    model: str
    weights: str = PRETRAINED
    size: Annotated[int, Meta(ge=32)] = 640
    epochs: Positive = 100
    batch_size: Positive = 16
    accumulation: Positive = 1  # batches to a step of the optimiser
    patience: Positive = 30
    workers: Count = 4
    training_seed: int | None = None  # None takes --seed, which also splits the photos
    tile: bool | Annotated[int, Meta(ge=SMALLEST_TILE)] = False  # True: tiles of `size`
    nms: bool = True  # False takes YOLO26's NMS-free head
    lr: Amount = 1e-4  # not for YOLO

    # RF-DETR only
    ema: bool = True
    min_improvement: Amount = 0.001
    skip_best_epochs: Count = 0
    model_args: dict[str, Any] = field(default_factory=dict)

    train_args: dict[str, Any] = field(default_factory=dict)  # passed on to the library

    @property
    def family(self) -> str:
        return {FINDER: FINDER, RF_DETR: "rfdetr"}.get(self.model, "yolo")

    @property
    def starting_run(self) -> Path | None:
        """The finder starts from a run, where the libraries' models start from a checkpoint."""
        if self.model != FINDER or self.weights == RANDOM:
            return None
        return run_folder(Path(FINDER if self.weights == PRETRAINED else self.weights))

    @property
    def scheme(self) -> None:
        """No preset for detectors asks for a split of its own."""
        return None

    @property
    def tile_side(self) -> int | None:
        return self.size if self.tile is True else self.tile or None


def detector_recipe(name: str, overrides: dict[str, Any]) -> DetectorRecipe:
    is_for_yolo = name == "grape" or str(overrides.get("weights")).endswith(".pt")
    model = overrides.get("model", "yolo11n" if is_for_yolo else FINDER)
    if model not in DETECTORS:
        raise InputError(f"--model {model} is not a detector. Choose from: {', '.join(DETECTORS)}")
    if name not in _PRESETS:
        raise InputError(f"there is no recipe {name} for detectors. Choose field or grape.")
    if model == FINDER and (unused := [key for key in _NOT_FOR_FINDER if key in overrides]):
        raise InputError(f"{FINDER} has no setting {unused[0]}. Leave it out, or name a --model.")
    preset = _PRESETS[name](model)
    if overrides.get("weights") == DINOV2:
        if model != RF_DETR:
            raise InputError(f"--weights {DINOV2} works only with --model {RF_DETR}")
        preset = replace(preset, size=round(preset.size / 28) * 28)
    recipe = overridden(DetectorRecipe, asdict(preset), overrides)
    step = 28 if recipe.weights == DINOV2 else 32
    if recipe.size % step:
        lower = recipe.size // step * step
        raise InputError(
            f"{model} needs a --size that is a multiple of {step}, such as {lower} or "
            f"{lower + step}"
        )
    if not recipe.nms and not model.startswith("yolo26"):
        raise InputError(f"{model} always uses NMS. nms=false works only with YOLO26.")
    return recipe


def _field(model: str) -> DetectorRecipe:
    if model == FINDER:
        return DetectorRecipe("field", model, size=384, epochs=30, batch_size=8, lr=1.5e-3)
    if model == RF_DETR:
        return DetectorRecipe("field", model, size=384, epochs=50, batch_size=8, patience=15)
    return DetectorRecipe("field", model, nms=not model.startswith("yolo26"))


def _grape(model: str) -> DetectorRecipe:
    if model == FINDER:
        raise InputError(f"the grape paper has no recipe for {FINDER}. Leave out --recipe.")
    paper = DetectorRecipe("grape", model, size=1024)
    if model == RF_DETR:
        return replace(paper, batch_size=2, accumulation=8, patience=20, skip_best_epochs=3)
    # The accumulation and the patience are Ultralytics' defaults, which the paper keeps.
    return replace(paper, batch_size=8, accumulation=8, patience=100, training_seed=1)


_PRESETS = {"field": _field, "grape": _grape}
