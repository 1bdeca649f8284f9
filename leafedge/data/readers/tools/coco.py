"""COCO JSON. A polygon without a box becomes the box that encloses it."""

from collections import defaultdict
from typing import Any

from leafedge._support.errors import InputError
from leafedge.data.files.splits import split_of_annotation
from leafedge.data.files.text import frame, number
from leafedge.data.files.tree import Tree
from leafedge.data.readers.record import Record
from leafedge.imaging.boxes import Box, Xyxy, enclosing


def read(tree: Tree) -> list[Record]:
    records = []
    for name in tree.ending(".json"):
        document = tree.json(name)
        if isinstance(document, dict) and {"images", "annotations"} <= document.keys():
            try:
                records += _records(tree, name, document)
            except (KeyError, TypeError, AttributeError) as error:
                fault = f"{error} is missing" if isinstance(error, KeyError) else error
                raise InputError(
                    f"{tree.root / name} is not valid COCO: {fault}. Export it again."
                ) from error
    return records


def _records(tree: Tree, name: str, document: dict[str, Any]) -> list[Record]:
    categories = {
        str(each["id"]): str("" if each["name"] is None else each["name"])
        for each in document["categories"]
    }
    annotations = defaultdict(list)
    for annotation in document["annotations"]:
        annotations[str(annotation["image_id"])].append(annotation)
    ids = {str(image["id"]) for image in document["images"]}
    if len(ids) < len(document["images"]):
        raise TypeError("two images share an id")
    for unknown in sorted(annotations.keys() - ids):
        tree.bad_box(name, f"boxes dropped: there is no image with the id {unknown}")
    records = []
    for image in document["images"]:
        found = tree.find_image(image["file_name"], name)
        if found is None:
            continue
        boxes = []
        for annotation in annotations[str(image["id"])]:
            try:
                boxes.append(_box(annotation, categories))
            except (ValueError, TypeError) as error:
                tree.bad_box(found, f"box dropped: {error}")
        size = frame(image.get("width"), image.get("height"))
        split = split_of_annotation(name)
        tree.split_lists.add(name, split, found)
        records.append(Record(found, boxes=boxes, frame=size, split=split))
    return records


def _box(annotation: dict[str, Any], categories: dict[str, str]) -> Box:
    category = str(annotation.get("category_id"))
    if category not in categories:
        raise ValueError(f"there is no category with the id {category}")
    if annotation.get("iscrowd") in (1, "1"):
        raise ValueError("it marks a crowd, not one object")
    return Box(categories[category], _corners(annotation))


def _corners(annotation: dict[str, Any]) -> Xyxy:
    if any(annotation.get("bbox") or ()):
        left, top, width, height = map(number, annotation["bbox"])
        return left, top, left + width, top + height
    polygons = annotation.get("segmentation")
    if not polygons or not isinstance(polygons, list):
        raise ValueError("it has neither a bbox nor a polygon")
    values = [number(value) for polygon in polygons for value in polygon]
    return enclosing(values[::2], values[1::2])
