"""What a reader makes of one photo."""

from collections.abc import Collection
from dataclasses import dataclass

from leafedge.data.files.tree import Tree
from leafedge.formats.manifest import Split
from leafedge.formats.taxonomy.signs import label_key
from leafedge.imaging.boxes import Box


@dataclass
class Record:
    """Labels are still the dataset's own."""

    name: str
    label: str | None = None
    boxes: list[Box] | None = None
    frame: tuple[float, float] | None = None  # the size of the picture the boxes were drawn on
    fractions: bool = False  # boxes are fractions of the upright picture, not pixels
    split: Split | None = None
    group: str = ""
    visit: str | None = None  # when it is not simply the folder
    tags: tuple[str, ...] = ()  # flags on the whole photo, which may be classes or remarks
    is_typed: bool = False  # its label is from an annotation file, not from a folder or a review
    is_reviewed: bool = False
    may_be_corners: bool = False  # nothing said that its boxes' last two numbers are a size


def set_label(tree: Tree, record: Record, labels: Collection[str], source: str) -> None:
    """A classifier learns one label per photo, so a photo with several can only give boxes."""
    given = [*filter(None, [record.label]), *labels]
    distinct = list({label_key(label): label for label in given}.values())
    if len(distinct) == 1:
        record.label = given[0]
    elif distinct and not record.boxes:
        tree.skip(record.name, f"{source} labels it both {distinct[0]} and {distinct[1]}")
    else:
        record.label = None
