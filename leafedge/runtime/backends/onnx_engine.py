from pathlib import Path
from types import ModuleType

import numpy as np

from leafedge._support.optional import require


class OnnxEngine:
    def __init__(self, path: Path, precision: str, threads: int, checksum: str | None) -> None:
        ort = import_runtime()
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Idle threads spin between operators, but must not take a core from the next decode.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Without VNNI, x86 saturates on TensorRT's full 8-bit weights. Ours have 7, and stay fast.
        options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = ort.InferenceSession(str(path), options, ["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name
        self._outputs = [output.name for output in self._session.get_outputs()]
        self.info = {
            "runtime": "ONNX Runtime",
            "version": ort.__version__,
            "device": "CPU",
            "compute": "f32",
            "threads": str(threads),
        }

    def run(self, image: np.ndarray) -> dict[str, np.ndarray]:
        values = self._session.run(self._outputs, {self._input: image})
        return dict(zip(self._outputs, values, strict=True))


def import_runtime() -> ModuleType:
    return require("onnxruntime", "onnx")
