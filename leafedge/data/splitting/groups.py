"""Which photos belong together. Each function gives sets of positions in a list of samples."""

import posixpath
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise

from leafedge.data.dataset import Sample
from leafedge.data.duplicates.similarity import find_copies
from leafedge.data.splitting import filenames

LONGEST_BLOCK = 20  # of a run of shots that is too long to be one leaf
_DAY = 86400

Sets = list[list[int]]


def merged(count: int, sets: Iterable[Sequence[int]], blocks: Iterable[Sequence[int]] = ()) -> Sets:
    """Join sets that share a member. Every position below `count` is in one of the results.

    `blocks` of bursts join only up to a bound, or copies would chain whole classes together.
    """
    parents, sizes = list(range(count)), [1] * count

    def root(member: int) -> int:
        while parents[member] != member:
            parents[member] = parents[parents[member]]
            member = parents[member]
        return member

    for collection, least in ((sets, count), (blocks, 2 * LONGEST_BLOCK)):
        for members in collection:
            bound = max(least, 2 * len(members))
            for pair in pairwise(members):
                first, second = map(root, pair)
                if first != second and sizes[first] + sizes[second] <= bound:
                    parents[second] = first
                    sizes[first] += sizes[second]
    return sharing(map(root, range(count)))


def sharing(keys: Iterable[Hashable | None]) -> Sets:
    """Positions with the same key. None is no key."""
    sets = defaultdict(list)
    for position, key in enumerate(keys):
        if key is not None:
            sets[key].append(position)
    return list(sets.values())


def copies(samples: Sequence[Sample]) -> Sets:
    """Photos that look the same, or are named as augmented from one photo."""
    sets = merged(len(samples), [*look_alikes(samples), *augmented(samples)])
    return [members for members in sets if len(members) > 1]


def look_alikes(samples: Sequence[Sample]) -> list[tuple[int, int]]:
    return find_copies([sample.scan for sample in samples])


def augmented(samples: Sequence[Sample]) -> Sets:
    sets = []
    stems = [filenames.original_stem(each.name) for each in samples]
    keys = ((each.region, _classes(each), stem) for each, stem in zip(samples, stems, strict=True))
    for members in sharing(keys):
        originals = [at for at in members if stems[at] == filenames.stem_of(samples[at].name)]
        if len(originals) <= 1:
            sets.append(members)
        elif len(originals) < len(members):  # train/1.jpg and test/1.jpg only share a name
            folders = sharing(_without_output(samples[at].name) for at in members)
            sets += [[members[at] for at in folder] for folder in folders]
    return [members for members in sets if len(members) > 1]


def _without_output(name: str) -> str:
    """A photo's folder, without the part that Augmentor adds for its copies."""
    return f"/{posixpath.dirname(name)}/".replace("/output/", "/")


def given(samples: Sequence[Sample]) -> Sets:
    """From a group column, a leaf map or a manifest."""
    return sharing(
        (each.region, each.given_group) if each.given_group else None for each in samples
    )


def visits(samples: Sequence[Sample], by: str) -> Sets:
    return sharing(each.visit if by == "folder" else _day(each) for each in samples)


def capture_time(sample: Sample) -> float | None:
    return sample.scan.taken or filenames.time_in_name(sample.name)


def _day(sample: Sample) -> float | None:
    time = capture_time(sample) or filenames.date_in_path(sample.name)
    return time // _DAY if time else None


def _classes(sample: Sample) -> Hashable:
    return sample.label or frozenset(box.label for box in sample.boxes or ())
