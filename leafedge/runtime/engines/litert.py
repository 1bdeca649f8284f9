from pathlib import Path

import numpy as np

from leafedge.optional import require


class LiteRtEngine:
    def __init__(self, path: Path, threads: int) -> None:
        litert = require("ai_edge_litert.interpreter", "litert")
        self._runner = litert.Interpreter(str(path), num_threads=threads).get_signature_runner()
        (self._input,) = self._runner.get_input_details()
        self.info = {
            "runtime": "LiteRT",
            "version": require("ai_edge_litert", "litert").__version__,
            "device": "CPU",
            "compute": "f32",
            "threads": str(threads),
        }

    def run(self, image: np.ndarray) -> dict[str, np.ndarray]:
        return self._runner(**{self._input: image})
