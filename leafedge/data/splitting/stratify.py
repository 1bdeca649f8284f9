"""Deals whole groups out to splits or folds, keeping every class in proportion."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest

from leafedge._support.errors import InputError
from leafedge.data.dataset import photo_labels
from leafedge.formats.manifest import Photo

_ALL_PHOTOS = ""  # one more stratum, which keeps the parts' sizes right


def assign_folds(photos: Sequence[Photo], folds: int, seed: int) -> list[int]:
    """Each photo's fold. Groups stay whole; regions and labels are spread evenly."""
    if folds < 2:
        raise InputError(f"cross-validation needs at least 2 folds, not {folds}")
    return stratify(photos, [1 / folds] * folds, seed)


def stratify(
    photos: Sequence[Photo],
    shares: Sequence[float],
    seed: int,
    placed: Sequence[tuple[Photo, int]] = (),
) -> list[int]:
    """For each photo, the position of its part in `shares`. `placed` photos count as dealt.

    This is iterative stratification over groups: those with the rarest class go first, each to
    the part that most lacks that class. A class with few groups fills the earlier parts first.
    """
    keys = [photo.group_id for photo in photos]
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for key, photo in zip(keys, photos, strict=True):
        groups[key].update(_strata(photo))
    held: list[Counter[str]] = [Counter() for _ in shares]
    for photo, part in placed:
        held[part].update(_strata(photo))
    totals: Counter[str] = Counter()
    for counts in (*groups.values(), *held):
        totals.update(counts)
    groups_left = Counter(stratum for counts in groups.values() for stratum in counts)

    def rarest(counts: Mapping[str, int]) -> str:
        return min(counts.keys() - {_ALL_PHOTOS}, key=lambda stratum: (totals[stratum], stratum))

    def turn(key: str) -> tuple[int, int, bytes]:
        stratum = rarest(groups[key])
        size = groups[key][stratum]
        # A group too large for the smallest part goes early, while the largest has room for it.
        oversize = size if size > min(shares) * totals[stratum] else 0
        return totals[stratum], -oversize, hashlib.sha256(f"{seed}:{key}".encode()).digest()

    def lack(part: int, counts: Mapping[str, int]) -> tuple[float, ...]:
        missing = {each: shares[part] - held[part][each] / totals[each] for each in counts}
        overall = missing.pop(_ALL_PHOTOS)
        by_class = sum(share * counts[each] / totals[each] for each, share in missing.items())
        return tuple(round(each, 12) for each in (missing[rarest(counts)], by_class, overall))

    parts = {}
    for key in sorted(groups, key=turn):
        counts, stratum = groups[key], rarest(groups[key])
        choices = list(range(len(shares)))
        empty = [part for part in choices if not held[part][stratum]]
        if len(set(shares)) > 1 and groups_left[stratum] <= len(empty):
            choices = empty[: groups_left[stratum]]
        parts[key] = max(choices, key=lambda part: lack(part, counts))
        held[parts[key]].update(counts)
        groups_left.subtract(counts.keys())
    return [parts[key] for key in keys]


def _strata(photo: Photo) -> list[str]:
    labels = photo_labels(photo) or ["background"]
    return [_ALL_PHOTOS, *(f"{photo.region}:{label}" for label in labels)]


def spread(photos: Sequence[Photo], count: int) -> list[Photo]:
    """Takes from every region and class in turn. Ids are hashes, so their order is random."""
    classes: dict[tuple[str, str | None], list[Photo]] = {}
    for photo in sorted(photos, key=lambda photo: photo.id):
        label = next(iter(photo_labels(photo)), None)
        classes.setdefault((photo.region, label), []).append(photo)
    return [photo for photo in chain(*zip_longest(*classes.values())) if photo][:count]
