"""Other libraries' models, as far as they can be told by their names."""

import shlex
from pathlib import Path

from leafedge._support.errors import InputError

CONFIG_FILE = "config.json"  # in a timm or Hugging Face model's folder
TO_CONVERT = (".h5", ".hdf5", ".keras", ".pb", ".tflite", ".engine", ".xml", ".torchscript")
MODEL_SUFFIXES = (".onnx", ".pt", ".pth", ".tar", ".ckpt", ".bin", ".safetensors", *TO_CONVERT)


def refuse_foreign_model(path: Path, noun: str) -> None:
    """For a model that was given in place of a run or a bundle, which `noun` names."""
    own_file = f"{noun}.json"
    if path.is_file():
        suffixes = [each.lower() for each in path.suffixes]
        is_model = path.suffix.lower() in MODEL_SUFFIXES and suffixes[-1:] != [".tar"]
        is_model = is_model or suffixes[-2:] == [".pth", ".tar"]  # as timm names checkpoints
        if is_model and path.with_name(own_file).is_file():
            raise InputError(f"{path} is one file of a {noun}. Give its folder, {path.parent}.")
    else:
        is_model = (path / CONFIG_FILE).is_file() and not (path / own_file).is_file()
    if is_model:
        command = shlex.join(["leafedge", "import", str(path), "--out", "RUN"])
        raise InputError(
            f"{path} is a model, not a {noun}. Import it as a run with `{command}`, then make "
            "a bundle with `leafedge export`."
        )
