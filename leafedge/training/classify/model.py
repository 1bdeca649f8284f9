"""The classifier as it is exported (uint8 pixels in, named outputs out), built from a recipe."""

import logging
from collections.abc import Sequence
from typing import Any

import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from leafedge._support.errors import InputError
from leafedge.formats.model import ModelSpec, tree_of
from leafedge.formats.run import Architecture
from leafedge.imaging.preprocess import Preprocessing
from leafedge.training.classify.backbones import create_backbone, pretrained_config
from leafedge.training.classify.heads import Head, Outputs
from leafedge.training.classify.recipes import Recipe

log = logging.getLogger(__name__)

# Each pools `values` over the `axes` that stand for places in the picture.
_POOLS = {
    "mean": lambda values, axes: values.mean(axes),
    "max": lambda values, axes: values.amax(axes),
    "spread": lambda values, axes: (values - values.mean(axes, keepdim=True)).abs().mean(axes),
    # The square root lets a small lesion count beside the rest of the leaf.
    "root": lambda values, axes: (values.relu().mean(axes) + 1e-3).sqrt(),
}


class Encoder(nn.Module):
    """uint8 NHWC pixels to one feature vector.

    A tap such as "mean:-1" pools a transformer block's patch tokens, and "class:-1" takes its
    class token, or the attention pool's output where there is no class token. Without taps the
    backbone pools as timm has it. If it gives feature maps (`features_only`), a tap names one of
    those, and without taps each is averaged.
    """

    mean: Tensor
    scale: Tensor
    cpu_bfloat16 = False  # for the features that training caches; an export is never affected

    def __init__(
        self, backbone: Any, mean: Sequence[float], std: Sequence[float], taps: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.taps = [(tap.split(":")[0], int(tap.split(":")[1])) for tap in taps]
        if self.gives_maps and not taps:
            self.taps = [("mean", at) for at in range(len(backbone.feature_info.channels()))]
        self.register_buffer("mean", 255 * torch.tensor(mean).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("scale", 1 / (255 * torch.tensor(std).view(1, 3, 1, 1)), False)

    def normalise(self, image: Tensor) -> Tensor:
        # Cast before the permute: TensorRT cannot transpose uint8.
        return (image.float().permute(0, 3, 1, 2) - self.mean) * self.scale

    def forward(self, image: Tensor) -> Tensor:
        pixels = self.normalise(image)
        if self.gives_maps:
            return self.pool_maps(self.backbone(pixels))
        if not self.taps:
            return self.backbone(pixels)
        blocks = sorted({block for _, block in self.taps})
        layers = self.backbone.forward_intermediates(
            pixels,
            indices=blocks,
            return_prefix_tokens=True,
            norm=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        return torch.cat([self._pool(how, layers[blocks.index(at)]) for how, at in self.taps], 1)

    def pool_maps(self, maps: Sequence[Tensor]) -> Tensor:
        return torch.cat([_POOLS[how](maps[at], (2, 3)) for how, at in self.taps], 1)

    def _pool(self, how: str, tokens: Any) -> Tensor:
        if self.backbone.cls_token is None:  # timm then gives the patch tokens alone
            return self.backbone.attn_pool(tokens) if how == "class" else _POOLS[how](tokens, 1)
        patches, prefix = tokens
        return prefix[:, 0] if how == "class" else _POOLS[how](patches, 1)

    @property
    def gives_maps(self) -> bool:
        return _gives_maps(self.backbone)

    @property
    def width(self) -> int:
        if self.gives_maps:
            return sum(self.backbone.feature_info.channels()[at] for _, at in self.taps)
        if self.taps:
            return len(self.taps) * self.backbone.embed_dim
        return getattr(self.backbone, "head_hidden_size", None) or self.backbone.num_features


def _gives_maps(backbone: Any) -> bool:
    return not hasattr(backbone, "forward_head")


def usable_taps(backbone: Any, taps: Sequence[str]) -> tuple[str, ...]:
    """The taps that this backbone has: none unless it gives maps or is a plain transformer."""
    if _gives_maps(backbone) and not any(tap.startswith("class") for tap in taps):
        count = len(backbone.feature_info.channels())
        return tuple(tap for tap in taps if -int(tap.split(":")[1]) <= count)
    if not isinstance(backbone, VisionTransformer):
        return ()
    if backbone.cls_token is None:
        if backbone.attn_pool is None or backbone.num_prefix_tokens:
            return ()
        # The attention pool has learned to read the last block only.
        taps = [tap for tap in taps if tap == "class:-1" or not tap.startswith("class")]
    return tuple(tap for tap in taps if -int(tap.split(":")[1]) <= len(backbone.blocks))


class Classifier(nn.Module):
    def __init__(self, encoder: Encoder, labels: Sequence[str], head: str) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = Head(encoder.width, labels, head)

    def forward(self, image: Tensor) -> Outputs:
        return self.head(self.encoder(image))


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

    log.info(f"loading the backbone {recipe.model}")
    torch.manual_seed(seed)
    backbone = create_backbone(recipe.model, size, recipe.weights, recipe.model_args)
    taps = usable_taps(backbone, recipe.taps)
    model = Classifier(Encoder(backbone, mean, std, taps), labels, recipe.head).eval()
    if recipe.cpu_bfloat16:  # only then an attribute of its own, which changes its cache key
        model.encoder.cpu_bfloat16 = True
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
