"""TensorRT 8.6 to 11, through the named-tensor calls that all of them have."""

import functools
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from leafedge.errors import InputError, LeafedgeError
from leafedge.optional import require
from leafedge.runtime.engines.cuda import CudaError, Gpu
from leafedge.runtime.engines.tensorrt_plan import load_or_build

_JETSON_RELEASE = Path("/etc/nv_tegra_release")
_DTYPES = {
    "FLOAT": "float32",
    "HALF": "float16",
    "UINT8": "uint8",
    "INT32": "int32",
    "INT64": "int64",
}


class NoTensorRtError(LeafedgeError):
    """This is not a Jetson, and it has no TensorRT or no GPU."""


class TensorRtEngine:
    def __init__(self, path: Path, precision: str) -> None:
        trt, self._gpu = _tensorrt_and_gpu()
        weakref.finalize(self, self._gpu.release)
        device = self._gpu.describe()
        self._runtime = trt.Runtime(_logger(trt))  # must outlive its engine
        self._engine = load_or_build(trt, self._runtime, _logger(trt), path, precision, device)
        self._context = self._engine.create_execution_context()
        self._outputs = {}
        for index in range(self._engine.num_io_tensors):
            name = self._engine.get_tensor_name(index)
            dtype = np.dtype(_DTYPES[self._engine.get_tensor_dtype(name).name])
            array, address = self._gpu.allocate(tuple(self._engine.get_tensor_shape(name)), dtype)
            self._context.set_tensor_address(name, address)
            if self._engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT:
                self._input = array, address
            else:
                self._outputs[name] = array, address
        self.info = {
            "runtime": "TensorRT",
            "version": trt.__version__,
            "device": device,
            "compute": precision,
        }

    def run(self, image: np.ndarray) -> dict[str, np.ndarray]:
        self._gpu.make_current()  # the caller may be on another thread
        self._input[0][...] = image
        self._gpu.upload(*self._input)
        if not self._context.execute_async_v3(self._gpu.stream.value):
            raise CudaError("TensorRT could not run the model")
        for array, address in self._outputs.values():
            self._gpu.download(array, address)
        self._gpu.wait()
        return {name: array.copy() for name, (array, _) in self._outputs.items()}


@functools.cache
def _logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given for the life of the process."""
    return trt.Logger(trt.Logger.ERROR)


def _tensorrt_and_gpu() -> tuple[Any, Gpu]:
    try:
        trt = require("tensorrt", "tensorrt")
    except (InputError, ImportError) as error:
        if _JETSON_RELEASE.exists():
            raise InputError(
                "this Jetson's TensorRT is not visible from this Python. Make the venv from "
                "/usr/bin/python3 with --system-site-packages."
            ) from error
        raise NoTensorRtError("TensorRT is not installed") from error
    if tuple(int(part) for part in trt.__version__.split(".")[:2]) < (8, 6) and hasattr(
        trt.BuilderFlag, "FP16"
    ):
        raise InputError(
            f"TensorRT {trt.__version__} is too old: leafedge needs 8.6 or later, "
            "which comes with JetPack 6 and 7. Upgrade JetPack, or export for --target cpu."
        )
    try:
        return trt, Gpu()
    except CudaError as error:
        if _JETSON_RELEASE.exists():
            raise
        raise NoTensorRtError(f"no GPU can be used ({error})") from error
