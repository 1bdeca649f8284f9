"""Files that name numbered classes."""

import csv
import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from leafedge._support.errors import InputError
from leafedge.data.files.text import read_text, whole_number
from leafedge.data.files.yaml_text import load_yaml
from leafedge.formats.taxonomy.labels import spelling

Names = dict[int, str]
Listed = Names | list[str]  # a plain list has "" for each comment or empty line
LARGEST_LIST = 2**20  # bytes
_COMMENT = re.compile(r"(^|\s)(#(?!\d)|//).*|^```.*")
_NUMBERED = re.compile(r"(\d+)(?:\s*[:=,;]\s*|[.)]?\s+)(\S.*)")
_KEYS = (
    *("id2label", "label2id", "classtoidx", "names", "classes"),
    *("classnames", "labels", "labelnames", "idxtoclass"),
)
_NUMBER_HEADING = re.compile(r"(class|label|category)?(id|index|idx|number)")
_NAME_HEADING = re.compile(r"(class|label|category|disease)(name)?|name")


def numbered(names: list[Any] | dict[Any, Any], origin: object) -> Names:
    """From a list, or from a mapping of numbers to names."""
    found: Names = {}
    for key, name in names.items() if isinstance(names, dict) else enumerate(names):
        if (index := whole_number(key)) is None or not isinstance(name, str):
            raise InputError(f"{origin}: `names` must list the class names, or give `0: name`")
        if found.setdefault(index, name) != name:
            raise InputError(f"{origin} names class {index} twice. Keep one line.")
    return found


def parse_names(text: str, path: Path) -> Listed:
    """From lines, a table, JSON, YAML or TensorFlow's label map. Empty if it names no classes."""
    suffix = path.suffix.lower()
    if suffix in (".json", ".yaml", ".yml") or text.lstrip().startswith(("[", "{")):
        document = _json_or_yaml(text, path)
        inner = _under_keys(document) if isinstance(document, dict) else []
        return inner or _in_document(document)
    if suffix == ".pbtxt":
        ids, names = (
            re.findall(r"\bid:\s*(\d+)", text),
            re.findall(r"\bname:\s*['\"](.*?)['\"]", text),
        )
        return _either_way(list(zip(ids, names, strict=False)))
    lines = [_COMMENT.sub("", line).strip() for line in text.splitlines()]
    if suffix in (".csv", ".tsv"):
        return _in_table(lines)
    matches = [_NUMBERED.fullmatch(line) for line in lines if line]
    return _either_way([each.groups() for each in matches if each]) if all(matches) else lines


def counted_from_zero(lines: list[str], path: Path, used: Collection[int]) -> Names:
    """Some tools count comments and empty lines, and others do not, so `used` has to tell."""
    counted = {index: line for index, line in enumerate(lines) if line}
    packed = dict(enumerate(counted.values()))
    if all(counted.get(index) == packed.get(index) for index in used):
        return packed
    fitting = [names for names in (packed, counted) if all(index in names for index in used)]
    if len(fitting) == 1:
        return fitting[0]
    raise InputError(
        f"{path}, line {lines.index('') + 1}: it is unclear whether this comment or empty line "
        "counts as a class, which would shift the class numbers below it. Remove it, or put the "
        "missing name there."
    )


def read_class_list(path: Path, encoding: str | None) -> tuple[str, ...]:
    """A model's classes in order. Numbers set the order."""
    if path.stat().st_size >= LARGEST_LIST:
        raise InputError(f"{path} is larger than 1 MB, the limit for a list of classes")
    text = read_text(path, encoding).strip()
    names = _in_order(parse_names(text, path))
    if len(names) == 1 and text == names[0]:  # all on one line
        names = _in_order(_in_table([text]))
    if not names:
        raise InputError(
            f"{path} does not list classes. Write one name per line, in the order of the model's "
            "outputs. If they are numbered, each needs a name, and no number may be missing or "
            "repeated. In a table, head the two columns `index` and `name`."
        )
    return names


def names_in_metadata(metadata: Mapping[Any, Any]) -> tuple[str, ...]:
    """The classes in order, under any key that libraries use for them."""
    return _in_order(_under_keys(metadata))


def _in_order(names: Listed) -> tuple[str, ...]:
    """Numbers must count from 0 or 1, without a gap."""
    if isinstance(names, list):
        return tuple(filter(None, names))
    is_whole = sorted(names) in (list(range(len(names))), list(range(1, len(names) + 1)))
    return tuple(names[index] for index in sorted(names)) if is_whole else ()


def _json_or_yaml(text: str, path: Path) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        if path.suffix.lower() == ".json":
            raise InputError(f"{path} is not valid JSON: {error}") from error
    return load_yaml(text, path)  # which also reads a list that Python printed


def _under_keys(document: Mapping[Any, Any]) -> Listed:
    values = {spelling(str(key)): value for key, value in document.items()}
    return next(filter(None, (_in_document(values.get(key)) for key in _KEYS)), [])


def _in_document(document: Any) -> Listed:
    if isinstance(document, dict):
        return _either_way(document.items())
    if isinstance(document, list | tuple) and all(isinstance(each, str) for each in document):
        return list(document) if all(map(str.strip, document)) else []
    with suppress(KeyError, TypeError):
        return _either_way([(each["id"], each["name"]) for each in document])
    return []


def _in_table(lines: list[str]) -> Listed:
    """One row or column of names, or a column of numbers beside one of names."""
    separator = max("\t;,", key=lambda each: sum(each in line for line in lines))
    table = _without_other_columns(list(csv.reader(lines, delimiter=separator)))
    rows = [cells for row in table if (cells := [cell.strip() for cell in row if cell.strip()])]
    cells = [cell for row in rows for cell in row]
    if len(rows) in (1, len(cells)) and all(whole_number(cell) is None for cell in cells):
        return cells
    rows = [row for row in rows if any(whole_number(cell) is not None for cell in row)]
    return _either_way(rows) if all(len(row) == 2 for row in rows) else []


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


def _either_way(pairs: Collection[Any]) -> Names:
    """From (number, name) or (name, number) pairs. Empty unless each number has one name."""
    rows = [
        (index, name)
        for pair in pairs
        for key, name in (pair, pair[::-1])[: len(pairs)]  # a lone {"version": 1} is no map
        if (index := whole_number(key)) is not None and whole_number(name) is None
    ]
    are_names = all(isinstance(name, str) and name.strip() for _, name in rows)
    return dict(rows) if are_names and len(dict(rows)) == len(rows) > len(pairs) / 2 else {}
