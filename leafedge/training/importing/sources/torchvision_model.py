"""The weights of one of torchvision's own classifiers, whose layers timm names differently."""

import logging
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision import models

from leafedge._support.errors import InputError
from leafedge.data.files.class_names import names_in_metadata
from leafedge.training.importing.inputs import Stated, observe, settle
from leafedge.training.importing.locate import WEIGHTS_FILES
from leafedge.training.importing.network import Foreign
from leafedge.training.importing.options import ImportOptions
from leafedge.training.importing.sources.checkpoints import open_checkpoint, weights_in
from leafedge.training.importing.sources.last_layer import Body, split
from leafedge.training.runs import save_weights

log = logging.getLogger(__name__)

# timm reads the first three. The others scale their pixels in a way that weights do not show.
_LEFT_OUT = ("resne", "wide_resnet", "densenet", "inception", "googlenet")
# These are tried whatever --model says, which is slow for all the others.
_COMMON, _THEIR_FIRST_KEY = ("mobilenet", "efficientnet", "convnext"), "features.0.0.weight"

Weights = dict[str, Tensor]


def architecture_of(path: Path, options: ImportOptions) -> str | None:
    """None if the file does not hold torchvision's weights."""
    checkpoint = open_checkpoint(path, options.trust_checkpoint)
    known = [name for name in models.list_models(models) if not name.startswith(_LEFT_OUT)]
    names = [name for name in known if name == options.model]
    if weights_in(checkpoint, _THEIR_FIRST_KEY):
        names += [name for family in _COMMON for name in known if name.startswith(family)]
    for name in names:
        empty = _empty(name)
        weights, head = _weights_for(empty, checkpoint), _head_of(empty)
        if _shapes(weights, but=head) == _shapes(empty.state_dict(), but=head):
            return name
    return None


def read(model: str, path: Path, options: ImportOptions, folder: Path) -> Foreign:
    """`options.model` is what `architecture_of` found."""
    name, checkpoint = str(options.model), open_checkpoint(path, options.trust_checkpoint)
    log.info(f"{model} holds the weights of torchvision's {name}")
    empty = _empty(name)
    weights, head = _weights_for(empty, checkpoint), _head_of(empty)
    try:
        network = _built(name, weights)
    except (RuntimeError, IndexError) as error:
        raise InputError(
            f"{model} is torchvision's {name}, but its `{head}` is missing or has other layers, "
            "which weights alone do not describe. Export the model as ONNX, and import that."
        ) from error
    usual = observe(next(iter(models.get_model_weights(name))).transforms())
    feed = settle(model, Stated(usual=usual), options)
    save_weights(weights, folder / WEIGHTS_FILES[0])
    body, layer = split(model, network, feed)
    stored = {"torchvision": name, "last_layer": body.last_layer}
    return Foreign(name, names_in_metadata(checkpoint), feed, None, body, layer, stored)


def open_body(folder: Path, arguments: dict[str, Any], trust: bool) -> nn.Module:
    network = _built(arguments["torchvision"], load_file(folder / WEIGHTS_FILES[0]))
    return Body(network, arguments["last_layer"])


def _built(name: str, weights: Weights) -> nn.Module:
    """Fine-tuning replaces the head's last layer, or the whole head with one layer."""
    head = _head_of(_empty(name))
    layers = sorted(k for k, v in weights.items() if k.startswith(f"{head}.") and v.dim() > 1)
    last = layers[-1]
    network = models.get_model(name, num_classes=len(weights[last]))
    if len(layers) == 1 and last != list(network.state_dict())[-2]:
        setattr(network, head, nn.Linear(weights[last].shape[1], len(weights[last])))
        place = last.removesuffix("weight")
        weights = {key.replace(place, f"{head}."): value for key, value in weights.items()}
    network.load_state_dict(weights)
    return network


def _empty(name: str) -> nn.Module:
    with torch.device("cpu" if name.startswith("regnet") else "meta"):  # RegNet computes its widths
        return models.get_model(name)


def _head_of(network: nn.Module) -> str:
    return list(network.state_dict())[-1].partition(".")[0]


def _weights_for(network: nn.Module, checkpoint: dict[str, Any]) -> Weights:
    return weights_in(checkpoint, next(iter(network.state_dict())))


def _shapes(weights: Weights, but: str) -> dict[str, Any]:
    """Older files do not count their batches."""
    return {
        key: getattr(value, "shape", None)
        for key, value in weights.items()
        if not key.startswith(f"{but}.") and not key.endswith("num_batches_tracked")
    }
