"""The photos that the shipped finder learns from, and those that are held out from it."""

import csv
from collections import defaultdict
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from leafedge.data.duplicates.scan import scan_photos
from leafedge.data.duplicates.similarity import find_copies
from leafedge.formats.files import sha256_of
from leafedge.formats.manifest import Photo, Split
from leafedge.imaging.boxes import Box
from leafedge.training.detect.dataset import read_boxes
from leafedge.training.detect.finder.mosaics import Example

Boxed = dict[Path, np.ndarray]  # rows as in an Example
NO_BOXES = np.zeros((0, 5))
_SAME_SCENE_MS = 20_000
_PASTED_SIDE = 320


def plantdoc(leaves: Path, split: str) -> Boxed:
    boxes = defaultdict(list)
    with (leaves / "plantdoc" / f"{split}_labels.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            corners = np.array([float(row[key]) for key in ("xmin", "ymin", "xmax", "ymax")])
            corners /= (float(row["width"]), float(row["height"])) * 2
            boxes[leaves / "plantdoc" / row["filename"]].append([*corners.clip(0, 1), 0])
    return {path: np.array(rows) for path, rows in boxes.items()}


def yolo_folder(folder: Path) -> Boxed:
    """With every class as one."""
    paths = sorted((folder / "images").iterdir())
    return {path: read_boxes(path).clip(0, 1) * (1, 1, 1, 1, 0) for path in paths}


def split_photos(leaves: Path) -> dict[str, dict[str, Boxed]]:
    """For training and validation, by dataset, without the test photos' copies and neighbours."""
    doc, doc_tests = plantdoc(leaves, "train"), sorted((leaves / "plantdoc/test").glob("*/*"))
    bean, bean_val, bean_test = (
        yolo_folder(leaves / "bean-boxes" / split) for split in ("train", "valid", "test")
    )
    group = _copy_groups([*doc, *doc_tests, *bean, *bean_val, *bean_test])
    tested = {group[path] for path in (*doc_tests, *bean_test)}
    test_times = np.array([_shot_at(path) for path in bean_test])
    doc = {path: boxes for path, boxes in doc.items() if group[path] not in tested}
    bean, bean_val = (
        {
            path: boxes
            for path, boxes in photos.items()
            if len(boxes)
            and group[path] not in tested
            and np.abs(test_times - _shot_at(path)).min() > _SAME_SCENE_MS
        }
        for photos in (bean, bean_val)
    )
    others = _not_leaves(leaves)
    return {
        "train": {
            "plantdoc": {path: boxes for path, boxes in doc.items() if group[path] % 12},
            "bean-boxes": bean,
            "not-leaves": dict.fromkeys(others[1::3] + others[2::3], NO_BOXES),
        },
        "val": {
            "plantdoc": {path: boxes for path, boxes in doc.items() if not group[path] % 12},
            "bean-boxes": bean_val,
        },
    }


def held_out_not_leaves(leaves: Path) -> Boxed:
    return dict.fromkeys(_not_leaves(leaves)[::3], NO_BOXES)


def _not_leaves(leaves: Path) -> list[Path]:
    return sorted(path for path in (leaves / "not-leaves").iterdir() if path.suffix != ".csv")


def as_photos(datasets: dict[str, Boxed], split: Split) -> list[Photo]:
    photos = []
    for region, boxed in datasets.items():
        for path, rows in boxed.items():
            with Image.open(path) as image:
                boxes = tuple(Box("leaf", tuple(row[:4] * (image.size * 2))) for row in rows)
            photos.append(Photo(sha256_of(path), path, region, boxes=boxes, split=split))
    return photos


def _copy_groups(paths: list[Path]) -> dict[Path, int]:
    scans = scan_photos(paths)[0]
    links = np.array(find_copies([scans[path] for path in paths])).T
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), (len(paths), len(paths)))
    return dict(zip(paths, connected_components(graph, directed=False)[1], strict=True))


def _shot_at(path: Path) -> int:
    return int(path.name.split("_")[0])  # in milliseconds


def tinted(image: Image.Image, rng: Random) -> Image.Image:
    """In the colours of leaves or of soil, so that colour alone cannot tell a leaf."""
    middle = rng.randint(50, 150), rng.randint(100, 170), rng.randint(25, 90)
    green = ImageOps.colorize(image.convert("L"), (5, 12, 3), (225, 240, 200), middle)
    return Image.blend(image, green, rng.uniform(0.7, 1))


def cut_out(path: Path) -> Image.Image | None:
    """A PlantVillage leaf without its grey background, if colour separates the two cleanly."""
    image = Image.open(path).convert("RGB")
    red, green, blue = np.asarray(image.filter(ImageFilter.BoxBlur(1)), float).transpose(2, 0, 1)
    is_leaf = (green - blue > 10) | (green - red > 12)
    parts, count = ndimage.label(ndimage.binary_opening(is_leaf, iterations=2))
    if not count:
        return None
    largest = parts == np.bincount(parts.ravel())[1:].argmax() + 1
    mask = ndimage.binary_fill_holes(largest)
    rim = mask.sum() - mask[3:-3, 3:-3].sum()
    edge = (mask ^ ndimage.binary_erosion(mask)).sum()
    if not 0.15 < mask.mean() < 0.7 or rim > 60 or edge**2 > 24 * mask.sum():
        return None
    image.putalpha(Image.fromarray(mask).convert("L").filter(ImageFilter.BoxBlur(1)))
    return image.crop(image.getbbox())


def pasted_canopy(ground: Example, leaves: list[Image.Image], rng: Random) -> Example:
    """Overlapping leaves on a photo. Unlike in a real canopy, every one of them is marked."""
    side = _PASTED_SIDE
    image, owners = ground.image.resize((side, side)), Image.new("L", (side, side))
    length = side * 2 ** rng.uniform(-2.8, -1.1)
    count = min(40, round((side / length) ** 2 * rng.uniform(0.4, 1.3)))
    areas = []
    for number in range(1, count + 1):
        leaf = rng.choice(leaves)
        scale = length * 2 ** rng.uniform(-0.5, 0.5) / max(leaf.size)
        size = (round(each * scale * rng.uniform(0.65, 1.1)) for each in leaf.size)
        leaf = leaf.resize(tuple(size)).rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, True)
        alpha, corner = leaf.getchannel("A"), [rng.randint(0, side) - n // 2 for n in leaf.size]
        shadow = alpha.filter(ImageFilter.BoxBlur(3)).point(lambda value: value // 2)
        image.paste(0, (corner[0] + rng.randint(-4, 4), corner[1] + rng.randint(-4, 4)), shadow)
        light = np.linspace(rng.uniform(0.6, 1.4), rng.uniform(0.6, 1.4), leaf.width)[:, None]
        lit = (np.asarray(leaf)[..., :3] * light).clip(0, 255).astype(np.uint8)
        image.paste(Image.fromarray(lit), tuple(corner), alpha)
        solid = alpha.point(lambda value: 255 * (value > 127))
        owners.paste(number, tuple(corner), solid)
        areas.append(np.count_nonzero(solid))
    seen, boxes = np.asarray(owners), []
    for index, found in enumerate(ndimage.find_objects(seen)):
        if found and (seen[found] == index + 1).sum() > 0.35 * areas[index]:
            rows, columns = found
            boxes.append(np.array([columns.start, rows.start, columns.stop, rows.stop, 0]) / side)
    for box in ground.boxes:
        left, top, right, bottom = (box[:4] * side).astype(int)
        if (seen[top : bottom + 1, left : right + 1] == 0).mean() > 0.5:
            boxes.append(box)
    return Example(image, np.array(boxes).reshape(-1, 5))
