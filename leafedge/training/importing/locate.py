"""Finds the files that MODEL names, and tells which library wrote them."""

import json
import re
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
    if path.suffix.lower() in TO_CONVERT or (path / "saved_model.pb").is_file():
        raise _needs_converting(path)
    if path.is_dir():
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
    with suppress(zipfile.BadZipFile, StopIteration), zipfile.ZipFile(path) as archive:
        if any(name.endswith("/constants.pkl") for name in archive.namelist()):  # TorchScript
            raise _needs_converting(path)
        name = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
        with archive.open(name) as pickle:
            return pickle.read(2**24)
    return b""


def _needs_converting(path: Path) -> InputError:
    return InputError(
        f"{path} is not a timm, Hugging Face, Ultralytics, RF-DETR or ONNX model. Export it as "
        'ONNX, in Keras with model.export("model.onnx", format="onnx"), and import that.'
    )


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
