"""Finds the files that MODEL names, and tells which library wrote them."""

import json
import re
import shlex
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import timm
from huggingface_hub import hf_hub_download

from leafedge._support.errors import InputError, first_line
from leafedge.data.files.text import read_text
from leafedge.formats.model_files import CONFIG_FILE, MODEL_SUFFIXES, TO_CONVERT
from leafedge.formats.run import RUN_FILE

WEIGHTS_FILES = ("model.safetensors", "pytorch_model.bin")  # as the hub names them
PROCESSOR_FILE, CARD_FILE = "preprocessor_config.json", "README.md"
_SAVED_MODEL, _TFJS_FILE = "saved_model.pb", "model.json"
_TF2ONNX_FLAGS = {".tflite": "--tflite", ".h5": "--keras", ".hdf5": "--keras", ".json": "--tfjs"}
DETECTORS = ("yolo", "rfdetr")
_HUB_PREFIX = re.compile(r"hf[-_]hub:|hf://|https://huggingface\.co/")


def locate(model: str) -> Path:
    """A file, or a folder with a config.json. A hub id is downloaded."""
    path = Path(model).expanduser()
    if path.exists():
        is_part = path.name in (*WEIGHTS_FILES, CONFIG_FILE) and path.is_file()
        return path.parent if is_part and path.with_name(CONFIG_FILE).is_file() else path
    if prefix := _HUB_PREFIX.match(model):
        return _download(model[prefix.end() :])
    if path.suffix.lower() not in MODEL_SUFFIXES:  # or a mistyped path would go to the hub
        if re.fullmatch(r"\w[\w.-]*/[\w.-]+", model) and not path.parent.exists():
            return _download(model)
        if "." in model and timm.is_model(model):
            return _download(f"timm/{model}")
    raise InputError(f"{model} does not exist. Give a model's file, its folder or its hub id.")


def source_of(path: Path) -> str:
    """One of DETECTORS, or the name of a classifier's source."""
    if (path / RUN_FILE).is_file():
        raise InputError(f"{path} is a run already. Give it to `leafedge export`.")
    if path.suffix.lower() in TO_CONVERT or path.name == _TFJS_FILE:
        raise _needs_converting(path)
    if path.is_dir():
        if not (path / CONFIG_FILE).is_file() and (inside := _model_to_convert(path)):
            raise _needs_converting(inside)
        return "timm" if "architecture" in read_config(path) else "huggingface"
    if path.suffix.lower() == ".onnx":
        return "onnx"
    names = _pickled_names(path)
    if b"ultralytics." in names:
        return "ultralytics" if b"ClassificationModel" in names else "yolo"
    return "rfdetr" if b"refpoint_embed" in names else "timm"


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG_FILE
    if not path.is_file():
        raise InputError(
            f"{folder} has no {CONFIG_FILE}, so it is not a timm or Hugging Face model folder. "
            "Give the path of the model's file instead."
        )
    try:
        return dict(json.loads(read_text(path)))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Save the model again.") from error


def _pickled_names(path: Path) -> bytes:
    """The start of a torch file's pickle, which is not run. Other files have none."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if any(name.endswith("/constants.pkl") for name in names):  # TorchScript
            raise _needs_converting(path)
        if not (name := next((name for name in names if name.endswith("/data.pkl")), None)):
            raise InputError(
                f"{path} is a zip archive, which holds {', '.join(names[:6]) or 'nothing'}. Unpack "
                "it, and give the model's file or folder."
            )
        with archive.open(name) as pickle:
            return pickle.read(2**24)
    return b""


def _model_to_convert(folder: Path) -> Path | None:
    """As in Teachable Machine's downloads, once they are unpacked."""
    patterns = (_SAVED_MODEL, f"*/{_SAVED_MODEL}", _TFJS_FILE, "*.tflite", "*.h5")
    return next((file for pattern in patterns for file in folder.glob(pattern)), None)


def _needs_converting(path: Path) -> InputError:
    suffix = path.suffix.lower()
    if path.name == _SAVED_MODEL:
        path, flag = path.parent, "--saved-model"
    else:
        flag = _TF2ONNX_FLAGS.get(suffix, "")
    if flag:
        command = ["python", "-m", "tf2onnx.convert", flag, str(path), "--output", "model.onnx"]
        how = f"Install tf2onnx and TensorFlow, convert it with `{shlex.join(command)}`"
    elif suffix == ".keras":
        how = 'Export it in Keras with model.export("model.onnx", format="onnx")'
    else:
        how = "Export the model that it was made from as ONNX"
    return InputError(f"leafedge cannot import {path} as it is. {how}, and import the .onnx file.")


def _download(repository: str) -> Path:
    try:
        folder = Path(hf_hub_download(repository, CONFIG_FILE)).parent
        if not _fetched(repository, WEIGHTS_FILES[0]):
            hf_hub_download(repository, WEIGHTS_FILES[1])
    except Exception as error:  # the hub's client raises many kinds
        raise InputError(
            f"{repository} is not a local file or folder, and could not be downloaded from the "
            f"Hugging Face hub ({first_line(error)}). Check the name and the network."
        ) from error
    for name in (PROCESSOR_FILE, CARD_FILE):
        _fetched(repository, name)
    return folder


def _fetched(repository: str, name: str) -> bool:
    with suppress(Exception):  # a model need not have the file
        return bool(hf_hub_download(repository, name))
    return False
