"""Finds each column's role in a table, from the user's options, its heading or its content."""

import re
from collections.abc import Iterable
from dataclasses import replace

from leafedge._support.errors import InputError
from leafedge.data.files.photo_index import has_photo_suffix
from leafedge.data.files.tables import Table
from leafedge.data.files.tree import Tree
from leafedge.data.readers.folders import has_classes
from leafedge.data.readers.leaf_maps import is_leaf_map
from leafedge.data.readers.tables.columns import (
    Columns,
    given_column,
    quoted,
    roles_of,
    spare_columns,
)
from leafedge.data.readers.tables.label_columns import choose_labels
from leafedge.data.readers.unread import OTHERWISE
from leafedge.formats.taxonomy.labels import spelling

_CHOSEN = ("file", "label", "name", "crop")  # the other roles go by their headings alone
_OF_CLASSES = re.compile(r"(classes|categories|map|names)[^/]*$", re.IGNORECASE)


def choose_columns(tree: Tree, table: Table) -> Columns | None:
    """None for a table that is about something else, or is not understood."""
    if not table.header:
        cells = [cell for _, row in table.rows if sum(map(bool, row)) > 1 for cell in row]
        _set_aside(tree, table, cells, "has no header row. Add one, such as `filename,label`")
        return None
    roles = roles_of(table.header)
    file = None if is_leaf_map(table.header) else _photo_column(tree, table, roles.get("file", []))
    if file is not None or table.name.lower().endswith((".xlsx", ".parquet")):
        tree.listed.setdefault(table.name, set())  # other tables are searched as text
    if file is None:
        return None
    # Rows of totals, units or notes say nothing about what a column holds.
    rows = zip(table.rows, table.column(file), strict=True)
    body = replace(table, rows=[row for row, cell in rows if _photo(tree, cell)])
    columns = Columns({role: found[0] for role, found in roles.items() if role not in _CHOSEN})
    columns.at["file"] = file
    choose_labels(tree, body, roles, columns)
    if not body.rows and "label" in columns.at:
        fault = f"its image {table.column(file)[0]} is missing" if table.rows else "it has no rows"
        tree.missed[table.name] = fault
        tree.skip(table.name, fault)
    elif body.rows and _is_understood(tree, body, columns):
        return columns
    elif spare_columns(body, columns) or columns.at.keys() & {"label", "crop"}:
        fault = (
            "names photos, but leafedge does not recognise its label column. Its columns are: "
            f"{', '.join(map(repr, filter(None, table.header[:40])))}. Name the right ones with "
            "--label-column and --image-column, give --data-format csv to use only its groups "
            "and splits"
        )
        _set_aside(tree, table, body.column(file), fault)
    return None


def _set_aside(tree: Tree, table: Table, cells: Iterable[str], fault: str) -> None:
    """It stops the command only if nothing else labels its photos."""
    photos = filter(None, (_photo(tree, cell) for cell in cells))
    tree.listed.setdefault(table.name, set()).update(photos)
    tree.refusals[table.name] = InputError(f"{tree.root / table.name} {fault}, {OTHERWISE}.")


def _photo(tree: Tree, cell: str) -> str:
    """A photo of that name, if there is one."""
    return cell if cell in tree.embedded else next(iter(tree.index.called(cell)), "")


def _photo_column(tree: Tree, table: Table, headed: list[int]) -> int | None:
    if (given := given_column(tree, table, "image_column")) is not None:
        return given
    cells = [table.column(at) for at in range(len(table.header))]
    for at in headed:
        if spelling(table.header[at]) != "id" and any(_photo(tree, cell) for cell in cells[at]):
            return at
    naming = [
        at
        for at, heading in enumerate(table.header)
        # KoboToolbox follows each photo's column with one of its address.
        if not heading.endswith("_URL")
        and any(has_photo_suffix(cell) and _photo(tree, cell) for cell in cells[at])
    ]
    # Without a suffix, numbers may only count rows, or be the ids in a list of classes.
    if not naming and not _OF_CLASSES.search(table.name):
        naming = [at for at in headed if any(_photo(tree, cell) for cell in cells[at])]
        naming = naming or [at for at, each in enumerate(cells) if tree.index.named_among(each)]
    if len({tuple(_photo(tree, cell) for cell in cells[at]) for at in naming}) > 1:
        raise InputError(
            f"{tree.root / table.name} names photos in the columns {quoted(table, naming)}. Choose "
            "one with --image-column, and name the label column with --label-column."
        )
    # Its photos may all be missing. But an `id` or a `path` may be a class's, in statistics.
    lost = [
        at
        for at in headed
        if spelling(table.header[at]) not in ("id", "path") or any(map(has_photo_suffix, cells[at]))
    ]
    return next(iter(naming + lost), None)


def _is_understood(tree: Tree, table: Table, columns: Columns) -> bool:
    """One that gives only splits or groups leaves the labels to the folders, if that is safe."""
    has_labels = "label" in columns.at and any(table.column(columns.at["label"]))
    if has_labels or columns.shapes or columns.one_hot:
        return True
    may_hide_labels = "label" in columns.at or spare_columns(table, columns)
    if "xmin" in columns.at:
        return not may_hide_labels  # the reader of boxes says what is missing
    is_safe = not may_hide_labels or tree.options.format or has_classes(tree)
    return bool(is_safe and columns.at.keys() & {"group", "split", "label"})
