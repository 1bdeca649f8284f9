"""Imports heavy dependencies on use, with their network reporting switched off first."""

import importlib
import os
import shlex
import sys
from pathlib import Path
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
_BOARD_MODEL = Path("/sys/firmware/devicetree/base/model")  # a Pi or a Jetson has it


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
            f"{error.name} is not installed. {how_to_install(extra)}"
        ) from error
    except ImportError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise MissingExtraError(
            f"{module} is installed but does not load ({cause}). Run: leafedge doctor"
        ) from error


def how_to_install(extra: str) -> str:
    if extra == "camera" and _BOARD_MODEL.exists():  # pip's OpenCV would hide the system's
        return "In a venv with --system-site-packages, run: sudo apt install python3-opencv"
    for wheel in Path(sys.prefix).parent.glob("wheels/leafedge-*.whl"):  # a bundle's own venv
        return "Run: " + shlex.join([sys.executable, "-m", "pip", "install", f"{wheel}[{extra}]"])
    return f'In leafedge\'s source folder, run: pip install ".[{extra}]"'
