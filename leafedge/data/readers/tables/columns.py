"""The roles of a table's columns."""

from dataclasses import dataclass, field

from leafedge.data.files.tables import Table
from leafedge.data.files.tree import Tree
from leafedge.formats.taxonomy.labels import spelling
from leafedge.formats.taxonomy.signs import label_key


@dataclass
class Columns:
    at: dict[str, int]  # by role
    one_hot: dict[int, str] = field(default_factory=dict)  # each with its class
    shapes: list[int] = field(default_factory=list)  # whose cells hold all of a photo's boxes


def given_column(tree: Tree, table: Table, option: str) -> int | None:
    name = tree.options.columns.get(option)
    for key in (str, label_key) if name else ():
        if found := [at for at, each in enumerate(table.header) if key(each) == key(name)]:
            tree.columns_used.add(option)
            return found[0]
    return None


def spare_columns(table: Table, columns: Columns) -> list[int]:
    """The columns that have no role yet, and hold anything. A nameless one numbers the rows."""
    taken = {*columns.at.values(), *columns.shapes}
    return [
        at
        for at, heading in enumerate(table.header)
        if at not in taken
        and spelling(heading) not in ("", "id", "index", "unnamed0")
        and any(table.column(at))
    ]


def quoted(table: Table, columns: list[int]) -> str:
    return " and ".join(repr(table.header[at]) for at in columns)
