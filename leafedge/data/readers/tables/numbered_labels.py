"""Names the labels of a table that are numbers, from a file beside it."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.data.files.class_names import LARGEST_LIST, Names, counted_from_zero, parse_names
from leafedge.data.files.text import is_missing, whole_number
from leafedge.data.files.tree import Tree
from leafedge.formats.taxonomy.labels import spelling

_SUFFIXES = (".json", ".yaml", ".yml", ".csv", ".tsv", ".txt", ".names", ".pbtxt")
_MAP_FILE = re.compile(r"label|class|categor|disease|name|map|^data(set)?\.", re.IGNORECASE)
_COUNTS = re.compile(r"count|stat|distrib|weight|freq|total|size", re.IGNORECASE)


def name_numbered_labels(tree: Tree, labels: Collection[str]) -> None:
    """Each label may follow a `crop___`."""
    parts = {raw: raw.rpartition("___") for raw in labels if raw not in tree.label_names}
    numbers = {raw: whole_number(end) for raw, (_, _, end) in parts.items() if not is_missing(end)}
    used = sorted({index for index in numbers.values() if index is not None})
    if len(used) > list(numbers.values()).count(None):  # a few may be mistyped
        names = _name_map(tree, [index for index in used if index >= 0] or used)
        for raw, index in numbers.items():
            if index in names:
                tree.label_names[raw] = "".join(parts[raw][:2]) + names[index]


def _name_map(tree: Tree, used: Collection[int]) -> Names:
    maps = dict(_name_maps(tree, used))
    fitting = {file: names for file, names in maps.items() if all(at in names for at in used)}
    if maps and not fitting and not tree.options.labels:
        file, names = next(iter(maps.items()))
        raise InputError(
            f"{tree.root / file} has no name for the label {min(set(used) - names.keys())}. "
            "Add it, or name the labels in a --labels file, with lines such as `0: healthy`."
        )
    readings = {tuple(spelling(names[at]) for at in used): file for file, names in fitting.items()}
    if len(readings) > 1:
        first, second, *_ = readings.values()
        raise InputError(f"{first} and {second} name different classes. Remove one of them.")
    tree.used.update(fitting)
    return next(iter(fitting.values()), {})


def _name_maps(tree: Tree, used: Collection[int]) -> Iterator[tuple[str, Names]]:
    users_own = tree.options.labels and tree.options.labels.resolve()
    for file in tree.ending(*_SUFFIXES, also_unchosen=True):
        path = tree.root / file
        is_map = _MAP_FILE.search(path.name) and not _COUNTS.search(path.name) and path != users_own
        if not is_map or file in tree.used or not path.is_file():
            continue
        found = parse_names(tree.text(file), path) if path.stat().st_size < LARGEST_LIST else []
        names = found if isinstance(found, list) else found.values()
        if names and not any(map(tree.index.is_named_by, names)):
            yield file, _numbered(found, path, used) if isinstance(found, list) else found


def _numbered(lines: list[str], path: Path, used: Collection[int]) -> Names:
    """A plain list does not say whether it starts at 0 or at 1, so the labels have to."""
    names = counted_from_zero(lines, path, used)
    if 0 in used:
        return names
    if max(used) < len(names):
        raise InputError(
            f"{path} does not say whether its first class is 0 or 1, and no photo is labelled 0. "
            "Put each class's number before its name, as in `0: healthy`."
        )
    return {index + 1: name for index, name in names.items()}
