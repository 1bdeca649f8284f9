"""The columns that give a table's labels and crops."""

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
from leafedge.formats.taxonomy.signs import label_key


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
        _refuse_rivals(tree, table, headed)
        names = [at for at in roles.get("name", []) + headed[1:] if at not in (crop, *taken)]
        if naming := [at for at in names if _names_numbers(table, at, headed[0])]:
            columns.at["name"] = naming[0]


def _refuse_rivals(tree: Tree, table: Table, headed: list[int]) -> None:
    """Two label columns agree if they say the same, or if one names the other's numbers."""
    first, *others = headed
    for at in others:
        is_same = all(label_key(one) == label_key(other) for one, other in _pairs(table, first, at))
        if not (is_same or _names_numbers(table, at, first) or _names_numbers(table, first, at)):
            raise InputError(
                f"{tree.root / table.name}: the columns {quoted(table, [first, at])} label the "
                "photos differently. Choose one with --label-column."
            )


def _names_numbers(table: Table, names: int, numbers: int) -> bool:
    pairs = _pairs(table, numbers, names)
    keys, values = {key for key, _ in pairs}, {value for _, value in pairs}
    are_numbers = all(whole_number(key) is not None or is_missing(key) for key in keys)
    are_names = any(whole_number(value) is None for value in values)
    return are_numbers and are_names and len(pairs) == len(keys) == len(values)


def _pairs(table: Table, first: int, second: int) -> set[tuple[str, str]]:
    rows = zip(table.column(first), table.column(second), strict=True)
    return {(one, other) for one, other in rows if not is_missing(other)}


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
        elif not tree.options.crop:
            raise InputError(
                f"{tree.root / table.name}: the column {table.header[at]!r} holds "
                f"{', '.join(sorted(values[at])[:3])}, which leafedge does not know as crops. If "
                f"they are crops, give --crop-column {table.header[at]!r}. Otherwise name the one "
                "crop with --crop."
            )
    return None


def _holds_shapes(cells: list[str]) -> bool:
    values = (parsed_cell(cell) for cell in cells if cell.startswith(("[", "{")))
    return any(label_studio.are_regions(each) or huggingface.are_objects(each) for each in values)
