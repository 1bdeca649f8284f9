"""Converts a record's boxes to pixels of the upright photo."""

import logging
import math
from dataclasses import replace

from leafedge.data.duplicates.scan import Scan
from leafedge.data.files.tree import Tree
from leafedge.data.readers.record import Record
from leafedge.imaging.boxes import Box, Xyxy, clipped, rounded, scaled, turned_upright

log = logging.getLogger(__name__)


def settle_corners(tree: Tree, scanned: list[tuple[Record, Scan]]) -> None:
    """A bare list of four numbers ends in a size, unless the boxes fit only as two corners."""
    unsure = [(record, scan) for record, scan in scanned if record.may_be_corners and record.boxes]
    corners: list[list[Box]] = []
    outside = 0
    for record, scan in unsure:
        limits = (1.0, 1.0) if record.fractions else record.frame or scan.size
        limits = (limits[0] * 1.02, limits[1] * 1.02)
        corners.append([])
        for box in record.boxes or ():
            left, top, right, bottom = box.xyxy
            width, height = right - left, bottom - top
            if not (left < width <= limits[0] and top < height <= limits[1]):
                return
            corners[-1].append(replace(box, xyxy=(left, top, width, height)))
            outside += right > limits[0] or bottom > limits[1]
    if outside < 2:
        return
    log.warning(
        f"{tree.root}: its boxes are read as xmin, ymin, xmax, ymax, because as x, y, width, "
        "height they would not fit the photos"
    )
    for (record, _), boxes in zip(unsure, corners, strict=True):
        record.boxes = boxes


def place_boxes(tree: Tree, record: Record, scan: Scan) -> tuple[Box, ...]:
    """The record's boxes, in pixels of the upright photo and still under their raw labels."""
    boxes: list[Box] = []
    raw = record.boxes or []
    for box, xyxy in zip(raw, _upright(tree, record, scan), strict=True):
        placed = Box(box.label, rounded(clipped(xyxy, scan.size), 2))
        left, top, right, bottom = placed.xyxy
        shown = "({:.6g}, {:.6g}, {:.6g}, {:.6g})".format(*box.xyxy)
        if not box.label.strip():
            tree.bad_box(record.name, f"box dropped: {shown} has no label")
        elif right - left < 1 or bottom - top < 1:
            tree.bad_box(record.name, f"box dropped: {shown} is empty or outside the photo")
        elif placed in boxes:
            tree.bad_box(record.name, f"box dropped: {shown} is listed twice")
        else:
            if math.dist(xyxy, placed.xyxy) > 2:
                tree.bad_box(record.name, f"box clipped: {shown} reaches outside the photo")
            boxes.append(placed)
    return tuple(boxes)


def _upright(tree: Tree, record: Record, scan: Scan) -> list[Xyxy]:
    """Only the stated size tells whether the labelling tool showed the photo upright."""
    boxes = [box.xyxy for box in record.boxes or ()]
    if not boxes:
        return []
    width, height = scan.size
    frame = (1, 1) if record.fractions else record.frame
    stated = None if record.fractions else record.frame
    can_tell = scan.orientation > 4 and width != height
    if can_tell and stated:
        on_stored = (stated[0] > stated[1]) != (width > height)
    else:
        on_stored = (
            can_tell
            and not record.fractions
            and not _fit(boxes, width, height)
            and _fit(boxes, height, width)
        )
        if scan.orientation != 1 and not on_stored:
            tree.bad_box(
                record.name,
                "boxes in doubt: the photo has an EXIF rotation, and the annotation does not say "
                "whether they were drawn before or after it. They are assumed to be on the "
                "upright photo",
            )
    size = (height, width) if on_stored else (width, height)
    if stated and stated != size:
        tree.bad_box(
            record.name,
            "boxes rescaled: drawn on {:g}x{:g} pixels, but the photo has {}x{}".format(
                *stated, *size
            ),
        )
    if frame:
        boxes = [scaled(box, size[0] / frame[0], size[1] / frame[1]) for box in boxes]
    return [turned_upright(box, scan.orientation, scan.size) if on_stored else box for box in boxes]


def _fit(boxes: list[Xyxy], width: int, height: int) -> bool:
    return all(right <= width + 1 and bottom <= height + 1 for _, _, right, bottom in boxes)
