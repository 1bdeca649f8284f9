"""Stops at an annotation file that no reader understood, so that folders never stand in for it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import Any

from leafedge._support.errors import InputError
from leafedge.data.files.splits import split_of_annotation
from leafedge.data.files.tables import parsed_cell
from leafedge.data.files.tree import Tree
from leafedge.data.readers.folders import has_classes
from leafedge.data.readers.record import Record
from leafedge.formats.taxonomy.catalogue import is_known_extra_file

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
_NUMBERS = re.compile(r"[\d\s.,eE+-]+")
_OTHERWISE = "or, if the folders' names are the classes, give --data-format folders"
_MAX_READ_BYTES = 8 * 2**20


def check_unread_files(
    tree: Tree,
    records: list[Record],
    annotated: Collection[str],
    understood: Callable[[], set[str]],
) -> None:
    """A file stops the command if most of the photos that it names have no label from another.

    `understood` gives the files of a second format, which are only listed.
    """
    format, understood = tree.options.format, cache(understood)
    if format == "folders":
        return
    _check_damaged_tables(tree)
    is_reviewed = any(record.is_reviewed for record in records)
    open_photos = {
        each.name
        for each in records
        if not (each.is_typed or each.is_reviewed or each.boxes or (is_reviewed and not each.label))
    }
    if not open_photos and tree.images:
        return
    if not annotated:
        _check_missed(tree)
    labelled = {each.name for each in records if each.label or each.boxes}
    for name, photos in _unread(tree, bool(annotated)):
        if labelled and len(photos) == 1 and not photos & labelled:  # a cover picture or a plot
            continue
        if photos and 2 * len(photos & open_photos) <= len(photos):
            continue
        if (annotated and format) or ((annotated or format) and name in understood()):
            tree.skip(
                name,
                "not read, because annotations in another format are used. Choose the format with "
                "--data-format",
            )
        else:
            raise tree.unreadable.get(name) or _not_understood(tree, name, photos)


def _check_damaged_tables(tree: Tree) -> None:
    """Whatever the others say, one may hold further photos, or the groups and splits."""
    for name, error in tree.unreadable.items():
        suffix = posixpath.splitext(name)[1].lower()
        if suffix == ".parquet" and tree.embedded:
            raise error
        if suffix in (".csv", ".tsv") and _photos_named(tree, name, _start(tree, name)):
            raise error


def _check_missed(tree: Tree) -> None:
    if tree.missed:
        name, fault = next(iter(tree.missed.items()))
        raise InputError(
            f"{tree.root / name} labels none of the photos: {fault}. Put the photos beside it, "
            f"{_OTHERWISE}."
        )


def _unread(tree: Tree, is_annotated: bool) -> Iterator[tuple[str, set[str]]]:
    """Each with the photos that it names. Files for one photo each count as one."""
    stems = {posixpath.splitext(name)[0]: name for name in tree.images}
    read_suffixes = {posixpath.splitext(name)[1].lower() for name in tree.used}
    in_classes = has_classes(tree)
    sidecars: dict[str, dict[str, str]] = defaultdict(dict)
    for name in tree.ending(*_TEXT, *_SHEETS, *_OPAQUE):
        stem, suffix = posixpath.splitext(name.lower())
        if (
            name in tree.used
            or _PROSE.search(name.lower())
            or is_known_extra_file(str(tree.root / name))
        ):
            continue
        if suffix in _TEXT and (photo := _photo_of(tree, name, stems)):
            # A reader of that kind of file has listed those that are broken.
            if not (is_annotated and suffix in read_suffixes):
                sidecars[suffix][name] = photo
            continue
        text = _start(tree, name) if suffix in _TEXT else ""
        is_list = name in tree.tables_without_labels and not tree.named_in_tables.get(name)
        if is_list or _NO_LABELS.search(text[:2000]):
            continue
        if photos := _photos_named(tree, name, text):
            # A competition's test table has no labels, whatever else it holds.
            if not (is_annotated and split_of_annotation(name) == "test" and name in tree.columns):
                yield name, photos
        elif _is_opaque(tree, name, text):
            could_be = suffix in _SHEETS or _OF_LABELS.search(stem) or split_of_annotation(name)
            if could_be and not in_classes and not is_annotated:
                yield name, set()
            elif name in tree.unreadable:
                tree.skip(name, str(tree.unreadable[name]))
    for suffix, files in sidecars.items():
        if suffix != ".txt" or _are_annotations(tree, files, in_classes):
            yield next(iter(files)), set(files.values())


def _photo_of(tree: Tree, name: str, stems: dict[str, str]) -> str | None:
    """The photo that a file is named after, as `leaf.txt` or `ann/leaf.jpg.json` is."""
    stem = posixpath.splitext(name)[0]
    if stem in stems:
        return stems[stem]
    is_numbered = posixpath.basename(stem).isdigit() and tree.index.called(stem)
    return tree.index.called(stem)[0] if is_numbered or tree.index.is_named_by(stem) else None


def _are_annotations(tree: Tree, files: dict[str, str], in_classes: bool) -> bool:
    """Text beside a photo may be a caption or a note."""
    rows = (row.split() for name in files for row in _start(tree, name).splitlines())
    if any(len(row) >= 5 and _NUMBERS.fullmatch("".join(row[1:5])) for row in rows):
        return True
    return not in_classes and 2 * len(files) > len(tree.images)


def _is_opaque(tree: Tree, name: str, text: str) -> bool:
    """Whether nothing tells what it holds: it is empty, damaged or of a format that is not read."""
    return name in tree.unreadable or (not text.strip() and not tree.columns.get(name))


def _photos_named(tree: Tree, name: str, text: str) -> set[str]:
    if name in tree.named_in_tables:
        return tree.named_in_tables[name]
    if name.lower().endswith(".txt"):
        return _photos_in_lines(tree, text.splitlines())
    document = parsed_cell(text.lstrip("\ufeff \r\n"))
    cells = _CELL.findall(text) if document is None else _strings(document)
    pieces = {piece for cell in cells for piece in (cell.strip(), *cell.split(": "))}
    # VIA writes a photo's size straight after its name.
    named = (re.sub(r"(?i)(?<=\.jpg|\.png)\d+$", "", piece.strip(" -:")) for piece in pieces)
    return tree.index.named_among(named)


def _photos_in_lines(tree: Tree, lines: list[str]) -> set[str]:
    """Of a list that has a photo and something else on most lines, as prose does not."""
    lines = [line.strip() for line in lines if line.strip()]
    photos = []
    for line in lines:
        first, last = re.split(r"\s*[,;:|\t]\s*|\s+", line), line.rsplit(maxsplit=1)
        pieces = [first[0], first[-1], last[0], *_CELL.findall(line)[:1]]
        found = [each for each in pieces if each != line and tree.index.is_named_by(each)]
        if found and not tree.index.is_named_by(line):
            photos.append(tree.index.called(found[0])[0])
    return set(photos) if 2 * len(photos) > len(lines) else set()


def _strings(document: Any) -> Iterator[str]:
    pending = [document]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, str | int):
            yield str(value)


def _start(tree: Tree, name: str) -> str:
    """Only searched for file names, so its encoding hardly matters."""
    try:
        with (tree.root / name).open("rb") as file:
            return file.read(_MAX_READ_BYTES).replace(b"\0", b"").decode(errors="ignore")
    except OSError:
        return ""


def _not_understood(tree: Tree, name: str, photos: set[str]) -> InputError:
    if name in tree.columns and photos:
        if not (header := tree.columns[name]):
            return InputError(
                f"{tree.root / name} has no header row. Add one, such as `filename,label`, "
                f"{_OTHERWISE}."
            )
        listed = ", ".join(map(repr, filter(None, header[:40])))
        return InputError(
            f"{tree.root / name} names photos, but leafedge does not recognise its label column. "
            f"Its columns are: {listed}. Name the right ones with --label-column and "
            f"--image-column, {_OTHERWISE}."
        )
    what = f"mentions photos such as {min(photos)}" if photos else "may hold the labels"
    return InputError(
        f"{tree.root / name} {what}, but leafedge finds no labels in it that it can read. Export "
        f"them as CSV, COCO, VOC or YOLO with its class names, move the file away, {_OTHERWISE}."
    )
