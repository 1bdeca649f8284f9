"""Users' files as text, and the values in them."""

import math
import re
import unicodedata
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.formats.encodings import UTF_8, decode_text

LARGEST_ANNOTATION = 256 * 2**20
# `none` is not here, since as a disease it often means healthy. `Na` is sodium.
_MISSING = re.compile(
    r"-*|[\u2013\u2014.]|\?+|NA|na|(?i:#?n[/.]a\.?|<na>|-?nan|nat|null|\\n|\(blank\)"
    r"|#(value!|ref!|div/0!|name\?|num!|null!|nv|n/d|n/b|н/д))"
)


class TooLargeError(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is larger than 256 MB, the limit for an annotation file. Split it into "
            "smaller files, or move it out of the dataset."
        )


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_ANNOTATION:
            raise TooLargeError(path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_text(path: Path, encoding: str | None = UTF_8) -> str:
    return decode_text(read_bytes(path), path, encoding)


def is_missing(value: str) -> bool:
    """Whether it is empty, or what a spreadsheet, a database or a person writes for no value."""
    return bool(_MISSING.fullmatch(value.strip()))


def number(value: object) -> float:
    """Raises ValueError for anything but a finite number, with a decimal point or comma."""
    result = float(unicodedata.normalize("NFKC", str(value)).replace(",", "."))
    if not math.isfinite(result):
        raise ValueError(f"{value} is not a finite number")
    return result


def whole_number(value: object) -> int | None:
    """Also of `2.0`, which pandas writes in a column that has gaps."""
    try:
        result = number(value)
    except ValueError:
        return None
    return int(result) if result.is_integer() else None


def frame(width: object, height: object) -> tuple[float, float] | None:
    """The picture size that an annotation states. Labelling tools often leave it out, or at 0."""
    try:
        size = number(width), number(height)
    except ValueError:
        return None
    return size if min(size) > 0 else None
