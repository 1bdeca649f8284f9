"""The columns that give a table's labels and crops."""

import logging

from leafedge._support.errors import InputError
from leafedge.data.files.tables import Table, parsed_cell
from leafedge.data.files.text import is_missing, whole_number
from leafedge.data.files.tree import Tree
from leafedge.data.readers.folders import is_class_name
from leafedge.data.readers.tables import huggingface, label_studio
from leafedge.data.readers.tables.columns import Columns, given_column, quoted, spare_columns
from leafedge.data.readers.tables.one_hot import one_hot_columns
from leafedge.formats.taxonomy.crops import known_crop
from leafedge.formats.taxonomy.labels import spelling

log = logging.getLogger(__name__)


def choose_labels(tree: Tree, table: Table, roles: dict[str, list[int]], columns: Columns) -> None:
    label = given_column(tree, table, "label_column")
    shapes = [at for at in range(len(table.header)) if _holds_shapes(table.column(at))]
    columns.shapes = [label] if label in shapes else shapes
    taken = {*shapes, columns.at["file"]}
    headed = [at for at in roles.get("label", []) if at not in taken] if label is None else [label]
    crop = _crop_column(tree, table, roles, columns, taken | set(headed if not headed[1:] else ()))
    if crop is not None:
        columns.at["crop"] = crop
    headed = [at for at in headed if at != crop and at not in shapes]
    if label is None and label_studio.is_export(table):
        answers = [
            at for at in spare_columns(table, columns) if label_studio.is_answer(table.header[at])
        ]
        if shapes:  # they are the labels, unless another answer clearly is a class too
            answers = [at for at in answers if any(map(is_class_name, set(table.column(at))))]
        headed = headed or (answers if len(answers) == 1 else [])
    elif label is None:
        columns.one_hot = one_hot_columns(table, spare_columns(table, columns), headed)
    if headed and not columns.one_hot:
        columns.at["label"] = headed[0]
        others = [
            at
            for at in (*roles.get("name", []), *headed[1:])
            if at not in (headed[0], crop, *taken)
        ]
        _compare_label_columns(tree, table, columns, others, headed[1:])


def _compare_label_columns(
    tree: Tree, table: Table, columns: Columns, others: list[int], rivals: list[int]
) -> None:
    """Another column may name a numbered label, or label the photos differently."""
    first = columns.at["label"]
    labels = table.column(first)
    are_numbers = all(whole_number(cell) is not None or is_missing(cell) for cell in labels)
    for at in dict.fromkeys(others):
        pairs = {
            pair for pair in zip(labels, table.column(at), strict=True) if not is_missing(pair[1])
        }
        agree = len(pairs) == len({one for one, _ in pairs}) == len({other for _, other in pairs})
        if agree and are_numbers and any(whole_number(other) is None for _, other in pairs):
            columns.at.setdefault("name", at)
        if agree or at not in rivals:
            continue
        fault = (
            f"{tree.root / table.name}: the columns {quoted(table, [first, at])} label the photos "
            "differently. Choose one with --label-column."
        )
        one, other = spelling(table.header[first]), spelling(table.header[at])
        if other in (one, "choice") or not (one.startswith("label") or other == "category"):
            raise InputError(fault)
        log.warning(f"{fault} For now, the first is used.")


def _crop_column(
    tree: Tree, table: Table, roles: dict[str, list[int]], columns: Columns, taken: set[int]
) -> int | None:
    if (given := given_column(tree, table, "crop_column")) is not None:
        return given
    headed = [at for at in roles.get("crop", []) if at not in taken]
    values = {
        at: {cell for cell in table.column(at) if not is_missing(cell)}
        for at in range(len(table.header))
        if at not in taken
    }
    for at in headed:
        if spelling(table.header[at]) == "crop" or any(map(known_crop, values[at])):
            return at
    for at, cells in values.items():
        if len(cells) > 1 and all(map(known_crop, cells)):
            return at
    for at in (at for at in headed if len(values[at]) > 1 and at not in roles.get("name", [])):
        if all(any(map(str.isdigit, cell)) for cell in values[at]):  # it numbers the plants
            columns.at.setdefault("group", at)
            continue
        fault = (
            f"{tree.root / table.name}: the column {table.header[at]!r} holds "
            f"{', '.join(sorted(values[at])[:3])}, which leafedge does not know as crops. If they "
            f"are crops, give --crop-column {table.header[at]!r}"
        )
        if not tree.options.crop and not tree.options.model_labels:
            raise InputError(f"{fault}. Otherwise name the one crop with --crop.")
        log.warning(f"{fault}. For now, the column is ignored.")
    return None


def _holds_shapes(cells: list[str]) -> bool:
    values = (parsed_cell(cell) for cell in cells if cell.startswith(("[", "{")))
    return any(label_studio.are_regions(each) or huggingface.are_objects(each) for each in values)
