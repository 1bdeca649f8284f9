"""Finds each column's role in a table, from the user's options, its heading or its content."""

import posixpath
import re
from dataclasses import replace

from leafedge._support.errors import InputError
from leafedge.data.files.photo_index import has_photo_suffix
from leafedge.data.files.tables import Table
from leafedge.data.files.tree import Tree
from leafedge.data.readers.folders import has_classes
from leafedge.data.readers.leaf_maps import is_leaf_map
from leafedge.data.readers.tables.columns import Columns, given_column, quoted, spare_columns
from leafedge.data.readers.tables.headings import roles_of
from leafedge.data.readers.tables.label_columns import choose_labels
from leafedge.formats.taxonomy.labels import spelling

# Decimals and dates are not labels.
_MEASURED = re.compile(r"-?\d+[.,]\d*[1-9]\d*|\d{4}-\d\d-\d\d.*")
_CHOSEN = ("file", "label", "name", "crop")  # the other roles go by their headings alone


def choose_columns(tree: Tree, table: Table) -> Columns | None:
    """None for a table that is about something else, or is not understood."""
    roles = roles_of(table.header)
    if is_leaf_map(table.header):
        return None
    if _names_classes(tree, table):
        tree.tables_without_labels.add(table.name)
        return None
    file = _photo_column(tree, table, roles)
    if file is not None or not tree.columns.get(table.name):  # a workbook has other sheets too
        tree.columns[table.name] = table.header
    if file is None:
        tree.skip(table.name, "no header row names a file column (filename) and a label (label)")
        return None
    # Rows of totals, units or notes say nothing about what a column holds.
    is_photo = [_photo(tree, cell) for cell in table.column(file)]
    body = replace(
        table, rows=[row for row, keep in zip(table.rows, is_photo, strict=True) if keep]
    )
    columns = Columns({role: found[0] for role, found in roles.items() if role not in _CHOSEN})
    columns.at["file"] = file
    choose_labels(tree, body, roles, columns)
    if _is_understood(tree, body, columns):
        return columns
    if not body.rows and "label" in columns.at and table.rows:
        fault = f"its image {table.column(file)[0]} is missing"
        tree.missed[table.name] = fault
        tree.skip(table.name, fault)
    elif not table.rows and "label" in columns.at:
        fault = f"{tree.root / table.name} has a header and no rows. Fill it in, or remove it."
        tree.unreadable[table.name] = InputError(fault)
    elif spare_columns(body, columns) or columns.at.keys() & {"label", "crop"} or not body.rows:
        photos = {_photo(tree, cell) for cell in body.column(file)}
        tree.named_in_tables.setdefault(table.name, set()).update(photos)
    else:
        tree.tables_without_labels.add(table.name)
        tree.skip(table.name, "it lists photos, and has no label column")
    return None


def _names_classes(tree: Tree, table: Table) -> bool:
    """The ids in a `classes.csv` are not those of 0.jpg and 1.jpg."""
    is_called_so = re.search(r"(classes|categories|map|names)[^/]*$", table.name.lower())
    cells = (cell for _, row in table.rows for cell in row)
    has_ids = len(table.header) == 2 and "id" in map(spelling, table.header)
    return bool(is_called_so) and has_ids and not any(map(tree.index.is_named_by, cells))


def _photo(tree: Tree, cell: str) -> str:
    """A photo of that name, if there is one."""
    return cell if cell in tree.embedded else next(iter(tree.index.called(cell)), "")


def _photo_column(tree: Tree, table: Table, roles: dict[str, list[int]]) -> int | None:
    if (given := given_column(tree, table, "image_column")) is not None:
        return given
    headed = roles.get("file", [])
    plain = [at for at in headed if spelling(table.header[at]) != "id"]
    for at in plain:
        if any(_photo(tree, cell) for cell in table.column(at)):
            return at
    naming = [
        at
        for at, heading in enumerate(table.header)
        # KoboToolbox follows each photo's column with one of its address.
        if not (heading.endswith("_URL") and heading[:-4] in table.header)
        and (tree.index.named_among(table.column(at)) or tree.embedded.keys() & table.column(at))
    ]
    # Beside a column of file names, one of numbers only counts the rows.
    naming = [at for at in naming if any(map(has_photo_suffix, table.column(at)))] or naming
    photos = {tuple(_photo(tree, cell) for cell in table.column(at)) for at in naming}
    if len(photos) > 1 and not set(headed) & set(naming):
        raise InputError(
            f"{tree.root / table.name} names photos in the columns {quoted(table, naming)}. Choose "
            "one with --image-column, and name the label column with --label-column."
        )
    for at in (*[at for at in headed if at in naming], *naming, *headed):
        cells = table.column(at)
        # An `id` or a `path` that finds no photo may be a class's, in a table of statistics.
        is_vague = spelling(table.header[at]) in ("id", "path")
        if not is_vague or any(_photo(tree, cell) or has_photo_suffix(cell) for cell in cells):
            return at
    if not table.header:
        cells = [cell for _, row in table.rows for cell in row if tree.index.is_named_by(cell)]
        if any(len(list(filter(None, row))) > 1 for _, row in table.rows):
            tree.named_in_tables[table.name] = {_photo(tree, cell) for cell in cells}
        elif cells:
            tree.tables_without_labels.add(table.name)
    return None


def _is_understood(tree: Tree, table: Table, columns: Columns) -> bool:
    """One that gives only splits or groups leaves the labels to the folders, if that is safe."""
    if "xmin" in columns.at and "label" not in columns.at and table.rows:
        return not spare_columns(table, columns)  # the reader of boxes says what is missing
    if columns.shapes or columns.one_hot:
        return True
    if "label" in columns.at and any(table.column(columns.at["label"])):
        return True
    if not table.rows or not columns.at.keys() & {"group", "split", "label"}:
        return False
    if tree.options.format or has_classes(tree):
        return True
    folders = {part for name in tree.images for part in posixpath.dirname(name).split("/")}
    spare = [set(table.column(at)) - {""} for at in spare_columns(table, columns)]
    spare = [cells for cells in spare if not all(map(_MEASURED.fullmatch, cells))]
    return "label" not in columns.at and (not spare or any(each <= folders for each in spare))
