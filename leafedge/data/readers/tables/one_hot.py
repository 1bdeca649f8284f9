"""Tables with a column of 0 and 1 for each class, as Roboflow and Kaggle write them."""

from leafedge._support.errors import InputError
from leafedge.data.files.tables import Table
from leafedge.data.files.text import is_missing, whole_number
from leafedge.data.readers.folders import is_class_name

_WORDS = {"true": 1, "false": 0, "yes": 1, "no": 0, "x": 1}


def one_hot_columns(table: Table, spare: list[int], headed_label: list[int]) -> dict[int, str]:
    """Of the `spare` columns, those that are classes rather than remarks such as `blurry`."""
    marks = {at: list(map(_mark, table.column(at))) for at in spare}
    marks = {at: each for at, each in marks.items() if 4 * each.count(None) < len(each)}
    if len(marks) < 2 or not set(headed_label) <= marks.keys():
        return {}
    names = {at: table.header[at] for at in marks}
    have_one = [row.count(1) == 1 for row in zip(*marks.values(), strict=True)]
    if headed_label and not all(have_one):
        return {}
    are_known = table.name.endswith("_classes.csv") or any(map(is_class_name, names.values()))
    if not are_known and not (len(marks) == len(spare) and all(have_one)):
        return {}
    # KoboToolbox heads the choices of a question `question/choice`.
    return {} if any("/" in name and "_uuid" in table.header for name in names.values()) else names


def marked_classes(columns: dict[int, str], cells: list[str], where: str) -> list[str]:
    for at, name in columns.items():
        if _mark(cells[at]) is None:
            raise InputError(f"{where}: the column {name} must be 0 or 1, not {cells[at]!r}")
    # Roboflow has a column for the photos without a class.
    return [name for at, name in columns.items() if _mark(cells[at]) and name != "Unlabeled"]


def _mark(cell: str) -> int | None:
    value = 0 if is_missing(cell) else _WORDS.get(cell.lower(), whole_number(cell))
    return value if value in (0, 1) else None
