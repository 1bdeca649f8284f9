"""Makes the model files that an export chooses from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from leafedge.convert.jobs import run_converter
from leafedge.formats.manifest import Photo
from leafedge.imaging.preprocess import Preprocessing
from leafedge.runtime.engines import Engine, open_engine
from leafedge.train.features import open_photo

_SUFFIX = {"onnx": ".onnx", "tensorrt": ".onnx", "openvino": ".xml", "tflite": ".tflite"}


@dataclass(frozen=True)
class Candidate:
    format: str
    precision: str
    path: Path
    mixed: bool = False

    @property
    def files(self) -> list[Path]:
        return [self.path, *([self.path.with_suffix(".bin")] if self.format == "openvino" else [])]

    def open_on_host(self) -> Engine:
        """A TensorRT engine is tied to its GPU, so ONNX Runtime stands in for it here."""
        format = "onnx" if self.format == "tensorrt" else self.format
        return open_engine(format, self.path, self.precision)


class Converter:
    """Converts one run to one format, in a scratch folder."""

    def __init__(
        self, run: Path, format: str, work: Path, preprocessing: Preprocessing, photos: list[Photo]
    ) -> None:
        self._run, self._format, self._work = run, format, work
        self._preprocessing, self._calibration_photos = preprocessing, photos

    def make(self, precision: str, mixed: bool = False) -> Candidate:
        name = f"model-{precision}{'-mixed' if mixed else ''}{_SUFFIX[self._format]}"
        out, source = self._work / name, self._float_file()
        module = "onnx" if self._format == "tensorrt" else self._format
        if precision == "int8":
            extra = {"tensorrt": self._format == "tensorrt"} if module == "onnx" else {}
            inputs = {"source": source, "out": out, "calibration": self._calibration_file()}
            run_converter(f"{module}.to_int8", mixed=mixed, **inputs, **extra)
        elif module == "openvino":
            run_converter("openvino.to_float", source=source, out=out, half=precision == "fp16")
        elif precision == "fp16":
            run_converter(f"{module}.to_fp16", source=source, out=out)
        return Candidate(self._format, precision, out, mixed)

    def _float_file(self) -> Path:
        kind = "tflite" if self._format == "tflite" else "onnx"
        path = self._work / f"model-fp32.{kind}"
        if not path.exists():
            run_converter(f"trace.to_{kind}", run=self._run, out=path)
        return path

    def _calibration_file(self) -> Path:
        path = self._work / "calibration.npy"
        if not path.exists():
            pictures = (
                open_photo(p, self._preprocessing.short_side) for p in self._calibration_photos
            )
            np.save(path, np.stack([self._preprocessing.apply(picture) for picture in pictures]))
        return path
