"""CSV files and workbooks as rows of text, however a spreadsheet saved them."""

import csv
import io
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from leafedge._support.errors import InputError, first_line
from leafedge.data.files.text import LARGEST_ANNOTATION, TooLargeError, read_bytes
from leafedge.data.files.tree import Tree

Row = tuple[int, list[str]]  # its line's number, and its cells


@dataclass
class Table:
    name: str  # of its file
    rows: list[Row]  # those that hold anything
    header: list[str] = field(default_factory=list)  # empty while it is still among the rows
    has_decimal_commas: bool = True  # false where commas separate the cells

    def column(self, at: int) -> list[str]:
        return [cells[at] if at < len(cells) else "" for _, cells in self.rows]


def csv_table(tree: Tree, name: str) -> Table:
    text = tree.text(name).replace("\0", "")
    # A title or a decimal comma can fool csv.Sniffer. The separator is on the most lines, and
    # a comma beside semicolons is a decimal one.
    lines = text[:65536].splitlines()
    separator = max("\t;|,", key=lambda each: sum(each in line for line in lines))
    rows = _csv_rows(tree, name, text, separator, strict=False)
    spanning = [(line, cell) for line, row in rows for cell in row if re.search("[\r\n]", cell)]
    if spanning:
        _csv_rows(tree, name, text, separator, strict=True)
    for line, cell in spanning:  # a second stray quote may have closed the first
        later = [each.split(separator) for each in cell.splitlines()[1:]]
        if any(tree.index.is_named_by(each.strip()) for row in later if row[1:] for each in row):
            raise _unclosed_quote(tree, name, line)
    return Table(name, _filled(rows), has_decimal_commas=separator != ",")


def workbook_tables(tree: Tree, name: str) -> list[Table]:
    """One for each sheet that is not hidden. A formula gives its last result."""
    import openpyxl

    path = tree.root / name
    stream = io.BytesIO(read_bytes(path))
    try:
        with zipfile.ZipFile(stream) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_ANNOTATION:
                raise TooLargeError(path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of styles and extensions, which are not read
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return [Table(name, _filled(_sheet_rows(sheet))) for sheet in sheets]
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        LookupError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(
            f"{path} does not open as a workbook ({first_line(error)}). Save it again as .xlsx "
            "or CSV, without a password."
        ) from error


def records_table(name: str, records: Iterable[tuple[int, Mapping[str, Any]]]) -> Table:
    """From numbered JSON objects or Parquet rows."""
    records = list(records)
    header = list(dict.fromkeys(key for _, record in records for key in record))
    rows = [(line, [_cell(record.get(key)) for key in header]) for line, record in records]
    return Table(name, rows, header)


def parsed_cell(cell: str) -> Any:
    """The list or object that a cell holds as JSON, or None."""
    try:
        return json.loads(cell) if cell.startswith(("[", "{")) else None
    except (ValueError, RecursionError):
        return None


def _csv_rows(tree: Tree, name: str, text: str, separator: str, strict: bool) -> list[Row]:
    if strict:  # it would also refuse spaces after a closing quote
        text = re.sub('" +', '"', text)
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)
    rows, line = [], 1
    try:
        for row in reader:
            rows.append((line, [cell.strip() for cell in row]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise _unclosed_quote(tree, name, line) from error
    return rows


def _unclosed_quote(tree: Tree, name: str, line: int) -> InputError:
    return InputError(
        f'{tree.root / name}, line {line}: a quote (") is not closed, so the rows below it would '
        "be lost. Close it or remove it."
    )


def _sheet_rows(sheet: Any) -> Iterable[Row]:
    sheet.reset_dimensions()  # some programs state a wrong size
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield line, [_cell(value) for value in values]


def _filled(rows: Iterable[Row]) -> list[Row]:
    return [(line, cells) for line, cells in rows if any(cells)]


def _cell(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, default=str)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()
