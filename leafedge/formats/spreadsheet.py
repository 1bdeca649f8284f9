"""CSV that a spreadsheet opens safely, whatever users' text it holds."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from leafedge.formats.files import write_atomically

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # also full-width


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """UTF-8. Pass numbers as numbers, since text that starts with a minus is marked as text.

    None becomes an empty cell.
    """
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    write_atomically(path, text.getvalue().encode(errors="replace"))


def _cell(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = str(value).replace("\0", "")
    runs = text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if runs else text
