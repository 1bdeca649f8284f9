"""An engine turns one uint8 NHWC tensor into named tensors, and knows nothing of leaves."""

import logging
from pathlib import Path
from typing import Protocol

import numpy as np

from leafedge.errors import InputError
from leafedge.machine import physical_cores

log = logging.getLogger(__name__)


class Engine(Protocol):
    info: dict[str, str]  # at least "runtime", "version", "device" and "compute"

    def run(self, image: np.ndarray) -> dict[str, np.ndarray]: ...


def open_engine(
    format: str, path: Path, precision: str, threads: int | None = None, checksum: str | None = None
) -> Engine:
    """With the `checksum` of its files, a model that is slow to compile is kept for next time."""
    threads = threads or physical_cores()
    if format == "onnx":
        from leafedge.runtime.engines.onnx import OnnxEngine

        return OnnxEngine(path, threads)
    if format == "openvino":
        from leafedge.runtime.engines.openvino import OpenVinoEngine

        return OpenVinoEngine(path, precision, threads, checksum)
    if format == "tflite":
        from leafedge.runtime.engines.litert import LiteRtEngine

        return LiteRtEngine(path, threads)
    if format == "tensorrt":
        from leafedge.runtime.engines.tensorrt import NoTensorRtError, TensorRtEngine

        try:
            return TensorRtEngine(path, precision)
        except NoTensorRtError as error:
            log.warning(f"{error}, so this TensorRT bundle runs on ONNX Runtime, on the CPU")
            return open_engine("onnx", path, precision, threads)
    raise InputError(f"{path} is in the {format} format, which this leafedge lacks. Upgrade it.")
