"""Imports heavy dependencies on use, with their network reporting switched off first."""

import importlib
import os
from types import ModuleType

from leafedge.errors import InputError

TELEMETRY_OFF = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "NNCF_CI": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "NO_ALBUMENTATIONS_UPDATE": "1",
}


class MissingExtraError(InputError):
    """An optional dependency is not installed."""


def switch_telemetry_off() -> None:
    os.environ.update(TELEMETRY_OFF)


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra brings it."""
    switch_telemetry_off()
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed. In leafedge's source folder, run: "
            f'pip install ".[{extra}]"'
        ) from error
