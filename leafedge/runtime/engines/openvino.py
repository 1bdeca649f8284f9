from pathlib import Path

import numpy as np

from leafedge.optional import require


class OpenVinoEngine:
    def __init__(self, path: Path, precision: str, threads: int) -> None:
        openvino = require("openvino", "openvino")
        # Left alone, ARM CPUs compute in f16 and AMX Xeons in bf16, whatever the file holds.
        compute = "f16" if precision == "fp16" else "f32"
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": compute,
        }
        model = openvino.Core().compile_model(str(path), "CPU", settings)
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
