"""Maps a model's class names, in the order of its outputs, to labels."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.data.files.class_names import read_class_list
from leafedge.data.labelling import Renames, map_labels, warn_of_doubtful_labels
from leafedge.data.load import split_datasets, with_patches_cut
from leafedge.data.options import DataOptions
from leafedge.data.sources import read_datasets
from leafedge.formats.manifest import Manifest

log = logging.getLogger(__name__)

_UNNAMED = re.compile(r"(label|class)?[ _]?\d+", re.IGNORECASE)  # what libraries fill in
_MAX_SHOWN = 50


@dataclass(frozen=True)
class Classes:
    """A model's classes, with the photos that were given for them."""

    names: tuple[str, ...]
    labels: tuple[str, ...]
    manifest: Manifest
    unsplit: set[str]  # the regions that came without splits


def class_names(
    model: str, own: Sequence[str], counts: Sequence[int], file: Path | None, encoding: str | None
) -> tuple[str, ...]:
    """From the user's file, or else the model's `own`. `counts` are the numbers that would fit."""
    is_named = bool(own) and not all(map(_UNNAMED.fullmatch, own))
    if not file and not is_named:
        raise InputError(
            f"{model} does not name its {counts[0]} classes. Give `leafedge import` a --classes "
            "file with one name per line, in the order of the model's outputs."
        )
    names = read_class_list(file, encoding) if file else _numbered_apart(own)
    if len(names) not in counts:
        raise InputError(
            f"{file or model} names {len(names)} classes ({_listed(names, 5)}), and the model has "
            f"{counts[0]}. Give a --classes file with a name for each output, and no other line."
        )
    if file and is_named and list(names) != list(own) and sorted(names) == sorted(own):
        log.warning(f"using the class order in {file}, but the model's own order is {_listed(own)}")
    return names


def with_photos(
    model: str, names: tuple[str, ...], data: Sequence[str], options: DataOptions
) -> Classes:
    """A name that DATA also has gets the same label as there."""
    datasets = read_datasets(data, options) if data else []
    known = {raw: label for dataset in datasets for raw, label in dataset.mapping.items()}
    labels = _labels(model, names, known, options)
    unsplit = {each.name for each in datasets if not any(s.split for s in each.samples)}
    manifest = split_datasets(datasets, options) if datasets else Manifest((), options.task)
    found = {box.label for photo in manifest.photos for box in photo.boxes}
    found |= {photo.label for photo in manifest.photos if photo.label}
    if found and not found & set(labels):
        raise InputError(
            f"{model} knows {_listed(labels)}, and the data has only {_listed(sorted(found))}. "
            "Give its own dataset, or match the names with --labels or --crop."
        )
    return Classes(names, labels, with_patches_cut(manifest), unsplit)


def _labels(
    model: str, names: Sequence[str], known: dict[str, str], options: DataOptions
) -> tuple[str, ...]:
    renames, path = Renames(options), Path(model)
    mapped = map_labels(names, [path.stem], options.crop, renames)
    if not known:
        renames.check_all_used(names)
    labels = tuple(known.get(name, mapped.mapping[name]) for name in names)
    warn_of_doubtful_labels(path.name, (mapped.own & set(labels)) - set(known.values()))
    if doubled := [label for label, n in Counter(labels).items() if n > 1 or "/" not in label]:
        clashing = [name for name, label in zip(names, labels, strict=True) if label == doubled[0]]
        raise InputError(
            f"{model}: {' and '.join(clashing)} would become {doubled[0]}, but each of a "
            "model's classes needs a label of its own. Give them one with --labels or --classes."
        )
    pairs = [f"{name} = {label}" for name, label in zip(names, labels, strict=True)]
    log.info(f"classes of {path.name}: {_listed(pairs)}")
    return labels


def _numbered_apart(names: Sequence[str]) -> tuple[str, ...]:
    """ImageNet, for one, has two classes called crane."""
    counts = Counter(names)
    return tuple(f"{name} {at}" if counts[name] > 1 else name for at, name in enumerate(names))


def _listed(names: Sequence[str], limit: int = _MAX_SHOWN) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if names[limit:] else "")
