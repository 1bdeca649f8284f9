"""What an ONNX classifier says of its classes and input, in its metadata or in files beside it."""

import ast
import json
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from leafedge._support.errors import InputError
from leafedge.data.files.class_names import names_in_metadata
from leafedge.formats.model_files import CONFIG_FILE
from leafedge.imaging.normalisation import channel_statistics
from leafedge.imaging.preprocess import Preprocessing
from leafedge.training.importing.inputs import RAW_PIXELS, UNIT_PIXELS, Stated
from leafedge.training.importing.locate import PROCESSOR_FILE, read_config
from leafedge.training.importing.network import source_module

log = logging.getLogger(__name__)

# The values of Image.NominalPixelRange, from ONNX's own page on metadata.
_PIXEL_RANGES = {
    "nominalrange_0_255": RAW_PIXELS,
    "normalized_0_1": UNIT_PIXELS,
    "normalized_1_1": {"mean": (0.5,) * 3, "std": (0.5,) * 3},
}


def described(path: Path, properties: dict[str, str]) -> tuple[Sequence[str], Stated]:
    """The class names and the input."""
    metadata = {key.lower(): _parsed(text) for key, text in properties.items()}
    if (task := metadata.get("task", "classify")) != "classify" and _is_ultralytics(metadata):
        raise InputError(
            f"{path} is an Ultralytics {task} model, and only classifiers can be imported from "
            "ONNX. For a box detector, import its .pt file."
        )
    lists = {key: v.split(",") if isinstance(v, str) else v for key, v in metadata.items()}
    names = [name.strip() for name in names_in_metadata(lists)]
    if not names and (folder := _folder_of_config(path)):
        log.info(f"reading the description of {path.name} from {folder / CONFIG_FILE}")
        config = read_config(folder)
        if "architecture" in config:
            return names_in_metadata(config), source_module("timm").stated_in(config)
        has_processor = (folder / PROCESSOR_FILE).is_file()
        own = source_module("huggingface").stated_in(folder) if has_processor else Stated()
        return names_in_metadata(config), own
    return names, _stated(path, metadata)


def _stated(path: Path, metadata: dict[str, Any]) -> Stated:
    size = _size(_first(metadata, "imgsz", "img_size", "image_size", "input_size"))
    if _is_ultralytics(metadata) and size:
        mode: Any = "center_crop" if size[0] == size[1] else "stretch_crop"
        resizing = Preprocessing(*size, max(size), "bilinear", mode)
        return Stated(size, **UNIT_PIXELS, resizing=resizing)
    bgr = str(metadata.get("image.bitmappixelformat")).lower() == "bgr8"
    pixel_range = str(metadata.get("image.nominalpixelrange")).lower()
    own = Stated(size, bgr=bgr, **_PIXEL_RANGES.get(pixel_range, {}))
    mean, std = _first(metadata, "mean", "image_mean"), _first(metadata, "std", "image_std")
    if mean is None or std is None:
        return own
    try:
        mean, std = channel_statistics(mean, std)
    except InputError:
        log.warning(
            f"the mean and std in the metadata of {path} cannot be read. Give them with --mean and "
            "--std."
        )
        return own
    return replace(own, mean=mean, std=std)


def _is_ultralytics(metadata: dict[str, Any]) -> bool:
    """YOLOv5 wrote `names` too, but no author, and normalises otherwise."""
    return metadata.get("author") == "Ultralytics"


def _folder_of_config(path: Path) -> Path | None:
    """Optimum writes config.json beside the model, and the hub keeps the model in onnx/."""
    folder = path.parent.parent if path.parent.name == "onnx" else path.parent
    for each in (path.parent, folder):
        with suppress(InputError):
            if {"architecture", "model_type"} & set(read_config(each)):
                return each
    return None


def _size(value: Any) -> tuple[int, int] | None:
    """Libraries write one side, or the height and the width, perhaps with the channels."""
    sides = [side for side in map(int, re.findall(r"\d+", str(value))) if side > 3]
    return (sides[-1], sides[0]) if len(sides) in (1, 2) else None


def _first(metadata: dict[str, Any], *keys: str) -> Any:
    return next((metadata[key] for key in keys if key in metadata), None)


def _parsed(text: str) -> Any:
    """JSON, Python's repr as Ultralytics writes it, or plain text."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            value = parse(text)
            return list(value) if isinstance(value, tuple) else value
    return text
