"""Photo to answer: decode, preprocess, one engine, one decoder."""

import threading
from collections.abc import Iterable

import numpy as np

from leafedge.errors import LeafedgeError
from leafedge.formats.model import ModelSpec
from leafedge.imaging.decode import ImageSource, decode
from leafedge.imaging.quality import reason_to_retake
from leafedge.runtime.classify import ClassDecoder, Outputs
from leafedge.runtime.engines import Engine
from leafedge.runtime.prediction import Prediction
from leafedge.runtime.stopwatch import Stopwatch


class BadOutputError(LeafedgeError):
    """The model's outputs are not what its description promises."""


class Predictor:
    """A loaded model. Get one from `leafedge.load`."""

    def __init__(self, engine: Engine, model: ModelSpec) -> None:
        self._engine, self._model = engine, model
        self._decoder = ClassDecoder(model)
        self._lock = threading.Lock()  # engines reuse their buffers

    @property
    def task(self) -> str:
        """One of "classify", "patches" and "detect"."""
        return self._model.task

    @property
    def labels(self) -> tuple[str, ...]:
        return self._model.labels

    @property
    def runtime(self) -> dict[str, str]:
        """What runs the model: "runtime", "version", "device" and "compute" precision."""
        return dict(self._engine.info)

    def predict(
        self, image: ImageSource, *, crop: str | None = None, color: str = "rgb"
    ) -> Prediction:
        """Diagnose a path, bytes, a PIL image or a uint8 array (`color="bgr"` for OpenCV's).

        `crop` restricts the answer to the crop that is known to grow there.
        """
        crop = self._decoder.known_crop(crop) if crop else None
        preprocessing = self._model.preprocessing
        watch = Stopwatch()
        picture = decode(image, preprocessing.short_side, color)
        watch.lap("decode")
        pixels = preprocessing.apply(picture)
        retake = reason_to_retake(pixels, self._model.trust.min_quality)
        prediction = self._decoder.decode(self._run(pixels, watch), crop, retake)
        watch.lap("postprocess")
        prediction.timings_ms.update(watch.timings_ms)
        return prediction

    def combine(self, leaves: Iterable[Prediction], *, crop: str | None = None) -> Prediction:
        """One diagnosis from the predictions for several leaves of a plant."""
        return self._decoder.combine(list(leaves), self._decoder.known_crop(crop) if crop else None)

    def _run(self, pixels: np.ndarray, watch: Stopwatch) -> Outputs:
        watch.lap("preprocess")
        with self._lock:
            outputs = self._engine.run(pixels[None])
        watch.lap("inference")
        check_outputs(outputs, self._model)
        return outputs


def check_outputs(outputs: Outputs, model: ModelSpec) -> None:
    for name, shape in model.outputs.items():
        found = outputs[name].shape if name in outputs else "missing"
        if found != shape:
            raise BadOutputError(f"the model's output {name} is {found}, and should be {shape}")
        if not np.isfinite(outputs[name]).all():
            raise BadOutputError(f"the model's output {name} holds NaN or infinity")
