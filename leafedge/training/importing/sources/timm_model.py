"""A timm classifier: a folder as the hub has it, a training checkpoint, or a bare state dict."""

import argparse
from pathlib import Path
from typing import Any

import timm
from safetensors.torch import load_file
from timm.data import ImageNetInfo, create_transform, infer_imagenet_subset, resolve_data_config
from torch import Tensor, nn

from leafedge._support.errors import InputError
from leafedge.data.files.class_names import names_in_metadata
from leafedge.training.classify.backbones import pretrained_config
from leafedge.training.importing.inputs import Stated, observe, settle
from leafedge.training.importing.locate import WEIGHTS_FILES, read_config
from leafedge.training.importing.network import Foreign
from leafedge.training.importing.options import ImportOptions
from leafedge.training.importing.sources.checkpoints import open_checkpoint, weights_in
from leafedge.training.importing.sources.last_layer import Body, split
from leafedge.training.runs import save_weights


def read(model: str, path: Path, options: ImportOptions, folder: Path) -> Foreign:
    if path.is_dir():
        config = read_config(path)
        file = next((path / name for name in WEIGHTS_FILES if (path / name).is_file()), None)
        if not file:
            raise InputError(f"{model} has no {WEIGHTS_FILES[0]}. Copy the whole folder again.")
        checkpoint = open_checkpoint(file, options.trust_checkpoint)
    else:
        checkpoint = open_checkpoint(path, options.trust_checkpoint)
        config = _config_of(checkpoint)
    named = (checkpoint.get(key) for key in ("arch", "architecture", "model_name"))
    own_name = next((each for each in named if isinstance(each, str) and timm.is_model(each)), None)
    name = options.model or config.get("architecture") or own_name
    if not name:
        raise InputError(
            f"{model} is neither an Ultralytics nor an RF-DETR checkpoint, and names no "
            "architecture. Give `leafedge import` its name, as in --model resnet18."
        )
    usual = pretrained_config(name)
    state, count = _state_of(model, name, checkpoint, usual.classifier)
    arguments = (config.get("model_args") or {}) | options.settings.model_args
    if config.get("global_pool"):
        arguments.setdefault("global_pool", config["global_pool"])
    own = stated_in(config) if config else Stated(usual=_observed(usual.to_dict()))
    feed = settle(model, own, options)
    if usual.fixed_input_size:
        arguments["img_size"] = [feed.preprocessing.height, feed.preprocessing.width]
    arguments |= {"model_name": name, "num_classes": count}
    try:
        network = timm.create_model(**arguments)
        network.load_state_dict(state)
    except (RuntimeError, TypeError, AssertionError, ValueError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{model} does not hold the weights of {name} at this size ({cause}). Check --model "
            "and --size, or give its constructor's arguments with --set model_args={...}."
        ) from error
    save_weights(network.state_dict(), folder / WEIGHTS_FILES[0])
    body, layer = split(model, network, feed)
    names = names_in_metadata(config) or names_in_metadata(checkpoint)
    if not names and path.is_dir() and (subset := infer_imagenet_subset({"num_classes": count})):
        names = tuple(ImageNetInfo(subset).label_descriptions())  # as timm's own tools name them
    licence = config.get("pretrained_cfg", {}).get("license")
    stored = {"timm": arguments, "last_layer": body.last_layer}
    return Foreign(name, names, feed, licence, body, layer, stored)


def open_body(folder: Path, arguments: dict[str, Any], trust: bool) -> nn.Module:
    network = timm.create_model(**arguments["timm"])
    network.load_state_dict(load_file(folder / WEIGHTS_FILES[0]))
    return Body(network, arguments["last_layer"])


def stated_in(config: dict[str, Any]) -> Stated:
    """From a config.json. Older ones hold the input's settings at their top."""
    settings = config.get("pretrained_cfg", config)
    if not all(key in settings for key in ("input_size", "mean", "std")):
        return Stated()
    if side := (config.get("model_args") or {}).get("img_size"):
        settings = settings | {"input_size": (3, *([side] * 2 if isinstance(side, int) else side))}
    return _observed(settings)


def _observed(settings: dict[str, Any]) -> Stated:
    if settings["input_size"][0] != 3:
        raise InputError(
            "the model does not take three channels, and leafedge supports only RGB input"
        )
    return observe(create_transform(**resolve_data_config(pretrained_cfg=settings)))


def _config_of(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """What timm's train.py records, in the form of a config.json."""
    given = checkpoint.get("args")
    flags = vars(given) if isinstance(given, argparse.Namespace) else {}
    if "crop_pct" not in flags or not timm.is_model(str(flags.get("model"))):
        return {}
    defaults = pretrained_config(flags["model"]).to_dict()
    return {
        "architecture": flags["model"],
        "global_pool": flags.get("gp"),
        "model_args": flags.get("model_kwargs"),
        "pretrained_cfg": resolve_data_config(flags, defaults),
    }


def _state_of(
    model: str, name: str, checkpoint: dict[str, Any], classifier: str | tuple[str, ...] | None
) -> tuple[dict[str, Tensor], int]:
    """The weights, and the number of classes."""
    weight = f"{classifier[0] if isinstance(classifier, tuple) else classifier}.weight"
    if not (state := weights_in(checkpoint, weight)):
        raise InputError(
            f"{model} lacks {weight}, the classifier of {name}. Check --model. To train on a bare "
            "backbone, use `leafedge train --weights`. To import a model with a custom head, "
            "export it as ONNX first."
        )
    return state, len(state[weight])
