"""Detects a dataset's format from its content, and reads it."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from leafedge._support.errors import InputError
from leafedge.data.dataset import RANK
from leafedge.data.files.splits import is_fold_name
from leafedge.data.files.tree import Tree
from leafedge.data.readers import folders, reviewed, tables
from leafedge.data.readers.leaf_maps import add_leaf_groups
from leafedge.data.readers.record import Record, set_label
from leafedge.data.readers.tools import coco, cvat, labelme, pdr2018, voc, yolo
from leafedge.data.readers.unread import check_unread_files
from leafedge.formats.taxonomy.labels import spelling

log = logging.getLogger(__name__)
Records = dict[str, Record]  # by name

# Each gives no records for a dataset that is not in its format.
_READERS: dict[str, Callable[[Tree], list[Record]]] = {
    "pdr2018": pdr2018.read,
    "coco": coco.read,
    "labelme": labelme.read,
    "voc": voc.read,
    "yolo": yolo.read,
    "cvat": cvat.read,
    **{name: partial(tables.read, format=name) for name in tables.FORMATS},
}


def read_records(tree: Tree) -> tuple[str, list[Record]]:
    """The format's name, and a record for every image."""
    in_folders = folders.read(tree)
    format, annotated = _read_annotations(tree, in_folders)
    in_folders += map(Record, tree.embedded)
    has_labels = any(record.label for record in annotated.values())
    if not annotated:
        records = in_folders
    elif not has_labels and _are_classes(in_folders, annotated):
        format = f"folders+{format}"
        records = [_both(each, annotated.get(each.name)) for each in in_folders]
    else:
        records = [_annotation(each, annotated.get(each.name)) for each in in_folders]
    _forget_folds(tree, records)
    format, records = reviewed.apply(tree, format, records)
    add_leaf_groups(tree, records)
    check_unread_files(tree, records, bool(annotated))
    if tree.options.format not in (None, "folders") and not annotated:
        raise InputError(
            f"{tree.root} holds no {tree.options.format} annotations of its photos. Give another "
            "--data-format, or leave it out."
        )
    return format, records


def _read_annotations(tree: Tree, in_folders: list[Record]) -> tuple[str, Records]:
    options = tree.options
    formats = [name for name in _READERS if options.format in (None, name)]
    if options.columns:
        formats.sort(key=lambda name: name not in tables.FORMATS)
    for name in formats:
        # A photo that several files list takes the highest of their splits.
        found = _READERS[name](tree)
        records = sorted(found, key=lambda each: (RANK[each.split], each.split is not None))
        are_labels = _tags_are_labels(records, in_folders)
        for record in records if are_labels else ():
            set_label(tree, record, record.tags, name)
        says_nothing = not any(each.label or each.boxes is not None for each in records)
        if records and (name in tables.FORMATS or not says_nothing or folders.has_classes(tree)):
            return name, _by_name(tree, records)
        tree.used.clear()
    return "folders", {}


def _by_name(tree: Tree, records: list[Record]) -> Records:
    """Nothing says which of two exports in one folder is the corrected one."""
    last = {record.name: record for record in records}
    for each in records:
        kept = last[each.name]
        if each.label != kept.label or set(each.boxes or ()) != set(kept.boxes or ()):
            tree.skip(each.name, "two annotations of it disagree. Give only one file as DATA")
    return last


def _tags_are_labels(records: list[Record], in_folders: list[Record]) -> bool:
    """Flags also hold remarks, such as `blurry` or `checked`, which must not replace classes."""
    tags = {tag for record in records for tag in record.tags}
    if not tags or any(map(folders.is_class_name, tags)):
        return bool(tags)
    has_boxes = any(record.boxes for record in records)
    return not _name_classes(in_folders, records) and (len(tags) > 1 or not has_boxes)


def _are_classes(in_folders: list[Record], annotated: Records) -> bool:
    """Whether the folders of annotated photos are classes, not batches or vineyards."""
    records = list(annotated.values())
    if len(_folder_names(in_folders)) == 1 and any(record.boxes for record in records):
        return False  # a wrapper that happens to be named after a disease
    return all(each.boxes is None for each in records) or _name_classes(in_folders, records)


def _name_classes(in_folders: list[Record], annotated: list[Record]) -> bool:
    boxed = set(map(spelling, {box.label for each in annotated for box in each.boxes or ()}))
    names = _folder_names(in_folders)
    return any(spelling(name) in boxed or folders.is_class_name(name) for name in names)


def _folder_names(in_folders: list[Record]) -> set[str]:
    return {record.label.rpartition("/")[2] for record in in_folders if record.label}


def _both(folder: Record, annotation: Record | None) -> Record:
    if annotation is None:
        return folder
    split = folder.split or annotation.split
    return replace(annotation, label=folder.label, split=split, visit=folder.visit)


def _annotation(folder: Record, annotation: Record | None) -> Record:
    if annotation is None:
        return Record(folder.name)
    return replace(annotation, split=annotation.split or folder.split, is_typed=True)


def _forget_folds(tree: Tree, records: list[Record]) -> None:
    """In cross-validation every photo is held out by some fold, and none is a test photo."""
    splits = tree.split_lists.without_folds([each.name for each in records if _is_labelled(each)])
    parts = {part for record in records if record.split for part in record.name.split("/")[:-1]}
    if len(folds := set(filter(is_fold_name, parts))) > 1:
        splits |= {
            each.name: None for each in records if not folds.isdisjoint(each.name.split("/"))
        }
    for record in records:
        record.split = splits.get(record.name, record.split)
    if splits:
        log.warning(
            f"{tree.root}: its cross-validation folds are not used as splits, because they hold "
            "out every photo in turn. leafedge splits those photos itself."
        )


def _is_labelled(record: Record) -> bool:
    return bool(record.label) or record.boxes is not None
