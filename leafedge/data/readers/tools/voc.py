"""Pascal VOC: one XML file for each image, and perhaps lists of the images in each split."""

from pathlib import Path
from xml.etree.ElementTree import Element

from leafedge.data.files.splits import split_named
from leafedge.data.files.text import frame, number
from leafedge.data.files.tree import Tree
from leafedge.data.readers.record import Record
from leafedge.formats.manifest import Split
from leafedge.imaging.boxes import Box


def read(tree: Tree) -> list[Record]:
    records = []
    splits = _image_sets(tree)
    for name in tree.ending(".xml"):
        root = tree.xml(name)
        if root is None or root.tag != "annotation":
            continue
        found = tree.image_beside(name, _text(root, "filename") or Path(name).stem)
        if found is None:
            continue
        boxes = []
        for item in root.findall("object"):
            try:
                left, top, right, bottom = (
                    number(_text(item, f"bndbox/{side}"))
                    for side in ("xmin", "ymin", "xmax", "ymax")
                )
                boxes.append(Box(_text(item, "name"), (left, top, right, bottom)))
            except ValueError:
                tree.bad_box(found, "box dropped: xmin, ymin, xmax and ymax must be numbers")
        size = frame(_text(root, "size/width"), _text(root, "size/height"))
        listed = splits.get(Path(name).stem, {})
        for source, split in listed.items():
            tree.split_lists.add(source, split, found)
        records.append(Record(found, boxes=boxes, frame=size, split=[None, *listed.values()][-1]))
    return records


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _image_sets(tree: Tree) -> dict[str, dict[str, Split]]:
    """For each stem, the lists that have it and their splits. The last list wins."""
    lists = [name for name in tree.ending(".txt") if "imagesets/" in name.lower()]
    splits: dict[str, dict[str, Split]] = {}
    for name in sorted(lists, key=lambda name: "trainval" not in name):  # val.txt overrules it
        if split := split_named(Path(name).stem):
            for line in tree.text(name).splitlines():
                splits.setdefault(line.strip(), {})[name] = split
    return splits
