"""TensorRT 8.6 to 11, through the named-tensor calls that all of them have.

A plan is built from ONNX on first use, and kept for next time. So is the reason why one failed.
"""

import contextlib
import functools
import logging
import re
import shutil
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from leafedge._support.errors import InputError, LeafedgeError
from leafedge._support.machine import JETSON_RELEASE, cache_dir
from leafedge._support.optional import require
from leafedge.formats.files import sha256_of
from leafedge.runtime.backends import Engine
from leafedge.runtime.backends.compiled_cache import CompiledCache
from leafedge.runtime.backends.cuda import CudaError, Gpu
from leafedge.runtime.backends.onnx_engine import OnnxEngine

log = logging.getLogger(__name__)

_DTYPES = {
    "FLOAT": "float32",
    "HALF": "float16",
    "UINT8": "uint8",
    "INT32": "int32",
    "INT64": "int64",
}
_JETPACK_OF_RELEASE = {32: 4, 34: 5, 35: 5, 36: 6, 38: 7, 39: 7}
_OLDEST_RELEASE = 36
_FAILED_BUILDS = "tensorrt-failures"  # a folder of the cache
UPGRADE = "Flash JetPack 6 or 7, which run on Orin and Thor, or export for --target cpu."


class NoTensorRtError(LeafedgeError):
    """This is not a Jetson, and it has no TensorRT or no GPU."""


class TensorRtEngine:
    def __init__(self, path: Path, precision: str) -> None:
        trt, self._gpu = _tensorrt_and_gpu()
        weakref.finalize(self, self._gpu.release)
        device = self._gpu.describe()
        self._runtime = trt.Runtime(_logger(trt))  # must outlive its engine
        self._engine = _load_or_build(trt, self._runtime, path, precision, device)
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise CudaError(f"{device} has too little free memory for {path}")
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


def open_engine(path: Path, precision: str, threads: int, checksum: str | None) -> Engine:
    try:
        return TensorRtEngine(path, precision)
    except NoTensorRtError as error:
        log.warning(f"{error}, so this TensorRT bundle runs on ONNX Runtime, on the CPU")
        return OnnxEngine(path, precision, threads, checksum)


@functools.cache
def _logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given for the life of the process."""
    return trt.Logger(trt.Logger.ERROR)


def _tensorrt_and_gpu() -> tuple[Any, Gpu]:
    jetpack = describe_jetpack() if is_jetson() else None
    try:
        trt = import_runtime()
    except InputError as error:
        if jetpack:
            raise InputError(
                f"the TensorRT of {jetpack} does not load in this Python. Run `sudo apt install "
                "nvidia-jetpack`, and make the venv from /usr/bin/python3 with "
                "--system-site-packages, as a bundle's install.sh does."
            ) from error
        raise NoTensorRtError("TensorRT is not installed") from error
    if _version_of(trt) < (8, 6):
        fix = UPGRADE if jetpack else "Upgrade it."
        raise InputError(
            f"leafedge needs TensorRT 8.6 or later, and this is {trt.__version__}. {fix}"
        )
    try:
        return trt, Gpu()
    except CudaError as error:
        if jetpack:
            raise InputError(
                f"this Jetson's GPU cannot be used: {error}. Run `sudo usermod -aG video,render "
                "$USER` and log in again. A container needs `--runtime nvidia`."
            ) from error
        raise NoTensorRtError(f"no GPU can be used ({error})") from error


def is_jetson() -> bool:
    return JETSON_RELEASE.exists()


def describe_jetpack() -> str:
    """Such as "JetPack 6 (Jetson Linux R36)". One that is too old is refused."""
    match = re.match(r"# R(\d+)", JETSON_RELEASE.read_text(errors="replace"))
    if not match:
        return "JetPack of an unknown version"
    release = int(match[1])
    name = f"Jetson Linux R{release}"
    if release in _JETPACK_OF_RELEASE:
        name = f"JetPack {_JETPACK_OF_RELEASE[release]} ({name})"
    if release < _OLDEST_RELEASE:
        raise InputError(f"{name} is too old for leafedge's TensorRT models. {UPGRADE}")
    return name


def build_plan(trt: Any, logger: Any, model: Path, precision: str) -> bytes:
    builder = trt.Builder(logger)
    network_flags, builder_flags = _flags(trt, precision)
    network = builder.create_network(
        sum(1 << int(getattr(trt.NetworkDefinitionCreationFlag, flag)) for flag in network_flags)
    )
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(model.read_bytes()):
        raise LeafedgeError(
            f"TensorRT {trt.__version__} cannot read {model}: {parser.get_error(0)}"
        )
    config = builder.create_builder_config()
    for flag in builder_flags:
        config.set_flag(getattr(trt.BuilderFlag, flag))
    if "OBEY_PRECISION_CONSTRAINTS" in builder_flags:
        for layer in _fp32_layers(trt, network):
            layer.precision = trt.DataType.FLOAT
            layer.set_output_type(0, trt.DataType.FLOAT)
    if precision == "fp32" and hasattr(trt.BuilderFlag, "TF32"):
        config.clear_flag(trt.BuilderFlag.TF32)  # on by default, with FP16's 10-bit mantissa
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise LeafedgeError(f"TensorRT {trt.__version__} could not build an engine from {model}")
    return bytes(plan)


def import_runtime() -> Any:
    return require("tensorrt", "tensorrt")


def _fp32_layers(trt: Any, network: Any) -> list[Any]:
    """Those that the file computes in FP32.

    Without strong typing, only a cast's or a constant's type is sure to be the file's, so FP16 is
    followed from those.
    """
    typed = trt.LayerType.CAST, trt.LayerType.IDENTITY, trt.LayerType.CONSTANT
    in_fp16: set[str] = set()
    layers = []
    for layer in map(network.get_layer, range(network.num_layers)):
        inputs = [layer.get_input(index) for index in range(layer.num_inputs)]
        outputs = [layer.get_output(index) for index in range(layer.num_outputs)]
        if layer.type in typed:
            in_fp16.update(each.name for each in outputs if each.dtype == trt.DataType.HALF)
        elif any(each is not None and each.name in in_fp16 for each in inputs):
            floats = trt.DataType.FLOAT, trt.DataType.HALF
            in_fp16.update(each.name for each in outputs if each.dtype in floats)
        elif outputs and outputs[0].dtype == trt.DataType.FLOAT:
            layers.append(layer)
    return layers


def forget_failed_builds() -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(cache_dir(_FAILED_BUILDS))


def _load_or_build(trt: Any, runtime: Any, model: Path, precision: str, gpu: str) -> Any:
    """The deserialised engine. A cached plan that is damaged or refused is built again."""
    key = sha256_of(model), gpu, trt.__version__, precision, _flags(trt, precision)
    cache, failure = CompiledCache("tensorrt", *key), CompiledCache(_FAILED_BUILDS, *key)
    if (kept := cache.read()) is not None:
        engine = runtime.deserialize_cuda_engine(bytes(kept))
        if engine is not None:
            return engine
    if (cause := failure.read()) is not None:
        raise LeafedgeError(
            f"at an earlier start, {bytes(cause).decode()}. "
            "To try the build again, run `leafedge doctor BUNDLE`"
        )
    log.warning(
        f"building the {precision} TensorRT engine for {gpu}. "
        "This happens once and can take minutes."
    )
    try:
        plan = build_plan(trt, _logger(trt), model, precision)
        if (engine := runtime.deserialize_cuda_engine(plan)) is None:
            raise LeafedgeError(f"TensorRT {trt.__version__} cannot load the engine it built")
    except LeafedgeError as error:
        failure.write(str(error).encode(errors="replace"))
        raise
    cache.write(plan)
    return engine


def _version_of(trt: Any) -> tuple[int, ...]:
    """Major and minor. TensorRT-RTX counts from 1 again, and is built like TensorRT 11."""
    version = tuple(int(part) for part in trt.__version__.split(".")[:2])
    return version if hasattr(trt.BuilderFlag, "FP16") else max(version, (11, 0))


def _flags(trt: Any, precision: str) -> tuple[list[str], list[str]]:
    """Names of the network's and the builder's flags."""
    # The file carries its own FP16 casts and Q/DQ nodes, which strong typing follows as they are.
    if _version_of(trt) >= (10, 0):
        return ["STRONGLY_TYPED"], []
    # Before that, the FP16 flag lets any layer run in FP16, unless it is constrained.
    flags = {"fp32": [], "fp16": ["FP16", "OBEY_PRECISION_CONSTRAINTS"], "int8": ["INT8"]}
    return ["EXPLICIT_BATCH"], flags[precision]
