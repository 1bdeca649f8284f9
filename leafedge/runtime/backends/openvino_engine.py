import contextlib
import importlib
import io
import mmap
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from leafedge._support.machine import describe_machine, physical_cores
from leafedge._support.optional import require
from leafedge.runtime.backends.compiled_cache import CompiledCache

_CONVERTER = "openvino.tools.ovc"
_SMALL_MODEL_BYTES = 16_000_000


class OpenVinoEngine:
    def __init__(self, path: Path, precision: str, threads: int, checksum: str | None) -> None:
        openvino = import_runtime()
        core = openvino.Core()
        compute = "f32"  # left alone, a CPU with 16-bit arithmetic uses it for every model
        if precision == "fp16":  # a CPU with neither kind computes in f32
            has_bfloat16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
            compute = "bf16" if has_bfloat16 else "f16"
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": compute,
        }
        if threads < physical_cores():  # or every such model would be pinned to the same cores
            settings["ENABLE_CPU_PINNING"] = False
        model = self._compile(core, path, settings, checksum)
        self._request = model.create_infer_request()
        self._input = self._request.get_input_tensor().data
        self._outputs = [min(output.get_names(), key=len) for output in model.outputs]
        self.info = {
            "runtime": "OpenVINO",
            "version": openvino.__version__.split("-")[0],
            "device": "CPU",
            "compute": model.get_property("INFERENCE_PRECISION_HINT").get_type_name(),
            "threads": str(model.get_property("INFERENCE_NUM_THREADS")),
        }

    def run(self, image: np.ndarray) -> dict[str, np.ndarray]:
        self._input[...] = image
        values = self._request.infer().to_tuple()
        return dict(zip(self._outputs, values, strict=True))

    def _compile(
        self, core: Any, path: Path, settings: dict[str, Any], checksum: str | None
    ) -> Any:
        """OpenVINO's own cache goes by a file's name and date, and is not written atomically."""
        openvino = import_runtime()
        weights = path.with_suffix(".bin") if path.suffix == ".xml" else path
        if weights.stat().st_size < _SMALL_MODEL_BYTES:
            # The compiler of fused kernels takes more memory than it saves a small model in time.
            with contextlib.suppress(RuntimeError):  # not every release has the setting
                core.set_property("CPU", {"SNIPPETS_MODE": "DISABLE"})
        if checksum is None:
            return core.compile_model(str(path), "CPU", settings)
        key = checksum, openvino.__version__, settings, describe_machine()
        cache = CompiledCache("openvino", *key)
        self._weights = cache.read()  # an imported model points into these bytes
        if self._weights is not None:
            with contextlib.suppress(RuntimeError):
                return _import_model(openvino, core, self._weights, settings)
        model = core.compile_model(str(path), "CPU", settings)
        stream = io.BytesIO()
        model.export_model(stream)
        cache.write(stream.getvalue())
        return model


def _import_model(
    openvino: ModuleType, core: Any, compiled: mmap.mmap, settings: dict[str, Any]
) -> Any:
    try:
        shared = openvino.Tensor(np.frombuffer(compiled, np.uint8), shared_memory=True)
        model = core.import_model(shared, "CPU", settings)
    except TypeError:  # older releases take only bytes, and copy them
        model = core.import_model(bytes(compiled), "CPU", settings)
    # Most weights have now been copied into the CPU's own order, so their pages can go. The rest
    # are read again on use, in small pages, which do not bring the others back with them.
    for advice in ("MADV_DONTNEED", "MADV_NOHUGEPAGE"):
        with contextlib.suppress(AttributeError, OSError):  # not every system has them
            compiled.madvise(getattr(mmap, advice))
    return model


def import_runtime() -> ModuleType:
    """Without its converter, which takes longer to import than the rest. That loads on use."""
    if "openvino" in sys.modules:
        return require("openvino", "openvino")

    def import_converter(name: str) -> Any:
        if name != "convert_model":
            raise AttributeError(f"module 'openvino' has no attribute {name!r}")
        return importlib.import_module(_CONVERTER).convert_model

    sys.modules[_CONVERTER] = None  # type: ignore[assignment]
    try:
        openvino = require("openvino", "openvino")
    finally:
        del sys.modules[_CONVERTER]
    vars(openvino).setdefault("__getattr__", import_converter)
    return openvino
