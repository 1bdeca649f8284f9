"""What was read from a dataset, in numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from leafedge.data.dataset import RANK, Dataset, Note
from leafedge.data.options import DataOptions
from leafedge.data.sources import read_datasets
from leafedge.formats.manifest import Manifest
from leafedge.formats.model import TASKS
from leafedge.formats.taxonomy.healthy import crops_without_healthy, healthy_class_warning


@dataclass(frozen=True)
class Summary:
    name: str
    format: str
    images: int
    boxes: int
    classes: dict[str, int]  # photos of each label, or boxes where the boxes are what is learned
    counted: str  # "photos" or "boxes"
    splits: dict[str, int]  # as the dataset gives them
    mapping: dict[str, str]
    skipped: list[Note]
    box_faults: list[Note]
    synthetic: bool
    crops_without_healthy: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class RegionSplit:
    name: str
    splits: dict[str, int]
    groups: int
    left_out: list[Note]


def inspect_datasets(specs: Sequence[str], options: DataOptions) -> list[Summary]:
    return [summarise(dataset, options) for dataset in read_datasets(specs, options)]


def summarise(dataset: Dataset, options: DataOptions) -> Summary:
    samples = dataset.samples
    of_photos = Counter(sample.label for sample in samples if sample.label)
    of_boxes = Counter(box.label for sample in samples for box in sample.boxes or ())
    counts_boxes = bool(of_boxes) and (options.needs_boxes or not of_photos)
    splits = Counter(sample.split for sample in samples)
    classes = dict(sorted((of_boxes if counts_boxes else of_photos).items()))
    # A detector needs no healthy class: on a healthy leaf it finds nothing.
    is_classified = not TASKS[options.task].finds_boxes and counts_boxes == options.needs_boxes
    warning = healthy_class_warning(classes) if is_classified else None
    return Summary(
        dataset.name,
        dataset.format,
        len(samples),
        of_boxes.total(),
        classes,
        "boxes" if counts_boxes else "photos",
        {split: splits[split] for split in RANK if split and splits[split]},
        dataset.mapping,
        dataset.skipped,
        dataset.box_faults,
        dataset.synthetic,
        crops_without_healthy(classes),
        [warning] if warning else [],
    )


def summarise_split(manifest: Manifest) -> list[RegionSplit]:
    regions = []
    for region in manifest.regions:
        photos = [photo for photo in manifest.photos if photo.region == region]
        splits = Counter(photo.split for photo in photos)
        left_out = [each for each in manifest.left_out if each.region == region]
        regions.append(
            RegionSplit(
                region,
                {split: splits[split] for split in RANK if split},
                len({photo.group for photo in photos}),
                [Note(str(each.path), each.reason) for each in left_out],
            )
        )
    return regions
