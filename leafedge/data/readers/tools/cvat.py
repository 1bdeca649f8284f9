"""CVAT for images: one XML file for all photos. Every shape becomes the box that encloses it."""

from xml.etree.ElementTree import Element

from leafedge._support.errors import InputError
from leafedge.data.files.splits import split_named, split_of_annotation
from leafedge.data.files.text import frame, number
from leafedge.data.files.tree import Tree
from leafedge.data.readers.record import Record
from leafedge.data.readers.shapes import around_ellipse, around_rectangle
from leafedge.imaging.boxes import Box, Xyxy, enclosing


def read(tree: Tree) -> list[Record]:
    records = []
    for name in tree.ending(".xml"):
        root = tree.xml(name)
        if root is None or root.tag != "annotations":
            continue
        if root.find("track") is not None:
            raise InputError(
                f"{tree.root / name} holds tracks of a video. Export it as CVAT for images 1.1."
            )
        has_shapes = any(each.tag != "tag" for each in root.iterfind("image/*"))
        for image in root.iterfind("image"):
            if record := _record(tree, name, image):
                record.boxes = record.boxes if has_shapes else None
                records.append(record)
    return records


def _record(tree: Tree, name: str, image: Element) -> Record | None:
    # A project keeps its photos in images/<subset>/, and their names may repeat there.
    subset = image.get("subset", "")
    found = tree.find_image(f"{subset}/{image.get('name', '')}".lstrip("/"), name)
    if found is None:
        return None
    boxes = []
    for shape in (each for each in image if each.tag != "tag"):
        try:
            boxes.append(Box(_label(tree, shape), _corners(shape)))
        except ValueError:
            tree.bad_box(found, f"box dropped: a <{shape.tag}> has no readable position")
    split = split_named(subset) or split_of_annotation(name)
    tree.split_lists.add(name, split, found)
    tags = tuple(_label(tree, tag) for tag in image.iterfind("tag"))
    size = frame(image.get("width"), image.get("height"))
    return Record(found, boxes=boxes, frame=size, split=split, tags=tags)


def _label(tree: Tree, shape: Element) -> str:
    """--label-column names an attribute, for a project whose only label is `leaf`."""
    for attribute in shape.iterfind("attribute"):
        if tree.options.label_column and attribute.get("name") == tree.options.label_column:
            tree.columns_used.add("label_column")
            return (attribute.text or "").strip()
    return shape.get("label", "").strip()


def _corners(shape: Element) -> Xyxy:
    def numbers(*keys: str) -> list[float]:
        return [number(shape.get(key)) for key in keys]

    degrees = number(shape.get("rotation", 0))
    if shape.tag == "box":
        left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        centre = (left + right) / 2, (top + bottom) / 2
        return around_rectangle((left, top, right, bottom), degrees, centre)
    if shape.tag == "ellipse":
        x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
        return around_ellipse((x, y), (radius_x, radius_y), degrees)
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return left, top, left + width, top + height
    # A skeleton keeps its points in its children.
    listed = [each.get("points", "") for each in shape.iter() if each.get("outside") != "1"]
    pairs = [point.split(",") for each in listed for point in each.split(";") if point]
    return enclosing([number(x) for x, _ in pairs], [number(y) for _, y in pairs])
