"""Hugging Face's rows: boxes as x, y, width and height, and classes as numbers."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from leafedge.data.files.class_names import Names, numbered
from leafedge.data.files.text import number, whole_number
from leafedge.data.files.tree import Tree
from leafedge.data.files.yaml_text import load_yaml
from leafedge.data.readers.record import Record
from leafedge.imaging.boxes import Box

_BOXES = ("bbox", "bboxes", "boxes")
_CLASSES = ("category_name", "categories", "category", "label", "labels", "class", "category_id")
_CARD = re.compile(r"---\s*\n(.*?)\n---", re.DOTALL)
_NO_LABEL = -1  # in a test split whose labels are withheld


def class_names(tree: Tree, table: str, described: Any) -> dict[str, Names]:
    """For each field that has them: from the table's own description, or else the dataset card."""
    found = dict(_class_labels(described, tree.root / table))
    for folder in () if found else PurePosixPath(table).parents:
        name = (folder / "README.md").as_posix()
        if (tree.root / name).is_file() and (card := _CARD.match(tree.text(name))):
            origin = tree.root / name
            found = dict(_class_labels(load_yaml(card[1], origin), origin)) | found
    return found


def named(value: Any, names: dict[str, Names], field: str = "") -> Any:
    """The row with names in place of its classes' numbers."""
    if isinstance(value, dict):
        return {key: named(each, names, key) for key, each in value.items()}
    if isinstance(value, list):
        return [named(each, names, field) for each in value]
    if field not in names or (index := whole_number(value)) is None:
        return value
    return None if index == _NO_LABEL else names[field].get(index, value)


def with_objects(row: dict[str, Any]) -> dict[str, Any]:
    """Lists of boxes and of their classes may also be columns of their own."""
    lists = {key: row[key] for key in (*_BOXES, *_CLASSES) if isinstance(row.get(key), list)}
    if not are_objects(lists):
        return row
    return {key: value for key, value in row.items() if key not in lists} | {"objects": lists}


def are_objects(value: Any) -> bool:
    """`{"bbox": [...], "category": [...]}`, or a list with such an object for each box."""
    objects = value if isinstance(value, list) else [value]
    return bool(objects) and all(
        isinstance(each, dict) and each.keys() & _BOXES and each.keys() & _CLASSES
        for each in objects
    )


def add_objects(tree: Tree, record: Record, value: Any) -> None:
    record.boxes, record.may_be_corners = record.boxes or [], True
    try:
        if isinstance(value, list):
            pairs = [(_first(each, _BOXES), _first(each, _CLASSES)) for each in value]
        else:
            pairs = list(zip(_first(value, _BOXES), _first(value, _CLASSES), strict=True))
    except (TypeError, ValueError):
        tree.bad_box(
            record.name, "boxes dropped: the lists of boxes and of classes differ in length"
        )
        return
    for box, label in pairs:
        try:
            x, y, width, height = map(number, box)
            name = "" if label is None else str(label)
            record.boxes.append(Box(name, (x, y, x + width, y + height)))
        except (TypeError, ValueError):
            tree.bad_box(record.name, f"box dropped: {box} are not four numbers")


def _first(fields: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next(fields[key] for key in keys if key in fields)


def _class_labels(node: Any, origin: object, field: str = "") -> Iterator[tuple[str, Names]]:
    """JSON keeps a field under its name, and a dataset card's YAML gives it a `name`."""
    if isinstance(node, list):
        for each in node:
            yield from _class_labels(each, origin, field)
    elif isinstance(node, dict) and isinstance(node.get("names"), list | dict):
        yield field, numbered(node["names"], origin)
    elif isinstance(node, dict):
        for key, each in node.items():
            is_wrapper = key in ("feature", "dtype", "class_label", "sequence", "list")
            inner = str(node.get("name", field)) if is_wrapper else key
            yield from _class_labels(each, origin, inner)
