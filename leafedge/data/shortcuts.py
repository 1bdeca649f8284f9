"""Refuses classes that differ in their files, which a model would learn in place of the disease."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from leafedge._support.errors import InputError
from leafedge.data.duplicates.scan import Scan, scan_photos
from leafedge.formats.manifest import Photo
from leafedge.formats.taxonomy.labels import crop_of

_MIN_PHOTOS, _MAX_PHOTOS = 6, 200  # of a class. With fewer, chance would separate them.
_MIN_SEPARATION = 0.95  # the share of pairs of photos, one of each class, that are in order
_MIN_RATIO = 1.6


class _Cue(NamedTuple):
    difference: str
    value: Callable[[Scan], float]
    visible: Callable[
        [Scan], float
    ]  # to a model, which sees a shrunk photo. This has to differ too.


_CUES = (
    _Cue("are larger", lambda scan: min(scan.size), lambda scan: min(*scan.size, 1280)),
    _Cue(
        "are more heavily compressed",
        lambda scan: scan.compression,
        lambda scan: 10 + scan.compression * min(1, 640 / min(scan.size)),
    ),
    _Cue("have a plain border", lambda scan: scan.has_border, lambda scan: 1 + scan.has_border),
)


def refuse_shortcuts(photos: Sequence[Photo]) -> None:
    """Patches are left out, because the size of a box is part of what it shows."""
    paths = defaultdict(list)
    for photo in sorted(photos, key=lambda photo: photo.id):
        if photo.label and not photo.source:
            paths[photo.label].append(photo.path)
    scans = {label: scan_photos(each[:_MAX_PHOTOS])[0].values() for label, each in paths.items()}
    labels = sorted(label for label, each in scans.items() if len(each) >= _MIN_PHOTOS)
    for cue in _CUES:
        values = {label: np.array([*map(cue.value, scans[label])], float) for label in labels}
        usual = {label: np.median([*map(cue.visible, scans[label])]) for label in labels}
        for high, low in permutations(labels, 2):
            if crop_of(high) != crop_of(low) or usual[high] < _MIN_RATIO * usual[low]:
                continue
            if (1 + np.sign(values[high][:, None] - values[low]).mean()) / 2 >= _MIN_SEPARATION:
                raise InputError(
                    f"the photos of {high} {cue.difference}, unlike those of {low}, so the model "
                    "would learn that in place of the disease. This happens when a class comes "
                    "from the web. Take every class with the same camera, or add "
                    "--allow-shortcuts to go on regardless."
                )
