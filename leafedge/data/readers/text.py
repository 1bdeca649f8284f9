"""Annotation files as text and tables, however an editor or a spreadsheet saved them."""

import codecs
import csv
import io
import math
import unicodedata
from pathlib import Path

from leafedge.errors import InputError

LARGEST_ANNOTATION = 256 * 2**20


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_ANNOTATION:
            raise InputError(
                f"{path} is larger than 256 MB, the limit for an annotation file. "
                "Divide it, or move it out of the dataset."
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_text(path: Path) -> str:
    data = read_bytes(path)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, each with its line number."""
    text = read_text(path).replace("\0", "")
    # A title or a decimal comma can fool csv.Sniffer. The separator is on the most lines, and
    # a comma beside semicolons is a decimal one.
    lines = text[:65536].splitlines()
    separator = max("\t;|,", key=lambda each: sum(each in line for line in lines))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(
            f"{path}, line {reader.line_num}: {error}. Look for an unclosed quote above it."
        ) from error
    return [(line, row) for line, row in rows if any(row)]


def number(value: object) -> float:
    """Raises ValueError for anything but a finite number, with a decimal point or comma."""
    result = float(unicodedata.normalize("NFKC", str(value)).replace(",", "."))
    if not math.isfinite(result):
        raise ValueError(f"{value} is not a finite number")
    return result


def frame(width: object, height: object) -> tuple[float, float] | None:
    """The picture size that an annotation states. Labelling tools often leave it out, or at 0."""
    try:
        size = number(width), number(height)
    except ValueError:
        return None
    return size if min(size) > 0 else None


def yaml_fault(error: Exception) -> str:
    """PyYAML's message on one line."""
    return " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
