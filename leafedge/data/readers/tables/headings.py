"""The usual headings of a table's columns."""

from leafedge.formats.taxonomy.labels import spelling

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
