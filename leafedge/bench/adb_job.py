"""The job that the Android app is given, and the messages that it sends back.

The other half is Benchmark.java, in android/core.
"""

import json
import zipfile
from pathlib import Path

import msgspec

from leafedge.bench import latency
from leafedge.bench.job import Job
from leafedge.formats.bundle import BUNDLE_FILE, verified_file
from leafedge.formats.manifest import Photo
from leafedge.runtime.detector import SCORING_FLOOR

PROTOCOL = 1


class Timed(msgspec.Struct, tag="timed"):
    device: dict[str, str]
    engine: dict[str, str]
    nanoseconds: dict[str, list[int]]  # by stage, one a query
    pixels: list[int]  # of each photo that was timed
    throttled: bool | None


class Found(msgspec.Struct, tag="boxes"):
    """Some of the boxes of the next answer."""

    rows: list[tuple[str, float, float, float, float, float]]  # label, score and corners


class Answered(msgspec.Struct, tag="answer"):
    photo: str
    status: str
    label: str = ""
    confidence: float = 0.0
    error: str = ""


Message = Timed | Found | Answered
read_message = msgspec.json.Decoder(Message).decode


def write_job(job: Job, path: Path) -> None:
    """A bundle's zip with one variant, plus job.json and the photos' own bytes."""
    variant = job.variant
    queries, seconds = latency.QUICK if job.settings.quick else latency.FULL
    request = {
        "protocol": PROTOCOL,
        "model": variant.files[0],
        "timed": [member_for(photo) for photo in job.timed_photos] or [variant.golden[0].image],
        "warm_up": latency.WARM_UP,
        "fewest_queries": latency.FEWEST,
        "most_queries": queries,
        "most_seconds": seconds,
        "scored": [member_for(photo) for photo in job.photos],
        "scoring_floor": SCORING_FLOOR,
    }
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        archive.writestr("job.json", json.dumps(request))
        archive.write(job.folder / BUNDLE_FILE, BUNDLE_FILE)
        for name in (*variant.files, *(golden.image for golden in variant.golden)):
            archive.write(verified_file(job.folder, job.bundle, name), name)
        for member, photo in {member_for(photo): photo for photo in job.photos}.items():
            # One that has vanished counts as unreadable, as on any device.
            archive.writestr(member, photo.path.read_bytes() if photo.path.is_file() else b"")


def member_for(photo: Photo) -> str:
    return f"tests/photos/{photo.id}"
