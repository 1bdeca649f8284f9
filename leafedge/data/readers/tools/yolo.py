"""YOLO: a text file of boxes, polygons or poses for each image, and a list of class names.

The YAML file is only ever data. Its `download` entry, a script, is not looked at.
"""

import posixpath
import re
from collections import Counter, defaultdict
from pathlib import PurePosixPath
from typing import Any

from leafedge._support.errors import InputError
from leafedge.data.files.class_names import Names, counted_from_zero, numbered, parse_names
from leafedge.data.files.photo_index import UPLOAD_PREFIX
from leafedge.data.files.splits import split_named, split_of_path
from leafedge.data.files.text import number, whole_number
from leafedge.data.files.tree import Tree
from leafedge.data.files.yaml_text import load_yaml
from leafedge.data.readers.record import Record
from leafedge.formats.manifest import Split
from leafedge.imaging.boxes import Box, enclosing

Config = dict[str, Any]
_NAME_LISTS = ("classes.txt", ".names", "_darknet.labels")
_LAST_IMAGES_FOLDER = re.compile(r"^(.*/)?images/", re.IGNORECASE)


def read(tree: Tree) -> list[Record]:
    texts = {name.lower(): name for name in tree.ending(".txt")}
    label_files = {image: file for image in tree.images if (file := _label_file(image, texts))}
    annotated = set(map(posixpath.dirname, label_files))
    label_files = _uploaded(tree, set(texts.values()) - set(label_files.values())) | label_files
    if not label_files:
        return []
    configs = _configs(tree)
    if not configs:
        if any("labels/" in file.lower() for file in label_files.values()):
            raise InputError(
                f"{tree.root} has YOLO label files but no class names. Add a data.yaml with "
                "`names:`, or a classes.txt with one name per line."
            )
        return []  # captions or notes beside photos
    rows = {file: tree.text(file).splitlines() for file in label_files.values()}
    config_of = _config_of_each(tree, configs, rows)
    splits = _splits(tree, configs | _darknet_configs(tree))
    records = []
    for image in tree.images:
        # Beside annotated images, one without a label file shows only background.
        if image in label_files or posixpath.dirname(image) in annotated:
            file = label_files.get(image)
            boxes = _boxes(tree, image, file, rows[file], config_of[file]) if file else []
            records.append(Record(image, boxes=boxes, fractions=True, split=splits.get(image)))
    tree.used.update(rows, configs)
    for name in texts.values():
        if "labels" in name.lower().split("/") and name not in tree.used:
            tree.skip(name, "its image is missing")
    return records


def _label_file(image: str, texts: dict[str, str]) -> str | None:
    beside = posixpath.splitext(image)[0].lower() + ".txt"
    return texts.get(_LAST_IMAGES_FOLDER.sub(r"\1labels/", beside)) or texts.get(beside)


def _uploaded(tree: Tree, texts: set[str]) -> dict[str, str]:
    """Label Studio's label files, by their original photos. It has none for an unfinished photo."""
    files = defaultdict(list)
    for name in sorted(texts):
        if UPLOAD_PREFIX.match(stem := PurePosixPath(name).stem):
            for image in tree.index.best_for(stem, name):
                files[image].append(name)
    # Which of two uploads of one name belongs to which photo cannot be told.
    images = Counter(name for names in files.values() for name in names)
    return {image: name for image, (name, *more) in files.items() if not more and images[name] == 1}


def _configs(tree: Tree) -> dict[str, Config]:
    """The files that name classes. A plain list is read once its label files are known."""
    configs: dict[str, Config] = {}
    for name in tree.ending(".yaml", ".yml"):
        config = load_yaml(tree.text(name), tree.root / name)
        if isinstance(config, dict) and isinstance(config.get("names"), list | dict):
            configs[name] = config | {"names": numbered(config["names"], tree.root / name)}
    return configs or {name: {} for name in tree.ending(*_NAME_LISTS)}


def _darknet_configs(tree: Tree) -> dict[str, Config]:
    """Such as CVAT's obj.data, whose lines are `train = data/train.txt`."""
    configs = {}
    for name in tree.ending(".data"):
        lines = (line.partition("=") for line in tree.text(name).splitlines())
        configs[name] = {key.strip(): value.strip() for key, _, value in lines if value.strip()}
    return configs


def _config_of_each(
    tree: Tree, configs: dict[str, Config], rows: dict[str, list[str]]
) -> dict[str, Config]:
    """The nearest, since exports that lie side by side number classes differently."""
    below: dict[PurePosixPath, list[str]] = {}
    for name in sorted(configs, key=lambda name: name.count("/")):
        for folder in PurePosixPath(name).parents:
            if below.setdefault(folder, []) == [] or below[folder][0].count("/") == name.count("/"):
                below[folder].append(name)
    served = defaultdict(list)
    for file in rows:
        served[next(each for each in PurePosixPath(file).parents if each in below)].append(file)
    config_of: dict[str, Config] = {}
    for folder, files in served.items():
        firsts = {row.split()[0] for file in files for row in rows[file] if row.strip()}
        used = {index for index in map(whole_number, firsts) if index is not None}
        first, *others = below[folder]
        config, *rivals = (
            configs[name] or {"names": _listed_names(tree, name, used)} for name in below[folder]
        )
        for other, rival in zip(others, rivals, strict=True):
            if rival["names"] != config["names"]:
                raise InputError(f"{first} and {other} name different classes. Remove one of them.")
        config_of |= dict.fromkeys(files, config)
    return config_of


def _listed_names(tree: Tree, file: str, used: set[int]) -> Names:
    path = tree.root / file
    names = parse_names(tree.text(file), path)
    return counted_from_zero(names, path, used) if isinstance(names, list) else names


def _splits(tree: Tree, configs: dict[str, Config]) -> dict[str, Split]:
    """Splits that the configurations give as folders or as lists of images."""
    splits: dict[str, Split] = {}
    for name, config in configs.items():
        own: dict[str, Split] = {}
        for key, value in config.items():
            split = split_named(key)
            for place in (value if isinstance(value, list) else [value]) if split else ():
                for image in _images_in(tree, str(place).replace("\\", "/")):
                    # `val: train/images` is common, and does not make those validation photos.
                    if split and (image not in own or split == "train"):
                        own[image] = split_of_path(image) or split
        for image, split in own.items():
            tree.split_lists.add(name, split, image)
            if image not in splits or split == "train":
                splits[image] = split
    return splits


def _images_in(tree: Tree, place: str) -> list[str]:
    if place.endswith(".txt"):
        lists = [n for n in tree.ending(".txt") if n.split("/")[-1] == place.split("/")[-1]]
        found = [
            tree.find_image(line.strip(), name)
            for name in [each for each in lists if f"/{place}".endswith(f"/{each}")] or lists
            for line in tree.text(name).splitlines()
            if line.strip()
        ]
        return [image for image in found if image]
    folder = "/".join(part for part in place.split("/") if part not in ("", ".", ".."))
    return [image for image in tree.images if f"/{folder}/".lower() in f"/{image}".lower()]


def _boxes(tree: Tree, image: str, file: str, rows: list[str], config: Config) -> list[Box]:
    boxes = []
    for line, row in enumerate(rows, 1):
        try:
            if row.strip():
                index, *values = map(number, row.split())
                values = _without_keypoints(values, config.get("kpt_shape"))
                boxes.append(_box(index, values, config["names"]))
        except ValueError as error:
            tree.bad_box(image, f"box dropped: {file}, line {line}: {error}")
    return boxes


def _without_keypoints(values: list[float], shape: Any) -> list[float]:
    """A pose row is a box and then keypoints: x, y and perhaps a visibility of 0, 1 or 2."""
    points = values[4:]
    if isinstance(shape, list) and len(points) > 1:
        count, numbers = map(number, shape)
        if len(points) - count * numbers not in (0, 1):
            raise ValueError(f"kpt_shape asks for a box and {count * numbers:g} more numbers")
        return values[:4]
    visibilities = set(points[2::3])
    has_triples = points and len(points) % 3 == 0 and visibilities <= {0, 1, 2}
    is_no_polygon = 2 in visibilities or len(points) % 2 or not any(points)
    return values[:4] if has_triples and is_no_polygon else values


def _box(index: float, values: list[float], names: Names) -> Box:
    if index not in names:
        raise ValueError(f"class {index:g} has no name")
    name = names[int(index)]
    if max(values, default=0) > 2:
        raise ValueError("coordinates must be fractions of the image, not pixels")
    if len(values) in (4, 5):  # a fifth is a detector's confidence
        x, y, width, height = values[:4]
        return Box(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    if len(values) < 6 or len(values) % 2:
        raise ValueError("expected a class and four numbers, or a class and a polygon")
    return Box(name, enclosing(values[::2], values[1::2]))
