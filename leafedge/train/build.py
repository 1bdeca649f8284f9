"""A recipe to an untrained classifier and its description."""

from collections.abc import Sequence

import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from leafedge.errors import InputError
from leafedge.formats.model import ModelSpec, tree_of
from leafedge.formats.run import Architecture
from leafedge.imaging.preprocess import Preprocessing
from leafedge.train.backbones import create_backbone, pretrained_config
from leafedge.train.model import Classifier, Encoder, usable_taps
from leafedge.train.recipes import Recipe


def build_classifier(
    recipe: Recipe, labels: Sequence[str], seed: int
) -> tuple[Classifier, ModelSpec, Architecture]:
    config = pretrained_config(recipe.model)
    size = recipe.size or config.input_size[-1]
    preprocessing = Preprocessing(
        width=size,
        height=size,
        short_side=int(size / (recipe.crop_share or config.crop_pct) + 1e-6),
        filter=recipe.filter or ("bilinear" if config.interpolation == "bilinear" else "bicubic"),
    )
    mean, std = config.mean, config.std
    if recipe.imagenet_statistics:
        mean, std = IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

    torch.manual_seed(seed)
    backbone = create_backbone(recipe.model, size, recipe.weights, recipe.model_args)
    taps = usable_taps(backbone, recipe.taps)
    model = Classifier(Encoder(backbone, mean, std, taps), labels, recipe.head).eval()
    try:
        with torch.no_grad():
            outputs = model(torch.zeros(1, size, size, 3, dtype=torch.uint8))
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"{recipe.model} cannot run at --size {size}: {error}") from error

    hilead = "hilead_joint" if recipe.decoding == "joint" else "hilead_greedy"
    spec = ModelSpec(
        task="classify",
        labels=tuple(labels),
        tree=tree_of(labels),
        decoder="flat" if recipe.head == "flat" else hilead,  # type: ignore[arg-type]
        preprocessing=preprocessing,
        outputs={name: tuple(value.shape) for name, value in outputs.items()},
    )
    architecture = Architecture(
        recipe.model, recipe.model_args, taps, recipe.head, tuple(mean), tuple(std)
    )
    return model, spec, architecture
