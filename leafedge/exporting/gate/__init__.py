"""The gate compares an exported model with the trained one, and decides whether it ships."""

from collections.abc import Sequence
from typing import Protocol

from leafedge.data.splitting.stratify import spread
from leafedge.exporting.gate.classification import LabelReference
from leafedge.exporting.gate.detection import BoxReference
from leafedge.formats.gate import MOST_PER_REGION, Gate
from leafedge.formats.manifest import Manifest, Photo
from leafedge.formats.model import CLASSIFICATION, DETECTION, TASKS, ModelSpec, Task
from leafedge.runtime.backends import Engine
from leafedge.runtime.evaluation import by_region

CALIBRATION_PHOTOS = 128
# A region with fewer validation photos adds training ones. A detector is slower, and gains less.
WANTED_PER_REGION = {CLASSIFICATION: 400, DETECTION: 200}


class Reference(Protocol):
    """How a task is gated: the trained model's answers, to check exports against."""

    def __init__(self, engine: Engine, model: ModelSpec, photos: Sequence[Photo]) -> None: ...

    @staticmethod
    def max_drop(given: float | None) -> float:
        """`--max-drop`, which is in the task's own unit, or its default, as a fraction."""

    def check(self, engine: Engine, precision: str, max_drop: float) -> Gate:
        """Raises ExportError unless the export may ship."""


REFERENCES: dict[Task, type[Reference]] = {CLASSIFICATION: LabelReference, DETECTION: BoxReference}


def choose_photos(manifest: Manifest, labels: Sequence[str]) -> tuple[list[Photo], list[Photo]]:
    """Training photos that calibrate INT8, and other photos for the gate."""
    train = manifest.in_split("train")
    calibration = spread(_half_of_each_class(train), CALIBRATION_PHOTOS)
    used = {photo.group_id for photo in calibration}
    known = (None, *labels)
    # A second photo of a group would take as long as the first, and show little more.
    others = {p.group_id: p for p in train if p.group_id not in used and p.label in known}
    spare = by_region(others.values())
    validation = by_region(photo for photo in manifest.in_split("val") if photo.label in known)
    gate, wanted = [], WANTED_PER_REGION[TASKS[manifest.task]]
    for region in manifest.regions:
        chosen = spread(validation.get(region, []), MOST_PER_REGION)
        gate += chosen + spread(spare.get(region, []), max(0, wanted - len(chosen)))
    return calibration, sorted(gate, key=lambda photo: photo.id)


def _half_of_each_class(photos: Sequence[Photo]) -> list[Photo]:
    """Every other group, so that calibration leaves the gate some photos of a rare class."""
    classes: dict[tuple[str, str | None], set[str]] = {}
    for photo in photos:
        classes.setdefault((photo.region, photo.label), set()).add(photo.group_id)
    chosen = {group for groups in classes.values() for group in sorted(groups)[::2]}
    return [photo for photo in photos if photo.group_id in chosen]
