"""Stops at an annotation file that no reader understood, so that folders never stand in for it."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from leafedge._support.errors import InputError
from leafedge.data.files.splits import split_of_annotation
from leafedge.data.files.tree import Tree
from leafedge.data.readers.folders import has_classes
from leafedge.data.readers.record import Record
from leafedge.formats.encodings import UTF_8, marked_encoding
from leafedge.formats.taxonomy.catalogue import is_known_extra_file

OTHERWISE = "or, if the folders' names are the classes, give --data-format folders"
_TEXT = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xml", ".yaml", ".yml", ".txt")
_SHEETS = (".xlsx", ".parquet", ".xls", ".xlsb", ".xlsm", ".ods", ".numbers")
_OPAQUE = (".mat", ".pkl", ".pickle", ".npy", ".npz", ".h5", ".sqlite", ".db", ".arrow")
_PROSE = re.compile(r"(read_?me|licen[cs]e|copying|credit|citation|changelog|notes?\b)[^/]*txt$")
_OF_LABELS = re.compile(r"(label|annot|classes|ground.?truth|diagnos)[^/]*$")
# What leafedge itself writes, and lists of checksums.
_NO_LABELS = re.compile(
    r'"leafedge\.\w+"|"status": ?"\w+".*"site": ?"|^time,status,label,confidence,'
    r"|^[0-9a-f]{32,128}\s.*\.\w+\s"
)
_CELL = re.compile(r"""[^,;|\t"'<>=\[\]{}\r\n]+""")
_PHOTO_SUFFIX = re.compile(r"(\.jpe?g|\.png)\d*", re.IGNORECASE)  # VIA appends the file's size
_BOX_ROW = re.compile(r"^\S+([ \t]+[\d.,eE+-]+){4}", re.MULTILINE)
_MAX_READ_BYTES = 8 * 2**20


def check_unread_files(tree: Tree, records: list[Record], is_annotated: bool) -> None:
    """A file stops the command if most of the photos that it names have no label from another."""
    is_reviewed = any(record.is_reviewed for record in records)
    open_photos = {
        each.name
        for each in records
        if not (each.is_typed or each.is_reviewed or each.boxes or (is_reviewed and not each.label))
    }
    is_chosen = tree.options.format == "folders" or (tree.options.format and is_annotated)
    if is_chosen or (tree.images and not open_photos):
        return
    if tree.missed and not is_annotated:
        name, fault = next(iter(tree.missed.items()))
        raise InputError(
            f"{tree.root / name} labels none of the photos: {fault}. Put the photos beside it, "
            f"{OTHERWISE}."
        )
    labelled = {each.name for each in records if each.label or each.boxes}
    for name, photos in _unread(tree, is_annotated):
        if tree.options.format and name not in tree.refusals:
            continue  # the caller says that the chosen format is missing
        is_cover = labelled and len(photos) == 1 and not photos & labelled
        if not photos or (2 * len(photos & open_photos) > len(photos) and not is_cover):
            what = f"mentions photos such as {min(photos)}" if photos else "may hold the labels"
            raise tree.refusals.get(name) or InputError(
                f"{tree.root / name} {what}, but no labels were read from it. Choose a format with "
                "--data-format, name a column with --label-column, export the labels as CSV, COCO, "
                f"VOC or YOLO with their class names, move the file away, {OTHERWISE}."
            )


def may_hold_labels(tree: Tree, name: str) -> bool:
    """Of a table that does not open."""
    text = _start(tree, name)
    names_photos = _PHOTO_SUFFIX.search(text) or _photos_named(tree, name, text)
    return bool(names_photos) or (_is_called_like_labels(name) and not has_classes(tree))


def _unread(tree: Tree, is_annotated: bool) -> Iterator[tuple[str, set[str]]]:
    """Each with the photos that it names. Files for one photo each count as one."""
    read_suffixes = {posixpath.splitext(name)[1] for name in tree.used if is_annotated}
    in_classes = has_classes(tree)
    lacks_labels = not in_classes and not is_annotated
    sidecars: dict[str, dict[str, str]] = defaultdict(dict)
    for name in tree.ending(*_TEXT, *_SHEETS, *_OPAQUE):
        is_extra = _PROSE.search(name.lower()) or is_known_extra_file(str(tree.root / name))
        if name in tree.used or is_extra:
            continue
        stem, suffix = posixpath.splitext(name)
        text = _start(tree, name)
        is_opaque = name in tree.refusals or not text.strip()
        is_sidecar = tree.index.is_named_by(stem) or posixpath.basename(stem).isdigit()
        if text and is_sidecar and (beside := tree.index.best_for(stem, name)):
            if suffix not in read_suffixes:  # or else its reader has listed it as broken
                is_caption = suffix == ".txt" and not _BOX_ROW.search(text)
                sidecars["captions" if is_caption else suffix][name] = beside[0]
        elif name in tree.listed:
            # A competition's test table has no labels, whatever else it holds.
            if tree.listed[name] and not (is_annotated and split_of_annotation(name) == "test"):
                yield name, tree.listed[name]
        elif photos := _photos_named(tree, name, text):
            yield name, photos
        elif lacks_labels and is_opaque and _is_called_like_labels(name):
            yield name, set()
    if in_classes or 2 * len(sidecars["captions"]) <= len(tree.images):
        sidecars.pop("captions", None)
    for files in sidecars.values():
        yield next(iter(files)), set(files.values())


def _is_called_like_labels(name: str) -> bool:
    name = name.lower()
    return bool(name.endswith(_SHEETS) or _OF_LABELS.search(name) or split_of_annotation(name))


def _photos_named(tree: Tree, name: str, text: str) -> set[str]:
    """Not those of a plain list of photos, or the few that prose mentions."""
    if _NO_LABELS.search(text[:2000]):
        return set()
    if name.lower().endswith(".json") and (document := tree.json(name)):
        text = json.dumps(document, ensure_ascii=False)  # with its escapes undone
    lines = list(filter(None, map(str.strip, _PHOTO_SUFFIX.sub(r"\1", text).splitlines())))
    cells = {
        cell.strip(" -:")
        for line in lines
        if len(line.split()) > 1 or not _CELL.fullmatch(line)
        for cell in _CELL.findall(line)
    }
    pieces = {each for cell in cells for each in (cell, *cell.split(": "))}
    if name.lower().endswith((".txt", ".csv")):  # spaces may separate its columns
        pieces |= {each for cell in cells for each in (*cell.split(), cell.rpartition(" ")[0])}
    photos = tree.index.named_among(pieces)
    is_prose = name.lower().endswith(".txt") and 2 * len(photos) <= len(lines)
    return set() if is_prose else photos


def _start(tree: Tree, name: str) -> str:
    """Only searched for file names, so bytes that are not text do no harm."""
    if not name.lower().endswith(_TEXT) or not (tree.root / name).is_file():
        return ""
    with (tree.root / name).open("rb") as file:
        data = file.read(_MAX_READ_BYTES)
    return data.decode(marked_encoding(data) or tree.options.encoding or UTF_8, "replace")
