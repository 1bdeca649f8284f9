"""Files that name numbered classes."""

import csv
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from leafedge._support.errors import InputError
from leafedge.data.files.tables import csv_table
from leafedge.data.files.text import is_missing, read_text, whole_number
from leafedge.data.files.tree import Tree
from leafedge.data.files.yaml_text import load_yaml
from leafedge.formats.taxonomy.labels import spelling

Names = dict[int, str]
_COMMENT = re.compile(r"(^|\s)(#(?!\d)|//).*|^```.*")
_NUMBERED = re.compile(r"(\d+)(?:\s*[:=,;]\s*|[.)]?\s+)(\S.*)")
_MAP_FILE = re.compile(r"label|class|categor|disease|name|map|^data(set)?$")
_COUNTS = re.compile(r"count|stat|distrib|weight|freq|total|size")
_MAP_KEYS = ("id2label", "label2id", "classtoidx", "names", "classes", "classnames", "labels")
_MODEL_KEYS = (*_MAP_KEYS, "labelnames", "idxtoclass")
_NUMBER_HEADING = re.compile(r"(class|label|category)?(id|index|idx|number)")
_NAME_HEADING = re.compile(r"(class|label|category|disease)(name)?|name")
_MAX_MAP_BYTES = 2**20


def numbered(names: list[Any] | dict[Any, Any], origin: object) -> Names:
    """From a list, or from a mapping of numbers to names."""
    found: Names = {}
    for key, name in names.items() if isinstance(names, dict) else enumerate(names):
        if (index := whole_number(key)) is None or not isinstance(name, str):
            raise InputError(f"{origin}: `names` must list the class names, or give `0: name`")
        if found.setdefault(index, name) != name:
            raise InputError(f"{origin} names class {index} twice. Keep one line.")
    return found


def listed_names(tree: Tree, file: str, used: Collection[int]) -> Names:
    """One name per line. Some tools count comments and empty lines, and others do not."""
    lines = [_COMMENT.sub("", line).strip() for line in tree.text(file).splitlines()]
    if 0 in (stated := _stated(filter(None, lines))):
        return stated
    counted = {index: line for index, line in enumerate(lines) if line}
    packed = dict(enumerate(counted.values()))
    if all(counted.get(index) == packed.get(index) for index in used):
        return packed
    fitting = [names for names in (packed, counted) if all(index in names for index in used)]
    if len(fitting) == 1:
        return fitting[0]
    raise InputError(
        f"{tree.root / file}, line {lines.index('') + 1}: it is unclear whether this comment or "
        "empty line counts as a class, which would shift the class numbers below it. Remove it, "
        "or put the missing name there."
    )


def read_class_list(path: Path, encoding: str | None) -> tuple[str, ...]:
    """A model's classes in order, from lines, a table, JSON or YAML. Numbers set the order."""
    if path.stat().st_size >= _MAX_MAP_BYTES:
        raise InputError(f"{path} is larger than 1 MB, the limit for a list of classes")
    text, suffix = read_text(path, encoding).strip(), path.suffix.lower()
    if suffix in (".json", ".yaml", ".yml") or text.startswith(("[", "{")):
        document = _json_or_yaml(text, path)
        names = names_in_metadata(document) if isinstance(document, dict) else ()
        names = names or _in_order(document)
    else:
        names = _in_lines(text, is_table=suffix in (".csv", ".tsv"))
    if not names or not all(map(str.strip, names)):
        raise InputError(
            f"{path} does not list classes. Write one name per line, in the order of the model's "
            "outputs. If they are numbered, each needs a name, and no number may be missing or "
            "repeated. In a table, head the two columns `index` and `name`."
        )
    return names


def _json_or_yaml(text: str, path: Path) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as json_error:
        try:
            return load_yaml(text, path)  # which also reads a list that Python printed
        except InputError:
            if path.suffix.lower() != ".json":
                raise
            raise InputError(f"{path} is not valid JSON: {json_error}") from json_error


def names_in_metadata(metadata: Mapping[Any, Any]) -> tuple[str, ...]:
    """The classes in order, under any key that libraries use for them."""
    values = {spelling(str(key)): value for key, value in metadata.items()}
    return next(filter(None, (_in_order(values.get(key)) for key in _MODEL_KEYS)), ())


def _in_lines(text: str, is_table: bool) -> tuple[str, ...]:
    lines = [each for line in text.splitlines() if (each := _COMMENT.sub("", line).strip())]
    if not is_table and len(lines) > 1:
        is_numbered = all(map(_NUMBERED.fullmatch, lines))
        return _in_order(_stated(lines)) if is_numbered else tuple(lines)
    separator = max("\t;,", key=lambda each: sum(each in line for line in lines))
    table = _without_other_columns(list(csv.reader(lines, delimiter=separator)))
    rows = [cells for row in table if (cells := [c.strip() for c in row if c.strip()])]
    has_names = any(whole_number(cell) is None for row in rows for cell in row)
    if (len(rows) == 1 or all(len(row) == 1 for row in rows)) and (has_names or not is_table):
        return tuple(cell for row in rows for cell in row)
    rows = [row for row in rows if any(whole_number(cell) is not None for cell in row)]
    is_map = all(len(row) == 2 for row in rows)
    return _in_order(_either_way([(row[0], row[1]) for row in rows])) if is_map else ()


def _without_other_columns(table: list[list[str]]) -> list[list[str]]:
    """The numbers and names below a header, if it has exactly one column for each."""
    for start, header in enumerate(table, 1):
        numbers, names = (
            [at for at, heading in enumerate(header) if pattern.fullmatch(spelling(heading))]
            for pattern in (_NUMBER_HEADING, _NAME_HEADING)
        )
        if len(numbers) == len(names) == 1:
            return [
                [c for at, c in enumerate(row) if at in numbers + names] for row in table[start:]
            ]
    return table


def _in_order(names: Any) -> tuple[str, ...]:
    """From a list of names, or a mapping between them and numbers that count from 0 or 1."""
    if isinstance(names, dict):
        found, count = _either_way(names.items()), len(names)
        is_whole = sorted(found) in (list(range(count)), list(range(1, count + 1)))
        return tuple(found[index] for index in sorted(found)) if is_whole else ()
    is_list = isinstance(names, list | tuple) and all(isinstance(each, str) for each in names)
    return tuple(names) if is_list else ()


def name_numbered_labels(tree: Tree, labels: Collection[str]) -> None:
    """If the labels are numbers, looks for a file that names them. Each may follow a `crop___`."""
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
    suffixes = (".json", ".yaml", ".yml", ".csv", ".tsv", ".txt", ".names", ".pbtxt")
    for file in tree.ending(*suffixes, also_unchosen=True):
        path = tree.root / file
        title = spelling(path.stem)
        is_map = (_MAP_FILE.search(title) or path.suffix == ".names") and not _COUNTS.search(title)
        if not is_map or file in tree.used or not path.is_file():
            continue
        names = _names_in(tree, file, used) if path.stat().st_size < _MAX_MAP_BYTES else {}
        is_of_photos = any(tree.index.is_named_by(name) for name in names.values())
        if not is_of_photos and any(whole_number(name) is None for name in names.values()):
            yield file, names


def _names_in(tree: Tree, file: str, used: Collection[int]) -> Names:
    suffix = Path(file).suffix.lower()
    if suffix in (".csv", ".tsv"):
        rows = [[cell for cell in cells if cell] for _, cells in csv_table(tree, file).rows]
        rows = [row for row in rows if any(whole_number(cell) is not None for cell in row)]
        is_map = all(len(row) == 2 for row in rows)
        return _either_way([(row[0], row[1]) for row in rows]) if is_map else {}
    if suffix == ".json":
        document = tree.json(file)
        if file in tree.unreadable:
            raise tree.unreadable[file]
        return _from_document(document, tree.root / file, used)
    text = tree.text(file)
    if suffix in (".yaml", ".yml"):
        is_users = tree.options.labels and tree.options.labels.resolve() == tree.root / file
        return (
            {}
            if is_users
            else _from_document(load_yaml(text, tree.root / file), tree.root / file, used)
        )
    if suffix == ".pbtxt":
        ids = re.findall(r"\bid:\s*(\d+)", text)
        return _either_way(
            list(zip(ids, re.findall(r"\bname:\s*['\"](.*?)['\"]", text), strict=False))
        )
    lines = [_COMMENT.sub("", line).strip() for line in text.splitlines()]
    return _stated(filter(None, lines)) or _from_zero(
        listed_names(tree, file, used), tree.root / file, used
    )


def _from_document(document: Any, path: Path, used: Collection[int]) -> Names:
    if isinstance(document, dict):
        inner = [value for key, value in document.items() if spelling(key) in _MAP_KEYS]
        document = next((each for each in inner if isinstance(each, list | dict)), document)
    if isinstance(document, dict):
        return _either_way(document.items())
    if isinstance(document, list) and all(isinstance(each, str) for each in document):
        return _from_zero(dict(enumerate(document)), path, used)
    with suppress(KeyError, TypeError):
        return _either_way([(each["id"], each["name"]) for each in document])
    return {}


def _from_zero(names: Names, path: Path, used: Collection[int]) -> Names:
    """A plain list does not say whether it starts at 0 or at 1, so the labels have to."""
    if 0 in used or not names:
        return names
    if max(used) < len(names):
        raise InputError(
            f"{path} does not say whether its first class is 0 or 1, and no photo is labelled 0. "
            "Put each class's number before its name, as in `0: healthy`."
        )
    return {index + 1: name for index, name in names.items()}


def _stated(lines: Iterable[str]) -> Names:
    """From lines such as `0: healthy`."""
    matches = [_NUMBERED.fullmatch(line) for line in lines]
    return _either_way([(each[1], each[2]) for each in matches if each]) if all(matches) else {}


def _either_way(pairs: Collection[tuple[Any, Any]]) -> Names:
    """From (number, name) or (name, number) pairs. Empty unless most fit, with unique numbers."""
    found = [
        (index, name)
        for pair in pairs
        for key, name in (pair, pair[::-1])[: len(pairs)]  # a lone {"version": 1} is no map
        if (index := whole_number(key)) is not None
        and isinstance(name, str)
        and whole_number(name) is None
    ]
    return dict(found) if len(dict(found)) == len(found) > len(pairs) / 2 else {}
