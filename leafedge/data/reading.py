"""Reads one folder as a dataset: its records, their labels, the photos and their boxes."""

import logging
import posixpath
import re
from dataclasses import replace
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.data import drawn
from leafedge.data.dataset import Dataset, Note, Sample
from leafedge.data.duplicates.scan import scan_photos
from leafedge.data.files.tree import Tree
from leafedge.data.labelling import (
    Labelling,
    RawLabels,
    Renames,
    map_labels,
    warn_of_doubtful_labels,
)
from leafedge.data.options import DataOptions
from leafedge.data.readers import read_records
from leafedge.data.readers.folders import meaningful_parts
from leafedge.data.readers.placing import place_boxes, settle_corners
from leafedge.data.readers.record import Record
from leafedge.data.readers.tables import FORMATS as TABLE_FORMATS
from leafedge.data.readers.tables.numbered_labels import name_numbered_labels
from leafedge.formats.taxonomy.catalogue import DROP, DROP_PHOTO, Entry
from leafedge.formats.taxonomy.labels import UNNAMED_CROP, crop_of

log = logging.getLogger(__name__)
_UNDECODED = re.compile("[\udc80-\udcff]")  # how Python keeps such bytes of a file's name


def read_dataset(
    tree: Tree, region: str, origin: Path, options: DataOptions, renames: Renames
) -> Dataset:
    format_name, records = read_records(tree)
    records = _annotated(tree, records)
    names = [tree.root.name, region, *{record.name.partition("/")[0] for record in records}]
    typed = _raw_labels(
        [replace(each, label=None) if not each.is_typed else each for each in records]
    )
    if format_name.removesuffix("+review") in TABLE_FORMATS:
        name_numbered_labels(tree, typed)
    raw = RawLabels(_raw_labels(records), typed, tree.label_names)
    labelling = _labelling(raw, names, options, renames)
    records = _in_subset(tree, records, labelling.entry)
    dataset = Dataset(
        region,
        format_name,
        origin,
        mapping={raw: labelling.mapping[raw] for raw in sorted(_raw_labels(records))},
        skipped=tree.skipped,
        box_faults=tree.box_faults,
        columns_used=tree.columns_used,
        synthetic=any(Path(name).name == drawn.MARKER for name in tree.ending(".txt")),
    )
    scans, broken = scan_photos(tree.path(record.name) for record in records)
    scanned = [(each, scans.get(tree.path(each.name))) for each in records]
    settle_corners(tree, [(record, scan) for record, scan in scanned if scan])
    unparsed = {note.path for note in tree.box_faults}
    for record in records:
        path = tree.path(record.name)
        if path in broken:
            tree.skip(record.name, broken[path])
            continue
        boxes = None if record.boxes is None else place_boxes(tree, record, scans[path])
        if not boxes and (record.boxes or record.name in unparsed):
            boxes = None  # it must not pass as background
            if not record.label:
                tree.skip(record.name, "none of its boxes is usable")
                continue
        sample = Sample(
            path,
            record.name,
            region,
            scans[path],
            record.label,
            boxes,
            record.split,
            record.group,
            _visit(record),
        )
        add_sample(dataset, sample, bool(labelling.entry and labelling.entry.needs_boxes))
    dataset.skipped = list(dict.fromkeys(dataset.skipped))
    _report(dataset)
    new = set(dataset.mapping.values()) - set(options.model_labels)
    warn_of_doubtful_labels(region, labelling.own & new)
    return dataset


def add_sample(dataset: Dataset, sample: Sample, needs_boxes: bool = False) -> None:
    """Add a sample that still has raw labels, or list why the mapping drops it."""
    mapping = dataset.mapping
    dropped = [box.label for box in sample.boxes or () if mapping[box.label] == DROP_PHOTO]
    if sample.label and mapping[sample.label] in (DROP, DROP_PHOTO):
        dropped.append(sample.label)
    if dropped:
        dataset.skipped.append(Note(sample.name, f"photos labelled {dropped[0]} are dropped"))
        return
    sample.label = sample.label and mapping[sample.label]
    if sample.boxes:
        boxes = (replace(box, label=mapping[box.label]) for box in sample.boxes)
        sample.boxes = tuple(box for box in boxes if box.label != DROP)
    if needs_boxes and not sample.boxes:
        dataset.skipped.append(Note(sample.name, "it has no box of the classes that are kept"))
    else:
        dataset.samples.append(sample)


def _labelling(
    raw: RawLabels, names: list[str], options: DataOptions, renames: Renames
) -> Labelling:
    """For a model of one crop, labels that name none take that crop, as they did in training."""
    labelling = map_labels(raw, names, options.crop, renames)
    crops = set(map(crop_of, options.model_labels))
    is_unnamed = UNNAMED_CROP in {*crops, *map(crop_of, labelling.mapping.values())}
    if len(crops) == 1 and is_unnamed and not options.crop:
        return map_labels(raw, names, crops.pop(), renames)
    return labelling


def _annotated(tree: Tree, records: list[Record]) -> list[Record]:
    already_skipped = {note.path for note in tree.skipped}
    kept = []
    for record in records:
        if record.name in already_skipped:
            continue
        if record.label or record.boxes is not None:
            kept.append(record)
        else:
            tree.skip(record.name, "no class folder or annotation gives it a label")
    return kept


def _raw_labels(records: list[Record]) -> set[str]:
    labels = {box.label for record in records for box in record.boxes or () if box.label.strip()}
    labels |= {record.label for record in records if record.label}
    if garbled := sorted(filter(_UNDECODED.search, labels)):
        raise InputError(
            f"the name of the class {garbled[0]!r} is not UTF-8. Rename its folder, or give the "
            "zip that it came from with --encoding."
        )
    return labels


def _in_subset(tree: Tree, records: list[Record], entry: Entry | None) -> list[Record]:
    """Some downloads hold the same photos several ways, or parts that the papers leave out."""
    if not entry or not entry.subset:
        return records
    inside = {each.name for each in records if re.search(entry.subset, each.name, re.IGNORECASE)}
    for record in records:
        if inside and record.name not in inside:
            tree.skip(
                record.name, f"only a subset of {entry.title} is read, and this photo is outside it"
            )
    return [record for record in records if record.name in inside] or records


def _visit(record: Record) -> str:
    if record.visit is not None:
        return record.visit
    parts = meaningful_parts(posixpath.dirname(record.name))
    return "/".join(part for part in parts if part != record.label)


def _report(dataset: Dataset) -> None:
    if not dataset.samples:
        faults = [*dataset.box_faults, *dataset.skipped]
        first = f" ({faults[0].path}: {faults[0].reason})" if faults else ""
        raise InputError(
            f"{dataset.origin} holds no usable labelled photo{first}. Give it one folder per "
            "class, labels from `leafedge review`, or annotations that docs/data-formats.md lists."
        )
    for what, notes in (("skipped files", dataset.skipped), ("box faults", dataset.box_faults)):
        if notes:
            log.warning(
                "%s: %s: %d. The first is %s (%s). `leafedge data inspect --json` lists them all.",
                dataset.name,
                what,
                len(notes),
                notes[0].path,
                notes[0].reason,
            )
