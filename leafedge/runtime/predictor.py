"""What every loaded model offers, whatever its task."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from time import perf_counter

import numpy as np

from leafedge._support.errors import ImageError, InputError, LeafedgeError
from leafedge._support.machine import usable_cores
from leafedge.formats.advice import Advice
from leafedge.formats.model import STAGES, ModelSpec, Origin
from leafedge.imaging.decode import ImageSource, Picture, decode
from leafedge.imaging.quality import measure_quality, quality_fault
from leafedge.runtime.backends import Engine
from leafedge.runtime.options import DEFAULT_OPTIONS, AnswerOptions
from leafedge.runtime.prediction import ON_THE_CPU, Prediction
from leafedge.runtime.resolving import NoFeaturesError, ResolvedBundle
from leafedge.trust.decision import Rules
from leafedge.trust.session import SiteSession
from leafedge.trust.site import SiteCheck

log = logging.getLogger(__name__)

Outputs = dict[str, np.ndarray]


class BadOutputError(LeafedgeError):
    """The model's outputs are not what its description promises."""


class Stopwatch:
    """Where the time of one answer goes."""

    def __init__(self) -> None:
        self.timings_ms = dict.fromkeys(STAGES, 0.0)
        self._last = perf_counter()

    def lap(self, stage: str) -> None:
        """Adds the time since the last lap to `stage`."""
        now = perf_counter()
        self.timings_ms[stage] += (now - self._last) * 1000
        self._last = now


class Predictor(ABC):
    """A loaded model. Get one from `leafedge.load`."""

    def __init__(
        self,
        engine: Engine,
        model: ModelSpec,
        options: AnswerOptions = DEFAULT_OPTIONS,
        bundle: ResolvedBundle | None = None,
    ) -> None:
        self._engine, self._model, self._options = engine, model, options
        self._bundle = bundle  # a model that is being trained or exported has none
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

    @abstractmethod
    def predict(
        self, image: ImageSource, *, crop: str | None = None, color: str = "rgb"
    ) -> Prediction:
        """Diagnose a path, bytes, a PIL image or a uint8 array (`color="bgr"` for OpenCV's).

        `crop` restricts the answer to the crop that is known to grow there.
        """

    def combine(
        self, leaves: Iterable[Prediction | ImageError], *, crop: str | None = None
    ) -> Prediction:
        """One diagnosis from a classifier's predictions for several leaves of a plant.

        Give the error in place of a photo that could not be read: its leaf may be the sick one.
        """
        raise InputError("only a classifier can combine several leaves, and this model gives boxes")

    def check_site(self, photos: Iterable[Prediction | ImageSource]) -> str:
        """Whether the photos come from a place that the model was validated on.

        The verdict is "known" or "new", or "unchecked" with under 20 photos or too few distinct
        ones. Give predictions where you have them, and pass the verdict to their `at_site`, which
        applies it crop by crop.
        """
        session = self.site_session()
        chosen = session.photos_to_check(list(photos))
        answers = (each if isinstance(each, Prediction) else self.predict(each) for each in chosen)
        return session.check([seen for answer in answers for seen in answer.seen])

    # The members below are for leafedge's own modules, and are not part of the API.

    @property
    def crops(self) -> tuple[str, ...]:
        return tuple(self._model.tree)

    @property
    def origin(self) -> Origin:
        """Of the loaded model that gives the labels."""
        assert self._bundle
        return self._bundle.description.origin

    @property
    def confusion(self) -> dict[str, dict[str, int]]:
        return self._model.trust.confusion

    @cached_property
    def advice(self) -> Advice:
        return self._bundle.read_advice() if self._bundle else Advice()

    @cached_property
    def threads(self) -> int:
        """How many cores it may use. An engine on a GPU names no number."""
        return int(self._engine.info.get("threads", 0)) or usable_cores()

    @cached_property
    def fallback(self) -> str | None:
        """What every answer says when TensorRT has failed. The cause is in `runtime`."""
        return ON_THE_CPU if "fallback" in self._engine.info else None

    @property
    def needs_batch(self) -> bool:
        """Whether only a batch can make an answer `ok`. A starter needs adapting instead."""
        trust = self._rules.trust
        is_checked = not (self._rules.is_vouched_for or trust.is_public)
        return is_checked and all(map(trust.needs_batch, self.crops))

    def site_session(self) -> SiteSession:
        """For one stretch of photos."""
        return SiteSession(self._model.trust.site, lambda: self._site_check)

    def is_same_view(self, first: Prediction, second: Prediction) -> bool:
        """Whether two photos are shots of one leaf, as far as the site check can tell."""
        if first.features is None or second.features is None or not (check := self._site_check):
            return False
        rows = check.embed(np.array([first.features, second.features]))
        return bool(check.is_same_view(rows[:1], rows[1])[0])

    @cached_property
    def _site_check(self) -> SiteCheck | None:
        """Its file is read only when there are enough photos to check."""
        if not self._bundle or not self._options.site_check:
            return None
        try:
            return SiteCheck(self._bundle.read_sample(), self._model.trust.site)
        except NoFeaturesError as error:
            if not self._model.kind.finds_boxes:  # exporting again would not give it any
                log.warning(error)
            return None

    @cached_property
    def _rules(self) -> Rules:
        """A model without a bundle is being trained or exported, on photos of its own sites."""
        options, trust = self._options, self._model.trust
        if not self._bundle or not options.site_check:
            return Rules(trust, options.min_confidence or 0, is_vouched_for=True)
        return Rules(self._bundle.read_trust(), options.min_confidence or 0)

    def for_scoring(self) -> "Predictor":
        """The same model, as its task's metric needs it."""
        return self

    def _known_crop(self, name: str | None) -> str | None:
        return self._model.known_crop(name) if name else None

    def _decode(self, image: ImageSource, min_side: int | None, color: str) -> Picture:
        """The main thread decodes on several cores. A batch's worker threads use one each."""
        is_main = threading.current_thread() is threading.main_thread()
        return decode(image, min_side, color, self.threads if is_main else 1)

    def _quality_fault(self, pixels: np.ndarray) -> str | None:
        minimum = self._model.trust.min_quality
        if self._options.allow_blur:
            minimum = replace(minimum, sharpness=0)
        quality = measure_quality(pixels, self._model.postprocessing.quality_rounding_noise)
        return quality_fault(quality, minimum)

    def _run(self, pixels: np.ndarray, watch: Stopwatch) -> Outputs:
        watch.lap("preprocess")
        outputs = self._run_batch(pixels[None])
        watch.lap("inference")
        return outputs

    def _run_batch(self, images: np.ndarray) -> Outputs:
        with self._lock:
            outputs = self._engine.run(images)
        check_outputs(outputs, self._model, len(images))
        return outputs


def check_outputs(outputs: Outputs, model: ModelSpec, images: int = 1) -> None:
    for name, (rows, *rest) in model.outputs.items():
        shape = rows * images, *rest
        if name not in outputs:
            raise BadOutputError(f"the model's output {name} is missing")
        if (found := outputs[name].shape) != shape:
            raise BadOutputError(f"the model's output {name} has the shape {found}, not {shape}")
        if not np.isfinite(outputs[name]).all():
            raise BadOutputError(f"the model's output {name} contains NaN or infinity")
