"""The papers' figures, from papers.yaml."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from importlib.resources import files

import msgspec
import yaml


@dataclass
class PrintedTable:
    text: str
    shares: bool = False  # its figures are from 0 to 1, and are shown as percentages
    model: str = ""  # with `metric`, what its caption adds to the names of every cell
    metric: str = ""

    def cells(self) -> Iterator[tuple[tuple[str, ...], str]]:
        headings, *rows = (line.split() for line in self.text.splitlines())
        names = headings.count(".")
        for row in rows:
            for heading, cell in zip(headings[names:], row[names:], strict=True):
                if cell != "-":
                    key = filter(None, (self.model, *row[:names], *heading.split(","), self.metric))
                    figure = str(Decimal(cell).scaleb(2)) if self.shares else cell
                    yield tuple(key), figure.replace("±", " ± ")


@dataclass
class Published:
    """What a paper has for one of a study's tables."""

    caption: str
    tables: list[PrintedTable]
    task_captions: dict[str, str] = field(default_factory=dict)  # in place of `caption`

    @cached_property
    def figures(self) -> dict[tuple[str, ...], str]:
        """By the names of their cell."""
        return dict(cell for table in self.tables for cell in table.cells())


PAPERS = msgspec.convert(
    yaml.safe_load(files(__package__).joinpath("papers.yaml").read_bytes()),
    dict[str, dict[str, Published]],
)
