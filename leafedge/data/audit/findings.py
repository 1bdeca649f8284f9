"""Finds what would distort a score on these datasets: copies, leaks and conflicting labels."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement

import numpy as np

from leafedge.data.dataset import RANK, Dataset, Sample
from leafedge.data.options import DataOptions
from leafedge.data.sources import read_datasets
from leafedge.data.splitting import groups
from leafedge.data.splitting.bursts import burst_neighbours
from leafedge.data.summary import Summary, summarise

log = logging.getLogger(__name__)

_ALL_PAIRS_UP_TO = 8  # a larger set of copies is listed as pairs with one of its photos
_MISMATCH = 4  # times, between two datasets' median box area or boxes per photo


@dataclass(frozen=True)
class Side:
    region: str
    path: str  # inside the dataset
    file: str
    split: str | None
    labels: list[str]


@dataclass(frozen=True)
class Pair:
    first: Side
    second: Side
    kind: str  # "exact" pixels, "near", or "augmented" going by the names
    leak: bool  # they are in different splits
    conflict: bool  # their labels differ


@dataclass(frozen=True)
class Overlap:
    """The photos that two datasets share, or within one dataset, the copies after the first."""

    first: str
    second: str
    exact: int
    with_near: int


@dataclass(frozen=True)
class BoxStatistics:
    per_photo: float
    area_percent: list[float]  # of the photo: the 10th, 50th and 90th percentile


@dataclass(frozen=True)
class DatasetAudit(Summary):
    leaked: dict[str, int]  # test and validation photos with a copy in a lower split, or in none
    burst_neighbours: int
    imbalance: float  # the largest class over the smallest
    box_statistics: BoxStatistics | None


@dataclass(frozen=True)
class Audit:
    datasets: list[DatasetAudit]
    overlap: list[Overlap]
    pairs: list[Pair]
    findings: list[str]


def audit_datasets(specs: Sequence[str], options: DataOptions) -> Audit:
    """Audits the datasets as they are, before leafedge splits them or leaves anything out."""
    datasets = read_datasets(specs, options)
    samples = [sample for dataset in datasets for sample in dataset.samples]
    log.info(f"looking for copies among {len(samples)} photos")
    alike = groups.merged(len(samples), groups.look_alikes(samples))
    looks = {at: number for number, members in enumerate(alike) for at in members}
    copies = groups.merged(len(samples), [*alike, *groups.augmented(samples)])
    pairs = [
        _pair(samples[one], samples[other], looks[one] == looks[other])
        for members in copies
        for one, other in _pairs_of(sorted(members, key=lambda at: -RANK[samples[at].split]))
    ]
    leaked: Counter[tuple[str, str | None]] = Counter()
    for members in ([samples[at] for at in each] for each in copies):
        lowest = min(RANK[each.split] for each in members)
        leaked.update((each.region, each.split) for each in members if RANK[each.split] > lowest)
    audited = [_audit(dataset, options, leaked) for dataset in datasets]
    overlap = _overlap(datasets, samples, copies)
    return Audit(audited, overlap, pairs, list(_findings(audited, overlap, pairs)))


def overlap_of(datasets: list[Dataset]) -> list[Overlap]:
    samples = [sample for dataset in datasets for sample in dataset.samples]
    return _overlap(datasets, samples, groups.copies(samples))


def _pairs_of(members: list[int]) -> Iterator[tuple[int, int]]:
    if len(members) <= _ALL_PAIRS_UP_TO:
        return combinations(members, 2)
    return ((members[0], other) for other in members[1:])


def _pair(one: Sample, other: Sample, look_alike: bool) -> Pair:
    first, second = _side(one), _side(other)
    kind = "exact" if one.scan.pixels == other.scan.pixels else "near"
    comparable = (one.label is None) == (other.label is None)
    return Pair(
        first,
        second,
        kind if look_alike else "augmented",
        leak=RANK[one.split] != RANK[other.split],
        conflict=comparable and first.labels != second.labels,
    )


def _side(sample: Sample) -> Side:
    labels = [sample.label] if sample.label else sorted({box.label for box in sample.boxes or ()})
    return Side(sample.region, sample.name, str(sample.path), sample.split, labels)


def _overlap(datasets: list[Dataset], samples: list[Sample], copies: groups.Sets) -> list[Overlap]:
    def shared(sets: groups.Sets) -> Counter[tuple[str, str]]:
        counts: Counter[tuple[str, str]] = Counter()
        for members in sets:
            regions = Counter(samples[at].region for at in sorted(members))
            counts.update(combinations(regions, 2))
            counts.update({(region, region): count - 1 for region, count in regions.items()})
        return counts

    exact, near = shared(groups.sharing(each.scan.pixels for each in samples)), shared(copies)
    names = combinations_with_replacement([dataset.name for dataset in datasets], 2)
    return [Overlap(*both, exact[both], near[both]) for both in names if near[both]]


def _audit(
    dataset: Dataset, options: DataOptions, leaked: Counter[tuple[str, str | None]]
) -> DatasetAudit:
    summary = summarise(dataset, options)
    sizes = summary.classes.values() or [1]
    return DatasetAudit(
        **vars(summary),
        leaked={split: leaked[dataset.name, split] for split in ("val", "test")},
        burst_neighbours=len(burst_neighbours(dataset.samples)),
        imbalance=round(max(sizes) / min(sizes), 1),
        box_statistics=_box_statistics(dataset.samples),
    )


def _box_statistics(samples: list[Sample]) -> BoxStatistics | None:
    annotated = [each for each in samples if each.boxes is not None]
    areas = [
        (right - left) * (bottom - top) / (each.scan.size[0] * each.scan.size[1])
        for each in annotated
        for left, top, right, bottom in (box.xyxy for box in each.boxes or ())
    ]
    if not areas:
        return None
    percentiles = [float(f"{100 * each:.3g}") for each in np.percentile(areas, (10, 50, 90))]
    return BoxStatistics(float(f"{len(areas) / len(annotated):.3g}"), percentiles)


def _findings(
    datasets: list[DatasetAudit], overlap: list[Overlap], pairs: list[Pair]
) -> Iterator[str]:
    for each in datasets:
        for split, word in (("test", "test"), ("val", "validation")):
            if each.leaked[split]:
                yield (
                    f"{each.name}: {each.leaked[split]} of {each.splits[split]} {word} photos have "
                    "a copy among the photos that a model would learn from. Training leaves those "
                    "copies out."
                )
        if each.burst_neighbours:
            yield (
                f"{each.name}: {each.burst_neighbours} test or validation photos were taken right "
                "before or after a photo in another split. They may show the same leaf, so scores "
                "may be too high."
            )
        if each.skipped or each.box_faults:
            yield (
                f"{each.name}: skipped files: {len(each.skipped)}; box faults: "
                f"{len(each.box_faults)}. The audit page lists them."
            )
        if each.imbalance >= 10:
            smallest = min(each.classes, key=each.classes.__getitem__)
            yield (
                f"{each.name}: the classes are imbalanced. The largest is {each.imbalance:g} times "
                f"the size of {smallest}."
            )
    for both in overlap:
        if both.first != both.second:
            yield (
                f"{both.first} and {both.second} share {both.with_near} photos, so neither is an "
                "independent test set for the other."
            )
    if conflicts := sum(pair.conflict for pair in pairs):
        yield (
            f"Pairs of copies with conflicting labels: {conflicts}. Correct or remove one photo of "
            "each pair."
        )
    yield from _box_mismatches(datasets)


def _box_mismatches(datasets: list[DatasetAudit]) -> Iterator[str]:
    boxed = [(each.name, each.box_statistics) for each in datasets if each.box_statistics]
    for (first, one), (second, other) in combinations(boxed, 2):
        for what, values in (
            ("median box area", (one.area_percent[1], other.area_percent[1])),
            ("boxes per photo", (one.per_photo, other.per_photo)),
        ):
            if max(values) >= _MISMATCH * min(values):
                yield (
                    f"{first} and {second} differ {max(values) / min(values):.0f}-fold in {what}. "
                    "They may mark different things, such as leaves and lesions, and a detector "
                    "from one will then score badly on the other."
                )
