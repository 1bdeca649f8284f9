"""Crop-disease models from leaf photos, exported to edge devices and measured there.

The names in `__all__` are the public Python API. Every submodule is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

from leafedge.errors import ImageError, InputError, LeafedgeError

if TYPE_CHECKING:
    from leafedge.api import (
        AdaptedBundle,
        BenchedVariant,
        BenchResults,
        DeployedDevice,
        Deployment,
        ExportedBundle,
        Report,
        Survey,
        TrainedRun,
        adapt,
        bench,
        deploy,
        distill,
        export,
        import_model,
        report,
        survey,
        train,
    )
    from leafedge.imaging.boxes import Box as Detection
    from leafedge.runtime.loader import load
    from leafedge.runtime.prediction import Prediction
    from leafedge.runtime.predictor import Predictor

__version__ = "0.1.0"
__all__ = [
    "AdaptedBundle",
    "BenchResults",
    "BenchedVariant",
    "DeployedDevice",
    "Deployment",
    "Detection",
    "ExportedBundle",
    "ImageError",
    "InputError",
    "LeafedgeError",
    "Prediction",
    "Predictor",
    "Report",
    "Survey",
    "TrainedRun",
    "adapt",
    "bench",
    "deploy",
    "distill",
    "export",
    "import_model",
    "load",
    "report",
    "survey",
    "train",
]

# Names are imported on first use, from leafedge.api unless they are listed here.
_ELSEWHERE = {
    "load": "runtime.loader:load",
    "Detection": "imaging.boxes:Box",
    "Prediction": "runtime.prediction:Prediction",
    "Predictor": "runtime.predictor:Predictor",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'leafedge' has no attribute {name!r}")
    module, attribute = _ELSEWHERE.get(name, f"api:{name}").split(":")
    return getattr(importlib.import_module(f"leafedge.{module}"), attribute)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
