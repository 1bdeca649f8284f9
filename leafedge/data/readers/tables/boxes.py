"""A table's boxes: one in each row, or all of a photo's in one cell."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from math import prod

from leafedge._support.errors import InputError
from leafedge.data.duplicates.scan import scan_photos
from leafedge.data.files.tables import Table, parsed_cell
from leafedge.data.files.text import frame, number
from leafedge.data.files.tree import Tree
from leafedge.data.readers.record import Record
from leafedge.data.readers.tables import huggingface, label_studio
from leafedge.data.readers.tables.columns import Columns
from leafedge.imaging.boxes import Box, Xyxy

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_PLACES = (("xmin", "ymin"), ("xcentre", "ycentre"), ("x", "y"))
_SIZES = (("w", "h"), ("width", "height"))
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_SAMPLED_ROWS = 50


class BoxReader:
    def __init__(self, tree: Tree, table: Table, columns: Columns) -> None:
        self._tree, self._table, self._shapes = tree, table, columns.shapes
        self._roles = () if columns.shapes else self._box_roles(columns.at)
        self.is_per_box = bool(self._roles)

    def add_box(self, record: Record, label: str, row: dict[str, str], line: int) -> None:
        record.boxes = record.boxes or []
        if "width" not in self._roles:
            record.frame = record.frame or frame(row.get("width"), row.get("height"))
        cells = [row[role] for role in self._roles]
        if self._roles == ("bbox",):
            cells = re.findall(r"[^\s,;\[\]()]+", cells[0])
            record.may_be_corners = True
        if not label and not any(cells):  # a photo with nothing to find
            return
        where = f"{self._table.name}, line {line}"
        try:
            record.boxes.append(Box(label, self._corners(cells, where)))
        except ValueError:
            shown = ", ".join(map(repr, cells))
            self._tree.bad_box(record.name, f"box dropped: {where}: {shown} are not four numbers")

    def add_shapes(
        self, record: Record, cells: list[str], row: dict[str, str], named: Callable[[str], str]
    ) -> None:
        """In Label Studio, an empty cell is background only if a person annotated the photo."""
        texts = [cells[at] for at in self._shapes if cells[at]]
        if not texts and not (self._shapes and row.get("annotation")):
            return
        earlier, record.boxes = record.boxes, []
        for text in texts:
            value = parsed_cell(text)
            if label_studio.are_regions(value):
                label_studio.add_regions(self._tree, record, value)
            elif huggingface.are_objects(value):
                huggingface.add_objects(self._tree, record, value)
                record.frame = frame(row.get("width"), row.get("height"))
            elif value != []:
                self._tree.bad_box(
                    record.name, f"boxes dropped: {text[:40]} is not a list of boxes"
                )
        record.boxes = [replace(box, label=named(box.label)) for box in record.boxes]
        if earlier and earlier != record.boxes:
            self._tree.bad_box(
                record.name,
                "boxes in doubt: the photo has several annotations, and only the last is read",
            )

    def _box_roles(self, at: dict[str, int]) -> tuple[str, ...]:
        """Without a box's size, `x` and `y` are only where the photo was taken."""
        forms = [_CORNERS, *(place + size for place in _PLACES for size in _SIZES), ("bbox",)]
        roles = next((form for form in forms if at.keys() >= set(form)), ())
        if roles == ("bbox",) and not any(
            re.search(r"\d[\s,;]+\d", cell) for cell in self._table.column(at["bbox"])
        ):
            return ()  # a `box` column without coordinates, such as a crate's number
        is_vague = roles[:1] == ("x",) and not at.keys() >= {"w", "width"}
        if is_vague and self._are_photos_sizes(at["file"], at[roles[2]], at[roles[3]]):
            return ()
        is_meant = roles or at.keys() & {*_CORNERS, "xcentre", "ycentre"}
        if is_meant and not (roles and "label" in at):
            raise InputError(
                f"{self._tree.root / self._table.name}: boxes need the columns class, xmin and "
                "ymin, with xmax and ymax or with width and height"
            )
        return roles

    def _are_photos_sizes(self, *columns: int) -> bool:
        """Whether most sizes are too large for a box. The photos may have been shrunk since."""
        rows = islice(zip(*map(self._table.column, columns), strict=True), _SAMPLED_ROWS)
        stated = [
            (self._tree.path(found[0]), size)
            for file, width, height in rows
            if (found := self._tree.index.best_for(file, self._table.name))
            and (size := frame(width, height))
        ]
        scans, _ = scan_photos(path for path, _ in stated)
        fill = [prod(size) >= prod(scans[path].size) for path, size in stated if path in scans]
        return 2 * sum(fill) > len(fill)

    def _corners(self, cells: list[str], where: str) -> Xyxy:
        if not self._table.has_decimal_commas and (
            found := list(filter(_THOUSANDS.fullmatch, cells))
        ):
            raise InputError(
                f"{where}: {found[0]} may have a thousands separator or a decimal comma. Write "
                "numbers with a decimal point and without thousands separators."
            )
        x, y, width, height = map(number, cells)
        if self._roles == _CORNERS:
            return x, y, width, height
        if self._roles[0] == "x" and 0 < max(x, y, width, height) <= 1:
            raise InputError(
                f"{where}: as fractions, x and y may be a box's corner or its centre. Call the "
                "columns xmin and ymin, or x_center and y_center."
            )
        if self._roles[0] == "xcentre":
            x, y = x - width / 2, y - height / 2
        return x, y, x + width, y + height
