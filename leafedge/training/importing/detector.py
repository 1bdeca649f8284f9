"""Imports an Ultralytics or RF-DETR detector's checkpoint as a run."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean

from leafedge._support.errors import InputError
from leafedge.data.options import DataOptions
from leafedge.data.splitting.stratify import spread
from leafedge.formats.manifest import Manifest
from leafedge.training.detect.detector import CHECKPOINT_FILE, calibrated_run, library
from leafedge.training.detect.job import Learned
from leafedge.training.importing.classes import Classes, class_names, with_photos
from leafedge.training.importing.options import ImportOptions
from leafedge.training.runs import write_run

log = logging.getLogger(__name__)

_SLOT_PHOTOS = 40
_CLEAR_RATIO, _CLEAR_GAIN = 2, 0.1  # of mAP@50, by which one reading of the slots beats the other


def import_detector(
    family: str,
    path: Path,
    data: Sequence[str],
    reading: DataOptions,
    options: ImportOptions,
    out: Path,
) -> None:
    unused = ("mean", "std", "bgr", "resize", "interpolation")
    options.refuse(*unused, because="a detector's preprocessing is fixed by its library")
    module, size = library(family), options.size
    learned = _resized(module.read_checkpoint(path, options.trust_checkpoint), size)
    if not size and not learned.is_size_stated:
        log.warning(
            f"{path} does not state its input size, so {learned.size[0]} pixels is a guess. If it "
            "was trained at another, give --size."
        )
    counts = (learned.slots - 1, learned.slots) if learned.slots else (len(learned.class_names),)
    names = class_names(str(path), learned.class_names, counts, options.classes, reading.encoding)
    classes = with_photos(str(path), names, data, replace(reading, task="detect"))
    arguments = {}
    if learned.slots:
        arguments["first_slot"] = first = _first_slot(path, learned, classes, options.first_slot)
        learned = module.from_slot(learned, first, len(names))
    run, modules, sample = calibrated_run(
        learned, classes.labels, classes.manifest, "imported", None
    )
    run = replace(
        run,
        origin=replace(run.origin, imported=True, regions=(), synthetic=False),
        architecture=replace(run.architecture, backbone_args=arguments, source=family),
    )

    def add_checkpoint(folder: Path) -> None:
        shutil.copyfile(path, folder / CHECKPOINT_FILE)

    write_run(run, modules, classes.manifest, out, sample=sample, add_files=add_checkpoint)


def _resized(learned: Learned, size: tuple[int, int] | None) -> Learned:
    step = learned.size_step
    nearest = tuple(-(-side // step) * step for side in size or learned.size)
    if size and nearest != size:
        raise InputError(
            f"{learned.name} needs sides that are multiples of {step}, "
            f"such as --size {nearest[0]}x{nearest[1]}"
        )
    return replace(learned, size=(nearest[0], nearest[1]))


def _first_slot(path: Path, learned: Learned, classes: Classes, given: int | None) -> int:
    """An RF-DETR has one spare output, and its checkpoint does not say whether first or last."""
    if len(classes.names) == learned.slots:
        if given:
            raise InputError(
                f"{path} has a class name for every output, so --first-slot can only be 0"
            )
        return 0
    if given is not None:
        return given
    photos = spread([p for p in classes.manifest.in_split("val") if p.boxes], _SLOT_PHOTOS)
    if photos:
        trial = Manifest(tuple(photos), "detect")
        scores = [_map50(learned, first, classes.labels, trial) for first in (0, 1)]
        best, worst = max(scores), min(scores)
        log.info(
            f"mAP@50 is {scores[0]:.3f} with --first-slot 0, and {scores[1]:.3f} with --first-slot "
            "1"
        )
        if best >= max(_CLEAR_RATIO * worst, worst + _CLEAR_GAIN):
            return scores.index(best)
    if learned.first_slot is None:
        raise InputError(
            f"{path} is from RF-DETR 1.5 or earlier, and does not say which output is its first "
            "class, so each box could get another class's name. Give --data with labelled boxes, "
            "so that leafedge can test both choices. Or give `leafedge import` --first-slot 1 if "
            "it was trained on a Roboflow COCO export, and --first-slot 0 if on a YOLO dataset."
        )
    return learned.first_slot


def _map50(learned: Learned, first: int, labels: Sequence[str], photos: Manifest) -> float:
    reading = library(learned.family).from_slot(learned, first, len(labels))
    run, *_ = calibrated_run(reading, labels, photos, "imported", None)
    return mean(score.map50 or 0 for score in run.validation.values())
