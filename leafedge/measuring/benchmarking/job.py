"""What the host asks of a device, and what the device hands back."""

from dataclasses import dataclass, field
from pathlib import Path

from leafedge.formats.bundle import Bundle, Variant
from leafedge.formats.manifest import Photo
from leafedge.formats.result import Answer, Latency, Telemetry
from leafedge.runtime.backends import BACKENDS
from leafedge.runtime.options import AnswerOptions

_TIMED_PHOTOS = 64


@dataclass(frozen=True)
class Settings:
    quick: bool = False
    threads: int | None = None
    sustain_minutes: float = 0
    answering: AnswerOptions = field(default_factory=AnswerOptions)


@dataclass(frozen=True)
class Job:
    """One variant to measure. Photos that it learned from are already left out."""

    folder: Path
    bundle: Bundle
    variant: Variant
    photos: tuple[Photo, ...]  # none: latency only, on the variant's golden picture
    settings: Settings

    @property
    def task(self) -> str:
        """How it is scored. Leaves that two networks answer are scored by photo, or by box."""
        if not self.settings.answering.finds_leaves(self.bundle):
            return self.bundle.model.task
        return "classify" if any(photo.label for photo in self.photos) else "detect"

    @property
    def timed_photos(self) -> list[Photo]:
        """The photos that are timed, which are the same on every device."""
        return sorted(self.photos, key=lambda photo: photo.id)[:_TIMED_PHOTOS]


@dataclass(frozen=True)
class Measurement:
    """What only the device can know. The host makes a Result of it."""

    device: dict[str, str]  # at least "name"
    engine: dict[str, str]  # at least "runtime", "version" and "device"
    latency: Latency
    answers: tuple[Answer, ...] = ()  # one for each of the job's photos
    telemetry: Telemetry = field(default_factory=Telemetry)
    flags: tuple[str, ...] = ()  # the host adds those that follow from the rest
    sites: dict[str, str] = field(default_factory=dict)  # by region: "known" or "new"


def replaced_runtime(model_format: str, runtime: str) -> str | None:
    """The format's own runtime, if `runtime` was only a substitute for it."""
    backend = BACKENDS.get(model_format)
    return backend.runtime if backend and backend.stand_in and runtime != backend.runtime else None
