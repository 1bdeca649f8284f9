"""The CPU or the GPU that torch trains on."""

import importlib.util
import logging
import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import torch

from leafedge._support.errors import InputError, first_line

log = logging.getLogger(__name__)

_GPU = re.compile(r"cuda|(?:cuda:)?([0-9]{1,2})")


def best_device(name: str = "auto") -> torch.device:
    """`name` is that of --device. Only "auto" gives way to the CPU."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not (match := _GPU.fullmatch("cuda" if name == "auto" else name)):
        raise InputError(f"--device takes auto, cpu, cuda or cuda:NUMBER, not {name}")
    gpu = torch.device("cuda", int(match[1] or 0))
    if not (fault := _fault_of(gpu)):
        return gpu
    if name != "auto":
        raise InputError(f"--device {name} cannot be used. {fault} Or give --device cpu.")
    log.warning(f"using the CPU instead of the GPU, which is slower. {fault}")
    return torch.device("cpu")


def _fault_of(gpu: torch.device) -> str | None:
    """torch calls a GPU available even if it has no code for it, so this runs some."""
    if not torch.cuda.is_available():
        return "torch finds no GPU. Check `nvidia-smi`, and that torch was built for CUDA."
    if gpu.index >= (count := torch.cuda.device_count()):
        return f"The last GPU here is cuda:{count - 1}."
    try:
        torch.ones(1, device=gpu).sum().item()
    except RuntimeError as error:
        if "no kernel image" not in str(error):
            return f"The GPU fails ({first_line(error)}). Check `nvidia-smi`."
        return (
            f"torch {torch.__version__} was not built for the {torch.cuda.get_device_name(gpu)}. "
            "Install a build that supports it: the one for CUDA 12.6 covers the P100, V100 and "
            "GTX 10xx."
        )
    return None


def check_triton_can_compile(device: torch.device) -> None:
    """On Ampere and later GPUs, RF-DETR matches boxes with a kernel that Triton compiles."""
    if device.type != "cuda" or sys.platform != "linux" or not torch.version.cuda:
        return
    if torch.cuda.get_device_capability(device) < (8, 0) or not importlib.util.find_spec("triton"):
        return
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        missing = f"a C compiler ({' or '.join(compilers)})"
    elif not Path(sysconfig.get_config_var("INCLUDEPY"), "Python.h").is_file():
        missing = "Python's header files"
    else:
        return
    raise InputError(
        f"RF-DETR cannot train on this GPU without {missing}. "
        f"Run `sudo apt install gcc python{sysconfig.get_python_version()}-dev`."
    )
