"""A torch checkpoint or a safetensors file, and the weights in it."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from leafedge._support.errors import InputError, first_line
from leafedge.formats.files import start_of
from leafedge.training.pickles import open_pickle

# Where checkpoints keep their weights. timm itself prefers the averaged ones.
_STATE_KEYS = ("state_dict_ema", "model_ema", "state_dict", "model_state_dict", "model")


def open_checkpoint(path: Path, trust: bool) -> dict[str, Any]:
    if start_of(path, 9)[8:] == b"{":
        try:
            return load_file(path)
        except SafetensorError as error:
            raise InputError(f"{path} is damaged ({first_line(error)}). Copy it again.") from error
    checkpoint = open_pickle(path, trust)
    if isinstance(checkpoint, nn.Module):
        name = getattr(checkpoint, "pretrained_cfg", {}).get("architecture")
        return {"model": checkpoint, "arch": name}
    if not isinstance(checkpoint, dict):
        raise InputError(f"{path} holds a {type(checkpoint).__name__}, not a model's weights")
    return checkpoint


def weights_in(checkpoint: dict[str, Any], known_key: str) -> dict[str, Tensor]:
    """Without a wrapper's prefix, such as `module.`. Empty if they lack `known_key`."""
    held = (checkpoint.get(key) for key in _STATE_KEYS)
    state = next((each for each in held if isinstance(each, dict | nn.Module)), checkpoint)
    state = state.state_dict() if isinstance(state, nn.Module) else state
    if not (keys := [key for key in state if f".{key}".endswith(f".{known_key}")]):
        return {}
    prefix = min(keys, key=len).removesuffix(known_key)
    return {key.removeprefix(prefix): v for key, v in state.items() if key.startswith(prefix)}
