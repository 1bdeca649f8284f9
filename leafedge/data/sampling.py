"""A few photos that stand for many."""

from collections.abc import Sequence
from itertools import chain, zip_longest

from leafedge.formats.manifest import Photo


def spread(photos: Sequence[Photo], count: int) -> list[Photo]:
    """Takes from every region and class in turn. Ids are hashes, so their order is random."""
    classes: dict[tuple[str, str | None], list[Photo]] = {}
    for photo in sorted(photos, key=lambda photo: photo.id):
        label = photo.label or next((box.label for box in photo.boxes), None)
        classes.setdefault((photo.region, label), []).append(photo)
    return [photo for photo in chain(*zip_longest(*classes.values())) if photo][:count]
