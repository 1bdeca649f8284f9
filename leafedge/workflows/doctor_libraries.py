"""Whether the runtimes and camera libraries load. A child process tries, as a bad one may crash."""

import importlib.util
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from leafedge.optional import how_to_install, switch_telemetry_off

SYSTEM_PYTHON = Path("/usr/bin/python3")
_PATIENCE_S = 120
_USE_SYSTEM_PYTHON = (
    f"Run the bundle's install.sh, or: {SYSTEM_PYTHON} -m venv --system-site-packages .venv"
)


@dataclass(frozen=True)
class Finding:
    state: Literal["ok", "absent", "warning", "FAILED"]
    subject: str
    detail: str
    fix: str | None = None


@dataclass(frozen=True)
class Library:
    name: str
    module: str
    extra: str | None = None
    apt_package: str | None = None  # which brings it on a Jetson or a Pi
    describe: str = "library.__version__.split('-')[0]"  # an expression


RUNTIMES = {
    "onnx": Library("ONNX Runtime", "onnxruntime", "onnx"),
    "openvino": Library("OpenVINO", "openvino", "openvino"),
    "tflite": Library("LiteRT", "ai_edge_litert", "litert"),
    "tensorrt": Library("TensorRT", "tensorrt", "tensorrt", "nvidia-jetpack"),
}
OPENCV = Library(
    "OpenCV",
    "cv2",
    "camera",
    "python3-opencv",
    "library.__version__ + (', with GStreamer' if library.videoio_registry.hasBackend("
    "library.CAP_GSTREAMER) else ', without GStreamer')",
)
PICAMERA2 = Library("picamera2", "picamera2", None, "python3-picamera2", "'loads'")


def examine_library(library: Library, on_board: bool) -> Finding:
    """`on_board` means that it should come from the system, not from pip."""
    if importlib.util.find_spec(library.module) is None:
        return _absent(library, on_board)
    loads, said = _run(
        sys.executable, f"import {library.module} as library; print({library.describe})"
    )
    if not loads:
        if "numpy" in said and not np.__version__.startswith("1."):
            fix = f'It was built for numpy 1. Run: {sys.executable} -m pip install "numpy<2"'
        else:
            fix = f"Remove it and install it again. {_how_to_get(library, on_board)}"
        return Finding("warning", library.name, f"does not load: {said}", fix)
    if on_board and said.endswith("without GStreamer"):
        fix = (
            "This is pip's OpenCV, which hides the system's. Run: "
            f"{sys.executable} -m pip uninstall opencv-python opencv-python-headless"
        )
        return Finding("warning", library.name, said, fix)
    return Finding("ok", library.name, said)


def _absent(library: Library, on_board: bool) -> Finding:
    if on_board and _run(str(SYSTEM_PYTHON), f"import {library.module}")[0]:
        detail = "the system's Python has it, and this one cannot see it"
        return Finding("absent", library.name, detail, _USE_SYSTEM_PYTHON)
    return Finding("absent", library.name, "not installed", _how_to_get(library, on_board))


def _how_to_get(library: Library, on_board: bool) -> str:
    if library.extra and not on_board:
        return how_to_install(library.extra)
    return f"Run: sudo apt install {library.apt_package}"


def _run(python: str, code: str) -> tuple[bool, str]:
    """Whether the code ran, and the last line that it printed."""
    switch_telemetry_off()
    try:
        done = subprocess.run(
            [python, "-c", code], capture_output=True, errors="replace", timeout=_PATIENCE_S
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    said = (done.stderr if done.returncode else done.stdout).strip().rpartition("\n")[2]
    return not done.returncode, said or f"it crashed with code {done.returncode}"
