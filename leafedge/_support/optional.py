"""Imports heavy dependencies on use, with their network reporting switched off first."""

import importlib.util
import os
import shlex
import sys
from types import ModuleType

from leafedge._support.errors import InputError, last_line
from leafedge._support.machine import BOARD_MODEL, package_versions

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
            f"{error.name} is not installed. {how_to_install(extra)}"
        ) from error
    except ImportError as error:
        raise MissingExtraError(
            f"{module} is installed but does not load ({last_line(error)}). Run: leafedge doctor"
        ) from error


def how_to_install(extra: str) -> str:
    if extra == "camera" and BOARD_MODEL.exists():  # pip's OpenCV would hide the system's
        return "In a venv with --system-site-packages, run: sudo apt install python3-opencv"
    if not (version := package_versions("leafedge").get("leafedge")):
        return f'In leafedge\'s source folder, run: pip install ".[{extra}]"'
    # pip finds leafedge itself installed, be it from a folder or a wheel, and adds only the extra.
    wanted = f"leafedge[{extra}]=={version}"
    if importlib.util.find_spec("pip"):
        return "Run: " + shlex.join([sys.executable, "-m", "pip", "install", wanted])
    return "Run: " + shlex.join(["uv", "pip", "install", "--python", sys.executable, wanted])
