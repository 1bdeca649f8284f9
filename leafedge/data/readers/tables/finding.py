"""The tables of a dataset in each format, with their headers found."""

import json
import posixpath
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any

from leafedge._support.errors import InputError
from leafedge.data.files.parquet import read_parquet
from leafedge.data.files.photo_index import has_photo_suffix
from leafedge.data.files.tables import Table, csv_table, records_table, workbook_tables
from leafedge.data.files.text import TooLargeError
from leafedge.data.files.tree import Tree
from leafedge.data.readers.tables import huggingface, label_studio
from leafedge.data.readers.tables.columns import roles_of
from leafedge.data.readers.unread import may_hold_labels
from leafedge.formats.review_labels import LABELS
from leafedge.formats.taxonomy.labels import spelling

_TITLE_ROWS = 20
_SCOUTING_LOG = ["time", "status", "label", "confidence"]


def find_tables(tree: Tree, format: str) -> Iterator[Table]:
    for name in tree.ending(".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet"):
        if "samplesubmission" in spelling(name):  # Kaggle fills it with made-up labels
            tree.listed[name] = set()
            continue
        try:
            tables = _tables(tree, name, format)
        except InputError as error:
            if isinstance(error, TooLargeError) or may_hold_labels(tree, name):
                raise
            tree.skip(name, str(error))
        else:
            yield from (each for each in tables if each.header[:4] != _SCOUTING_LOG)


def _tables(tree: Tree, name: str, format: str) -> list[Table]:
    file = posixpath.basename(name).lower()
    if file.endswith(".parquet") or file == "metadata.jsonl":
        return [_huggingface_table(tree, name)] if format == "huggingface" else []
    if format == "huggingface" and not (file == "metadata.csv" and tree.options.format):
        return []
    if file.endswith((".json", ".jsonl")):
        tables = _json_tables(tree, name)
    else:
        opened = workbook_tables(tree, name) if file.endswith(".xlsx") else [csv_table(tree, name)]
        tables = [_with_header(tree, table) for table in opened if table.rows]
    if tree.options.format == "csv":
        return tables
    return [each for each in tables if label_studio.is_export(each) == (format == "label-studio")]


def _huggingface_table(tree: Tree, name: str) -> Table:
    if name.lower().endswith(".parquet"):
        rows, described = read_parquet(tree, name)
        records = list(enumerate(rows, 1))
    else:
        records, described = _json_lines(tree, name), {}
    names = huggingface.class_names(tree, name, described)
    return records_table(
        name,
        ((line, huggingface.named(huggingface.with_objects(row), names)) for line, row in records),
    )


def _json_tables(tree: Tree, name: str) -> list[Table]:
    if name.lower().endswith(".jsonl"):
        records = [] if LABELS.is_format_of(tree.root / name) else _json_lines(tree, name)
    else:
        listed = document if isinstance(document := tree.json(name), list) else []
        records = [(at, each) for at, each in enumerate(listed, 1) if isinstance(each, dict)]
    table = records_table(name, label_studio.flattened(records, tree.options))
    # Other JSON is often metadata, so only the user can say that it holds the labels.
    is_asked_for = tree.options.columns or tree.options.format == "csv" or tree.chosen == name
    return [table] if records and (is_asked_for or label_studio.is_export(table)) else []


def _json_lines(tree: Tree, name: str) -> list[tuple[int, dict[str, Any]]]:
    records = []
    for line, text in enumerate(
        tree.text(name).replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1
    ):
        try:
            if text.strip():
                records.append((line, {**json.loads(text)}))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(
                f"{tree.root / name}, line {line} is not one JSON object. Fix or remove that line."
            ) from error
    return records


def _with_header(tree: Tree, table: Table) -> Table:
    """Of the rows above the first photo, the header has the most known headings, or cells."""

    def is_above_photos(cells: list[str]) -> bool:
        return not any(has_photo_suffix(cell) and tree.index.called(cell) for cell in cells)

    above = list(takewhile(is_above_photos, (cells for _, cells in table.rows[:_TITLE_ROWS])))
    if not above:
        return table
    given = set(map(spelling, tree.options.columns.values()))

    def fit(at: int) -> tuple[int, int]:
        cells = above[at]
        known = len(roles_of(cells)) + len(given.intersection(map(spelling, cells)))
        return known, sum(map(bool, cells))

    at = max(range(len(above)), key=fit)
    rows = [row for row in table.rows[at + 1 :] if row[1] != above[at]]
    return replace(table, header=above[at], rows=rows)
