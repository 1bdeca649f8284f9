import contextlib
import os
import platform
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import numpy as np

from leafedge._support.machine import describe_machine
from leafedge._support.optional import require
from leafedge.formats.files import start_of

# With this entry in a model's metadata, XNNPACK computes in FP16 on a CPU that has the arithmetic.
FP16_KEY, FP16_VALUE = b"reduced_precision_support", b"fp16accfp16"
_HEADER_BYTES = 2**16  # the metadata's keys are stored before the weights


class LiteRtEngine:
    def __init__(self, path: Path, precision: str, threads: int, checksum: str | None) -> None:
        litert = import_runtime()
        with _without_info_lines():
            interpreter = litert.Interpreter(str(path), num_threads=threads)
            interpreter.allocate_tensors()
            self._runner = interpreter.get_signature_runner()
        (self._input,) = self._runner.get_input_details()
        self.info = {
            "runtime": "LiteRT",
            "version": require("ai_edge_litert", "litert").__version__,
            "device": "CPU",
            "compute": "f16" if _computes_in_fp16(path) else "f32",
            "threads": str(threads),
        }

    def run(self, image: np.ndarray) -> dict[str, np.ndarray]:
        return self._runner(**{self._input: image})


def _computes_in_fp16(path: Path) -> bool:
    """By XNNPACK's own rule, since LiteRT does not tell."""
    if FP16_KEY not in start_of(path, _HEADER_BYTES):
        return False
    is_apple_silicon = platform.machine() == "arm64"
    return is_apple_silicon or "asimdhp" in describe_machine()["cpu_features"].split()


def import_runtime() -> ModuleType:
    with warnings.catch_warnings():  # on Python 3.10, it announces the end of its support
        warnings.simplefilter("ignore", FutureWarning)
        return require("ai_edge_litert.interpreter", "litert")


@contextlib.contextmanager
def _without_info_lines() -> Iterator[None]:
    """LiteRT announces XNNPACK on the process's stderr, and has no switch for that."""
    with contextlib.ExitStack() as stack:
        try:
            stderr = stack.enter_context(os.fdopen(os.dup(2), "wb"))
            caught = stack.enter_context(tempfile.TemporaryFile())
        except OSError:  # there is no stderr, or nowhere to write
            yield
            return
        os.dup2(caught.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            caught.seek(0)
            stderr.writelines(line for line in caught if not line.startswith(b"INFO: "))
