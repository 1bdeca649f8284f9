"""Named training presets. Any setting can be overridden with `--set NAME=VALUE`."""

import logging
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any, Literal

from msgspec import Meta

from leafedge._support.errors import InputError
from leafedge.formats.run import read_run
from leafedge.runtime.pretrained import DINOV2_S, MOBILENETV3, TORCHVISION_RESNET18, published
from leafedge.runtime.starters import NAMES
from leafedge.training.classify.backbones import input_size, run_named_by
from leafedge.training.settings import PRETRAINED, Amount, Count, Positive, Share, overridden

log = logging.getLogger(__name__)

Tap = Annotated[str, Meta(pattern=r"^(class|mean|max|spread|root):-[1-9]\d*$")]
# The others keep their size with any backbone: a paper's is its method, and a student's its speed.
_AT_THE_BACKBONES_SIZE = ("field", "finetune")


@dataclass(frozen=True)
class Recipe:
    name: str
    method: Literal["probe", "tune"]
    model: str
    weights: str = PRETRAINED
    model_args: dict[str, Any] = field(default_factory=dict)
    taps: tuple[Tap, ...] = ()
    head: Literal["flat", "hilead"] = "flat"
    decoding: Literal["greedy", "joint"] = "greedy"
    scheme: Literal["70/15/15", "80/20"] = "70/15/15"
    target_accuracy: Share = 0.85
    # Mixed precision on a CPU. It is slower unless the CPU has AVX-512 BF16 or AMX.
    cpu_bfloat16: bool = False

    # The input. None takes the value that timm gives for the weights.
    size: Annotated[int, Meta(ge=16)] | None = None
    crop_share: Annotated[float, Meta(gt=0, le=1)] | None = None
    filter: Literal["bilinear", "bicubic"] | None = None
    imagenet_statistics: bool = False

    # probe: a head on the cached features of a frozen backbone
    views: tuple[Literal["zoomed", "boxed_leaf"], ...] = ()
    penalty: Amount = 0.04
    shrinkage: Annotated[float, Meta(ge=0.001)] | None = 0.4  # of the whitening; None turns it off

    # tune: gradient descent through the backbone
    epochs: Positive = 100
    batch_size: Annotated[int, Meta(ge=2)] = 32
    optimiser: Literal["adam", "adamw"] = "adamw"
    head_lr: Amount = 1e-3
    backbone_lr: Amount = 1e-4
    weight_decay: Amount = 1e-4
    schedule: Literal["cosine", "plateau", "one_cycle"] = "cosine"
    min_lr: Amount = 1e-6
    head_epochs: Count = 0  # a first stage, with the backbone frozen
    head_min_lr: Amount = 1e-5
    frozen: tuple[str, ...] = ()  # modules of the backbone that never train
    weighted_sampler: bool = False
    weighted_loss: bool = True
    label_smoothing: Share = 0.0
    patience: Positive = 20
    workers: Count = 4
    square_resize: bool = False  # stretch training photos to a square before cropping
    min_crop_area: Share = 1.0  # below 1, random crops also zoom in
    # Training crops are this share of the input's side. Zoomed crops show a leaf larger than the
    # whole photo does, so a smaller side evens that out, and is quicker.
    train_scale: Annotated[float, Meta(ge=0.25, le=1)] = 1.0
    flip_chance: Share = 0.5
    rotation: Amount = 15.0
    colour_jitter: Share = 0.3
    hue_jitter: Annotated[float, Meta(ge=0, le=0.5)] = 0.1
    grey_chance: Share = 0.05

    def with_overrides(self, overrides: dict[str, Any]) -> "Recipe":
        settings = asdict(self)
        if self.method == "probe" and "epochs" in overrides:
            log.warning(
                f"--epochs is ignored, because the {self.name} recipe fits its head in one step "
                "and has no epochs"
            )
        overrides = _with_timm_model(overrides)
        if overrides.get("model", self.model) != self.model:
            settings |= {"frozen": (), "model_args": {}, "train_scale": 1.0}  # the preset's model's
            if self.name in _AT_THE_BACKBONES_SIZE:
                settings["size"] = input_size(str(overrides["model"]))
        return overridden(Recipe, settings, overrides)


def _with_timm_model(overrides: dict[str, Any]) -> dict[str, Any]:
    """Resolves a short name. A run as `weights`, or a starter as `model`, brings its backbone."""
    overrides = dict(overrides)
    if overrides.get("model") in NAMES:
        overrides = {"weights": overrides.pop("model")} | overrides
    if backbone := published(overrides.get("model", "")):
        overrides["model"] = backbone.timm_name
        if backbone.args:
            overrides.setdefault("model_args", backbone.args)
    if not (folder := run_named_by(str(overrides.get("weights", PRETRAINED)))):
        return overrides
    run = read_run(folder)
    if run.model.kind.finds_boxes:
        raise InputError(f"--weights {folder} is a detector's run, and this needs a classifier's")
    if run.origin.imported:
        raise InputError(
            f"--weights {folder} was imported, and training cannot start from it. Give --model "
            "and a timm model's own file, or use the run as a teacher with `leafedge distill`."
        )
    shape, size = run.architecture, run.model.preprocessing.width
    own = {"model": shape.backbone, "model_args": shape.backbone_args, "taps": shape.taps}
    return own | {"size": size} | overrides


_FIELD = Recipe(
    name="field",
    method="probe",
    model=DINOV2_S.timm_name,
    taps=("class:-1", "mean:-1", "class:-2"),
    views=("zoomed", "boxed_leaf"),
    decoding="joint",
    size=224,
    crop_share=1.0,
)
_FINETUNE = replace(
    _FIELD,
    name="finetune",
    method="tune",
    epochs=20,
    head_epochs=3,
    backbone_lr=2e-5,
    head_lr=5e-4,
    weight_decay=0.05,
    label_smoothing=0.1,
    min_crop_area=0.4,
    colour_jitter=0.2,
    hue_jitter=0.02,
    grey_chance=0.0,
)
_RESNET_EARLY_STAGES = ("conv1", "bn1", "layer1", "layer2")
_MLD = Recipe(
    name="mld",
    method="tune",
    model=TORCHVISION_RESNET18.timm_name,  # timm's own weights barely move at these rates
    head="hilead",
    scheme="80/20",
    size=224,
    crop_share=224 / 256,
    filter="bilinear",
    imagenet_statistics=True,
    optimiser="adam",
    schedule="plateau",
    frozen=_RESNET_EARLY_STAGES,
    weighted_sampler=True,
    patience=10,
    square_resize=True,
)
_GRAPE = Recipe(
    name="grape",
    method="tune",
    model="resnet50",
    size=224,
    crop_share=224 / 256,
    filter="bilinear",
    imagenet_statistics=True,
    batch_size=64,
    head_epochs=5,
    label_smoothing=0.1,
)
RECIPES = {recipe.name: recipe for recipe in (_FIELD, _FINETUNE, _MLD, _GRAPE)}

STUDENT = replace(
    _FINETUNE,
    name="distill",
    model=MOBILENETV3.timm_name,
    # The last two stages' maps. The earlier keeps the texture that tells a new crop's diseases.
    model_args={"features_only": True, "out_indices": [3, 4]},
    taps=(),
    size=192,
    train_scale=5 / 6,
    views=("boxed_leaf",),
    epochs=20,
    head_epochs=0,
    schedule="one_cycle",
    head_lr=4e-3,
    backbone_lr=1e-3,
    frozen=("conv_stem", "bn1", "blocks.0", "blocks.1"),
    label_smoothing=0.0,
    min_crop_area=0.35,
    rotation=0.0,
    colour_jitter=0.15,
    hue_jitter=0.0,
)


def recipe_named(name: str) -> Recipe:
    if name == "mld-tv":  # its name in the study files of version 0.1
        return replace(_MLD, name=name)
    if name not in RECIPES:
        raise InputError(f"there is no recipe {name}. Choose from: {', '.join(RECIPES)}")
    return RECIPES[name]
