"""Tables with one row per photo or per box: CSV, workbooks, Label Studio and Hugging Face."""

from collections.abc import Iterator

from leafedge._support.errors import InputError
from leafedge.data.files.splits import split_named, split_of_annotation, split_of_path
from leafedge.data.files.tables import Table, parsed_cell
from leafedge.data.files.text import is_missing, whole_number
from leafedge.data.files.tree import Tree
from leafedge.data.readers.record import Record, set_label
from leafedge.data.readers.tables import boxes
from leafedge.data.readers.tables.choosing import choose_columns
from leafedge.data.readers.tables.columns import Columns
from leafedge.data.readers.tables.finding import find_tables
from leafedge.data.readers.tables.one_hot import marked_classes
from leafedge.formats.taxonomy.catalogue import is_catalogued
from leafedge.formats.taxonomy.crops import known_crop, split_crop
from leafedge.formats.taxonomy.labels import words

FORMATS = ("label-studio", "huggingface", "csv")
Row = dict[str, str]  # by the role of each column


def read(tree: Tree, format: str) -> list[Record]:
    records: dict[str, Record] = {}
    for table in find_tables(tree, format):
        if columns := choose_columns(tree, table):
            _read_table(tree, table, columns, records)
    for record in records.values():
        corners = [value for box in record.boxes or () for value in box.xyxy]
        # A corner that is the sum of two fractions may exceed 1.
        record.fractions = bool(corners) and max(corners) <= 2
    return list(records.values())


def _read_table(tree: Tree, table: Table, columns: Columns, records: dict[str, Record]) -> None:
    drawn = boxes.BoxReader(tree, table, columns)
    for line, cells, row in _rows(tree, table, columns):
        where = f"{tree.root / table.name}, line {line}"
        found = tree.find_image(_reference(tree, table, row), table.name, row.get("label", ""))
        if found is None:
            continue
        record = records.setdefault(found, Record(found))
        record.group = row.get("group") or record.group
        _set_split(tree, record, row, table.name, where)
        labels = marked_classes(columns.one_hot, cells, where) or _labels(row, where)
        crop = row.get("crop", "")
        if drawn.is_per_box:
            drawn.add_box(record, _with_crop(labels[0], crop) if labels else "", row, line)
        else:
            drawn.add_shapes(record, cells, row, lambda label: _with_crop(label, crop))  # noqa: B023
            set_label(tree, record, [_with_crop(label, crop) for label in labels], table.name)
        _note_name(tree, row, crop)


def _reference(tree: Tree, table: Table, row: Row) -> str:
    """With the folder of its KoboToolbox submission, if it has one."""
    folders = (row.get(role, "").removeprefix("uuid:") for role in ("folder", "first_folder"))
    paths = {folder: f"{folder}/{row['file']}" for folder in folders if folder}
    for folder, path in paths.items():
        if folder in "".join(tree.index.best_for(path, table.name)[:1]).split("/"):
            return path
    return next(iter(paths.values()), row["file"])


def _rows(tree: Tree, table: Table, columns: Columns) -> Iterator[tuple[int, list[str], Row]]:
    width = len(table.header)
    for line, cells in table.rows:
        if any(cells[width:]) and not table.name.lower().endswith(".xlsx"):
            raise InputError(
                f"{tree.root / table.name}, line {line} has more cells than the header. "
                "Put quotes around a value that holds the separator."
            )
        cells = cells + [""] * (width - len(cells))
        row = {role: cells[at] for role, at in columns.at.items()}
        # A label that stands for no value is dropped later, unless the user says what it means.
        row |= {role: "" for role in ("crop", "split", "group") if is_missing(row.get(role, ""))}
        yield line, cells, row


def _labels(row: Row, where: str) -> list[str]:
    cell = row.get("label", "")
    value = parsed_cell(cell)
    if isinstance(value, dict):  # Label Studio's cell for several choices
        value = value.get("choices", value)
    if value is None:
        return [cell] if cell else []
    if isinstance(value, list) and all(isinstance(each, str | int) for each in value):
        return list(map(str, value))
    raise InputError(
        f"{where}: {cell[:60]} is not a label. Name another column with --label-column."
    )


def _with_crop(label: str, crop: str) -> str:
    if not label or not crop:
        return label
    # A public dataset's label is recognised only as it is.
    names_it = is_catalogued(label) and split_crop(words(label))[0] == (known_crop(crop) or crop)
    return label if names_it else f"{crop}___{label}"


def _note_name(tree: Tree, row: Row, crop: str) -> None:
    """A numbered label may have its name in another column."""
    if row.get("name") and whole_number(row["label"]) is not None:
        tree.label_names[_with_crop(row["label"], crop)] = _with_crop(row["name"], crop)


def _set_split(tree: Tree, record: Record, row: Row, table: str, where: str) -> None:
    cell = row["split"]
    if cell and not split_named(cell):
        raise InputError(f"{where}: the split must be train, val or test, not {cell!r}")
    # PlantDoc's train_labels.csv must not undo a validation folder that was carved from train.
    split = split_named(cell) or split_of_path(record.name) or split_of_annotation(table)
    tree.split_lists.add(f"{table} {row.get('fold', '')}", split, record.name)
    if record.split != "test":  # a photo that is listed in two splits must not be trained on
        record.split = split if split != "train" else record.split or split
