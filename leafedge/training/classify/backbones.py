"""timm backbones and their starting weights."""

import difflib
import logging
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from leafedge._support.errors import InputError, first_line
from leafedge.formats.run import BACKBONE_PREFIX, WEIGHTS_FILE, read_run
from leafedge.runtime.pretrained import BACKBONES, in_timm_names, published, weights_file
from leafedge.runtime.starters import run_folder
from leafedge.training.settings import PRETRAINED, RANDOM

# timm warns of the classifier's unused weights. Missing ones are found here, and are an error.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)


def create_backbone(name: str, size: int, weights: str, args: dict[str, Any]) -> Any:
    """A timm model without its classifier. `weights` is "pretrained", "none", a file or a run."""
    if weights == RANDOM:
        return _build(name, size, args)
    if run := run_named_by(weights):
        return _build_from_run(name, size, args, run)
    if weights != PRETRAINED:
        return _build_from_file(name, size, args, Path(weights))
    _build(name, size, args | {"device": "meta"})  # a bad name or size is no download fault
    try:
        if not (pinned := published(name)):
            return _build(name, size, args | {"pretrained": True})
        return _build_from_file(name, size, args, weights_file(pinned))
    except InputError:
        raise
    except Exception as error:  # timm and the hub client raise many kinds
        raise InputError(
            f"could not get pretrained weights for {name} ({first_line(error)}). Check the "
            "network, or give --weights FILE. --weights none starts from random weights."
        ) from error


def run_named_by(weights: str) -> Path | None:
    """The run's folder, if `weights` is one or a starter's name."""
    folder = run_folder(Path(weights))
    return folder if weights not in (PRETRAINED, RANDOM) and folder.is_dir() else None


def pretrained_config(name: str) -> Any:
    """timm's record of the size, statistics and licence that go with the weights."""
    if not timm.is_model(name):
        known = {*timm.list_models(), *(each.short_name for each in BACKBONES)}
        nearest = difflib.get_close_matches(name, sorted(known), 3)
        hint = f" Nearest: {', '.join(nearest)}." if nearest else ""
        raise InputError(f"--model {name} is not a timm model.{hint}")
    try:
        return timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError as error:
        raise InputError(f"--model {name}: {error}") from error


def input_size(name: str) -> int:
    """The side of the input that goes with the weights."""
    return pinned.size if (pinned := published(name)) else pretrained_config(name).input_size[-1]


def _build(name: str, size: int, args: dict[str, Any]) -> Any:
    sized: dict[str, Any] = {"img_size": size} if pretrained_config(name).fixed_input_size else {}
    try:
        backbone = timm.create_model(name, num_classes=0, **sized, **args)
    except (TypeError, AssertionError) as error:
        raise InputError(f"cannot build {name} at {size} px: {error}") from error
    patch = getattr(getattr(backbone, "patch_embed", None), "patch_size", (1,))[0]
    if size % patch:
        lower = max(patch, size // patch * patch)
        raise InputError(
            f"{name} reads {patch} px patches, so --size must be a multiple of {patch}, "
            f"such as {lower} or {lower + patch}"
        )
    return backbone


def _build_from_run(name: str, size: int, args: dict[str, Any], folder: Path) -> nn.Module:
    stored = read_run(folder).architecture
    if stored.backbone != name:
        raise InputError(f"{folder} holds a {stored.backbone}, not a {name}. Leave --model out.")
    if not stored.backbone_stored:
        return create_backbone(name, size, PRETRAINED, args)
    return _build_from_file(name, size, args, folder / WEIGHTS_FILE)


def _build_from_file(name: str, size: int, args: dict[str, Any], path: Path) -> nn.Module:
    state = _read_weights(path)
    with torch.random.fork_rng(devices=[]):
        untouched = _build(name, size, args).state_dict()
    source = {"pretrained": True, "pretrained_cfg_overlay": {"state_dict": dict(state)}}
    try:
        backbone = _build(name, size, args | source)
    except (RuntimeError, KeyError) as error:
        raise InputError(f"{path} does not hold {name} weights: {first_line(error)}") from error
    # timm may rename keys, and passes over missing ones when it drops the classifier.
    missing = [
        key
        for key, value in backbone.named_parameters()
        if key not in state and value.ndim > 1 and torch.equal(value, untouched[key])
    ]
    if missing:
        raise InputError(f"{path} does not hold {name} weights: it lacks {missing[0]}")
    return backbone


def _read_weights(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise InputError(f"--weights {path} is not a file of weights")
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
        state: Any = (
            load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
        )
        state = state.get("state_dict", state.get("model", state))
        state = {key.removeprefix("module."): value.float() for key, value in state.items()}
    except Exception as error:
        raise InputError(
            f"{path} is not a safetensors file or a plain state dict: {first_line(error)}"
        ) from error
    if in_a_run := [key for key in state if key.startswith(BACKBONE_PREFIX)]:
        return {key.removeprefix(BACKBONE_PREFIX): state[key] for key in in_a_run}
    arrays = in_timm_names({key: value.detach().numpy() for key, value in state.items()})
    return {key: torch.from_numpy(value) for key, value in arrays.items()}
