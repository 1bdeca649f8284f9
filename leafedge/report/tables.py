"""Tables of text, which the page, the Markdown and the terminal each lay out in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass

from leafedge.formats.result import Estimate


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""  # in small print, such as an interval
    share: float | None = None  # from 0 to 1, drawn as a bar


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    text_columns: int = 1  # the rest are numbers

    def without_empty_columns(self) -> "Table":
        kept = [i for i in range(len(self.header)) if any(row[i] != EMPTY for row in self.rows)]
        return Table(
            [self.header[i] for i in kept],
            [[row[i] for i in kept] for row in self.rows],
            sum(i < self.text_columns for i in kept),
        )


EMPTY = Cell("-")


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def share_cell(figure: Estimate | None) -> Cell:
    if figure is None:
        return EMPTY
    return Cell(
        percent(figure.value), f"{percent(figure.low)}-{percent(figure.high)}", figure.value
    )


def number_cell(value: float | None, unit: float = 1, decimals: int = 1) -> Cell:
    return EMPTY if value is None else Cell(f"{value / unit:,.{decimals}f}")
