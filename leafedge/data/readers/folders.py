"""Class folders: `[wrapper/][split/][crop/]class/[images/]photo`, in any order of the folders."""

import posixpath
from collections.abc import Collection
from functools import cache

from leafedge.data.files.splits import is_fold_name, split_named, split_of_path
from leafedge.data.files.tree import Tree
from leafedge.data.readers.record import Record
from leafedge.data.splitting.filenames import augmentor_source
from leafedge.formats.taxonomy.catalogue import is_catalogued
from leafedge.formats.taxonomy.crops import known_crop, names_a_class
from leafedge.formats.taxonomy.healthy import is_healthy
from leafedge.formats.taxonomy.labels import UNNAMED_CROP, spelling

_CONTAINERS = frozenset({"images", "image", "imgs", "img", "jpegimages", "photos", "pictures"})


def read(tree: Tree) -> list[Record]:
    """Photos outside any class folder get no label."""
    homes = {name: _home(tree, name) for name in tree.images}
    folders = {folder: meaningful_parts(folder) for folder in set(homes.values())}
    classes = _class_paths(set(folders.values()))
    if not any(classes.values()) and is_class_name(tree.root.name):  # one class's own folder
        return [Record(name, tree.root.name, split=split_of_path(name)) for name in tree.images]
    parents = {path[:-1] for path in classes.values() if path}
    records = []
    for name in tree.images:
        parts = folders[homes[name]]
        path = classes[parts]
        # A parent that all classes share is only a wrapper, unless it names a crop.
        has_parent = len(path) > 1 and (len(parents) > 1 or known_crop(path[-2]))
        label = "/".join(path[-2:] if has_parent else path[-1:]) or None
        visit = [part for part in parts if part not in path[-1:] and not known_crop(part)]
        records.append(Record(name, label, split=split_of_path(name), visit="/".join(visit)))
    return records


def has_classes(tree: Tree) -> bool:
    """Whether some folder of photos has a known class's name."""
    folders = set(map(posixpath.dirname, tree.images))
    parts = {part for folder in folders for part in folder.split("/") if part}
    return any(is_class_name(part) or is_healthy(f"{UNNAMED_CROP}/{part}") for part in parts)


def meaningful_parts(folder: str) -> tuple[str, ...]:
    """Without splits, folds, `images`, and the repeats that unpacking an archive leaves."""
    parts: list[str] = []
    for part in filter(None, folder.split("/")):
        is_container = split_named(part) or is_fold_name(part) or spelling(part) in _CONTAINERS
        if not is_container and parts[-1:] != [part]:
            parts.append(part)
    return tuple(parts)


@cache
def is_class_name(name: str) -> bool:
    return names_a_class(name) or is_catalogued(name)


def _home(tree: Tree, name: str) -> str:
    """A photo's folder. Augmentor's copy belongs in its original's, wherever it was written."""
    folder = posixpath.dirname(name)
    if not (source := augmentor_source(name)):
        return folder
    originals = tree.index.best_for(source, name)
    if originals and f"/{originals[0]}".lower().endswith(f"/{source}"):
        return posixpath.dirname(originals[0])
    return "/".join(part for part in folder.split("/") if part != "output")


def _class_paths(paths: Collection[tuple[str, ...]]) -> dict[tuple[str, ...], tuple[str, ...]]:
    """Each folder's path down to its class, which is not the last part in `rust/plot 3`."""
    level = deepest = max(map(len, paths), default=0)
    for depth in range(deepest, 0, -1):
        names = {path[depth - 1] for path in paths if len(path) >= depth}
        if len(names) > 1 and any(map(is_class_name, names)):
            level = depth
            break
    cut = {path: path[:level] for path in paths}
    above = {path[:depth] for path in cut.values() for depth in range(len(path))}
    return {path: () if kept in above else kept for path, kept in cut.items()}
