"""Measures bundles on an Android phone, through the app's own decoding and preprocessing.

The other half of the protocol is export/web/app/native/bench.js.
"""

import json
import logging
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import msgspec

from leafedge._support.errors import InputError, LeafedgeError
from leafedge._support.machine import cache_dir
from leafedge._support.progress import track
from leafedge.devices.adb import APP_FORMATS, Phone
from leafedge.formats.advice import ADVICE_FILE
from leafedge.formats.bundle import BUNDLE_FILE, verified_file
from leafedge.formats.features import FEATURES_FILE
from leafedge.formats.manifest import Photo
from leafedge.formats.model import TASKS
from leafedge.formats.result import STAGES, Answer, Conditions, Telemetry
from leafedge.imaging.boxes import Box
from leafedge.measuring.benchmarking.job import Job, Measurement
from leafedge.measuring.benchmarking.local import FEWEST, FULL, QUICK, WARM_UP, latency_of
from leafedge.runtime.evaluation import SCORERS, by_region
from leafedge.runtime.prediction import Prediction
from leafedge.runtime.tasks.detection import SCORING_FLOOR

log = logging.getLogger(__name__)

_GARBLED = (
    "the app's messages are not what this leafedge expects. "
    "Build and install the app from the same version of leafedge."
)
PROTOCOL = 3


class Timed(msgspec.Struct, tag="timed"):
    device: dict[str, str]
    engine: dict[str, str]
    timings: list[dict[str, float]]  # of each query, in milliseconds by stage
    pixels: list[int]  # of each photo that was timed
    throttled: bool | None = None  # Android tells it from version 10


class Found(msgspec.Struct, tag="boxes"):
    """Some of the boxes of the next answer."""

    rows: list[tuple[str, float, float, float, float, float]]  # label, score and corners
    multi_label: bool = False


class Answered(msgspec.Struct, tag="answer"):
    photo: str
    status: str
    label: str = ""
    confidence: float = 0.0
    site: str = "unchecked"  # of its region
    error: str = ""


Message = Timed | Found | Answered


def measure_on_phone(phone: Phone, job: Job) -> Measurement:
    if job.variant.format not in APP_FORMATS:
        raise InputError(
            f"{job.folder} holds {job.variant.format}, and a phone runs TFLite. "
            "Export the model with `leafedge export --target android`."
        )
    if job.bundle.finder and job.photos and job.task == "detect":
        raise InputError(
            "a phone scores found leaves by photo, and these photos have only boxes. "
            "Give photos in class folders, or score the boxes without --device."
        )
    log.info(f"timing {job.variant.name} on {phone.serial}")
    with tempfile.TemporaryDirectory(dir=cache_dir("adb")) as folder:
        write_job(job, Path(folder) / "job.zip")
        with closing(phone.run(Path(folder) / "job.zip")) as lines:
            messages = map(_parse, lines)
            if not isinstance(timed := next(messages, None), Timed):
                raise LeafedgeError(_GARBLED)
            answers, sites = _answers_and_sites(job, messages)
            if next(messages, None):  # this also waits for the app to say that all went well
                raise LeafedgeError(_GARBLED)
    telemetry = Telemetry(conditions=Conditions(throttled=timed.throttled))
    samples = {stage: [query[stage] for query in timed.timings] for stage in STAGES}
    latency, flags = latency_of(samples, timed.pixels, not job.photos, job.settings), _flags(timed)
    return Measurement(timed.device, timed.engine, latency, answers, telemetry, flags, sites)


def _answers_and_sites(
    job: Job, messages: Iterator[Message]
) -> tuple[tuple[Answer, ...], dict[str, str]]:
    scorer, answers, sites = SCORERS[TASKS[job.task]], {}, {}
    for region, photos in by_region(job.photos).items():
        for photo in track(photos, f"scoring {job.variant.name} on {region}"):
            prediction = _prediction(photo, messages)
            answers[photo] = scorer.answer(photo, prediction)
            if prediction:
                sites[region] = prediction.site
    return tuple(answers[photo] for photo in job.photos), sites


def _prediction(photo: Photo, messages: Iterator[Message]) -> Prediction | None:
    """The phone answers in the job's order. None means that it could not read the photo."""
    boxes: list[Box] = []
    multi_label: list[Box] = []
    while isinstance(message := next(messages, None), Found):
        found = multi_label if message.multi_label else boxes
        found += (Box(row[0], row[2:], score=row[1]) for row in message.rows)
    if not isinstance(message, Answered) or message.photo != member_for(photo):
        raise LeafedgeError(_GARBLED)
    if message.status == "error":
        log.warning(f"{photo.path}: {message.error}")
        return None
    return Prediction(
        status=message.status,
        label=message.label,
        confidence=message.confidence,
        site=message.site,
        boxes=tuple(boxes),
        multi_label_boxes=tuple(multi_label),
    )


def _parse(line: str) -> Message:
    try:
        return msgspec.json.decode(line, type=Message)
    except msgspec.DecodeError as error:
        raise LeafedgeError(_GARBLED) from error


def _flags(timed: Timed) -> tuple[str, ...]:
    slowing = {"battery_saver": "on", "screen": "off"}
    return tuple(
        f"timed with the {name.replace('_', ' ')} {state}, which can slow a phone"
        for name, state in slowing.items()
        if timed.device.get(name) == state
    )


def write_job(job: Job, path: Path) -> None:
    """A bundle's zip with one variant, plus job.json and the photos' own bytes."""
    variant = job.variant
    queries, seconds = QUICK if job.settings.quick else FULL
    request = {
        "protocol": PROTOCOL,
        "timed": [member_for(photo) for photo in job.timed_photos] or [variant.golden[0].image],
        "warm_up": WARM_UP,
        "fewest_queries": FEWEST,
        "most_queries": queries,
        "most_seconds": seconds,
        "scored": [list(map(member_for, photos)) for photos in by_region(job.photos).values()],
        "scoring_floor": SCORING_FLOOR,
    }
    # No other variant may stand in for the one whose name the figures will carry.
    description = json.loads((job.folder / BUNDLE_FILE).read_bytes())
    description["variants"] = [
        each for each in description["variants"] if each["files"][0] == variant.files[0]
    ]
    networks = (variant, variant.finder) if variant.finder else (variant,)
    golden = [name for network in networks for each in network.golden for name in each.files]
    others = [name for name in (FEATURES_FILE, ADVICE_FILE) if name in job.bundle.sha256]
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        archive.writestr("job.json", json.dumps(request))
        archive.writestr(BUNDLE_FILE, json.dumps(description))
        for name in dict.fromkeys((*job.bundle.model_files(variant), *golden, *others)):
            archive.write(verified_file(job.folder, job.bundle, name), name)
        for member, photo in {member_for(photo): photo for photo in job.photos}.items():
            # One that has vanished counts as unreadable, as on any device.
            archive.writestr(member, photo.path.read_bytes() if photo.path.is_file() else b"")


def member_for(photo: Photo) -> str:
    return f"tests/photos/{photo.id}"
