"""Measures bundles on an Android phone, through the app's own decoding and preprocessing."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import msgspec

from leafedge.bench.adb_job import (
    Answered,
    Found,
    Message,
    Timed,
    member_for,
    read_message,
    write_job,
)
from leafedge.bench.adb_link import Phone
from leafedge.bench.job import Job, Measurement, Settings
from leafedge.bench.latency import latency_of
from leafedge.bench.runner import bench_with
from leafedge.data.options import DataOptions
from leafedge.errors import ImageError, InputError, LeafedgeError
from leafedge.evaluate import answer_photos
from leafedge.formats.result import STAGES, Conditions, Result, Telemetry
from leafedge.imaging.decode import ImageSource
from leafedge.machine import cache_dir
from leafedge.runtime.prediction import Detection, Prediction
from leafedge.runtime.predictor import Predictor

log = logging.getLogger(__name__)

_GARBLED = "the app's messages are not what this leafedge expects. Build the app from its release."


def bench_over_adb(
    serial: str | None,
    bundles: Sequence[Path],
    data: Sequence[str],
    options: DataOptions,
    out: Path,
    quick: bool = False,
) -> Iterator[Result | LeafedgeError]:
    """Writes each result as it is finished. A variant that cannot run does not stop the others."""
    measure = partial(_measure, Phone.connect(serial))
    yield from bench_with(measure, bundles, data, options, out, Settings(quick))


def _measure(phone: Phone, job: Job) -> Measurement:
    if job.variant.format != "tflite":
        raise InputError(
            f"{job.folder} holds {job.variant.format}, and a phone runs TFLite. "
            "`leafedge export --target android` makes it."
        )
    log.info(f"timing {job.variant.name} on {phone.serial}")
    with tempfile.TemporaryDirectory(dir=cache_dir("adb")) as folder:
        write_job(job, Path(folder) / "job.zip")
        with closing(phone.run(Path(folder) / "job.zip")) as lines:
            messages = map(_parse, lines)
            if not isinstance(timed := next(messages, None), Timed):
                raise LeafedgeError(_GARBLED)
            answers = answer_photos(_Relay(job, messages), job.photos, "scoring")
            if next(messages, None):  # this also waits for the app to say that all went well
                raise LeafedgeError(_GARBLED)
    telemetry = Telemetry(conditions=Conditions(throttled=timed.throttled))
    samples = {stage: [ns / 1e6 for ns in timed.nanoseconds[stage]] for stage in STAGES}
    latency, flags = latency_of(samples, timed.pixels, not job.photos, job.settings), _flags(timed)
    return Measurement(timed.device, timed.engine, latency, tuple(answers), telemetry, flags)


class _Relay(Predictor):
    """Hands the phone's answers, in the job's order, to the loop that scores every device."""

    def __init__(self, job: Job, messages: Iterator[Message]) -> None:
        self._model, self._messages = job.bundle.model, messages
        self._members = map(member_for, job.photos)

    def predict(
        self, image: ImageSource, *, crop: str | None = None, color: str = "rgb"
    ) -> Prediction:
        boxes: list[Detection] = []
        while isinstance(message := next(self._messages, None), Found):
            boxes += (Detection(label=row[0], score=row[1], xyxy=row[2:]) for row in message.rows)
        if not isinstance(message, Answered) or message.photo != next(self._members):
            raise LeafedgeError(_GARBLED)
        if message.status == "error":
            raise ImageError(message.error)
        return Prediction(
            status=message.status,
            label=message.label,
            confidence=message.confidence,
            boxes=tuple(boxes) if self.task == "detect" else None,
        )


def _parse(line: str) -> Message:
    try:
        return read_message(line)
    except msgspec.DecodeError as error:
        raise LeafedgeError(_GARBLED) from error


def _flags(timed: Timed) -> tuple[str, ...]:
    slowing = {"battery_saver": "on", "screen": "off"}
    return tuple(
        f"timed with the {name.replace('_', ' ')} {state}, which can slow a phone"
        for name, state in slowing.items()
        if timed.device.get(name) == state
    )
