"""The roles of a table's columns, and their usual headings."""

from dataclasses import dataclass, field

from leafedge.data.files.tables import Table
from leafedge.data.files.tree import Tree
from leafedge.formats.taxonomy.labels import spelling
from leafedge.formats.taxonomy.signs import label_key

# For each role, best first, ignoring case, spaces and punctuation.
_HEADINGS = {
    "file": "path filepath imagepath filename file image imagename imagefile imageid photo id",
    "label": "label labels class classname disease diagnosis category choice"
    " classid labelid categoryid",
    "name": "labelname classname categoryname diseasename disease class category species",
    "crop": "crop plant species host cropname plantname croptype planttype plantspecies",
    "split": "split set subset partition",
    "fold": "fold kfold",
    "group": "group groupid plantid leafid",
    "folder": "uuid",  # KoboToolbox keeps each submission's photos in a folder of that name
    "first_folder": "metarootuuid rootuuid",  # which an edit does not rename
    "annotation": "annotationid",
    "width": "width imagewidth imgwidth",
    "height": "height imageheight imgheight",
    "xmin": "xmin x1 left xtl",
    "ymin": "ymin y1 top ytl",
    "xmax": "xmax x2 right xbr",
    "ymax": "ymax y2 bottom ybr",
    "x": "x bboxx boxx",
    "y": "y bboxy boxy",
    "xcentre": "xcenter xcentre centerx centrex cx xc",
    "ycentre": "ycenter ycentre centery centrey cy yc",
    "w": "bboxwidth boxwidth bboxw boxw w",
    "h": "bboxheight boxheight bboxh boxh h",
    "bbox": "bbox bboxes box boxes",
}


@dataclass
class Columns:
    at: dict[str, int]  # by role
    one_hot: dict[int, str] = field(default_factory=dict)  # each with its class
    shapes: list[int] = field(default_factory=list)  # whose cells hold all of a photo's boxes


def roles_of(header: list[str]) -> dict[str, list[int]]:
    """The columns that are headed as each role's is, best first."""
    spelled = list(map(spelling, header))
    roles = {
        role: [
            at for heading in headings.split() for at, each in enumerate(spelled) if each == heading
        ]
        for role, headings in _HEADINGS.items()
    }
    return {role: found for role, found in roles.items() if found}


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
