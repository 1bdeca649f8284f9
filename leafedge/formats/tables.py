"""Tables of text, which the page, the Markdown and the terminal each lay out in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from leafedge.formats.result import Estimate


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""  # in small print, such as an interval
    share: float | None = None  # from 0 to 1, drawn as a bar
    numbers: dict[str, float] = field(default_factory=dict)  # value; deviation, or low and high
    marks: tuple[str, ...] = ()
    paper: str | None = None  # a published figure to show beside it

    def beside(self, paper: str | None) -> "Cell":
        return replace(self, paper=paper)

    def marked(self, *marks: str) -> "Cell":
        return replace(self, marks=(*self.marks, *marks))


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    text_columns: int = 1  # the rest are numbers
    title: str = ""
    notes: Sequence[str] = ()

    def without_empty_columns(self) -> "Table":
        kept = [i for i in range(len(self.header)) if any(row[i] != EMPTY for row in self.rows)]
        return Table(
            [self.header[i] for i in kept],
            [[row[i] for i in kept] for row in self.rows],
            sum(i < self.text_columns for i in kept),
        )


EMPTY = Cell("-")


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}".replace("-0.0", "0.0")


def signed_percent(change: float) -> str:
    """A change that rounds to zero has no sign."""
    text = percent(change)
    return f"+{text}" if float(text) > 0 else text


def share_cell(figure: Estimate | None) -> Cell:
    if figure is None:
        return EMPTY
    return Cell(
        percent(figure.value), f"{percent(figure.low)}-{percent(figure.high)}", figure.value
    )


def with_interval(figure: Estimate | None) -> str:
    cell = share_cell(figure)
    return f"{cell.text} ({cell.note})" if figure else cell.text


def number_cell(value: float | None, unit: float = 1, decimals: int = 1) -> Cell:
    return EMPTY if value is None else Cell(f"{value / unit:,.{decimals}f}")


def table(rows: Sequence[Sequence[object]]) -> str:
    """A column whose last cell is a whole number is set to the right."""
    texts = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    sides = [">" if isinstance(cell, int) else "<" for cell in rows[-1]]
    lines = (zip(row, sides, widths, strict=True) for row in texts)
    return "\n".join(
        "".join(f"  {text:{side}{width}}" for text, side, width in line).rstrip() for line in lines
    )


def printable(line: str) -> str:
    """File names can hold terminal escapes, or bytes that are not text."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
