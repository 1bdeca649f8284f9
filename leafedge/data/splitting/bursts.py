"""Finds bursts, which are shots of one leaf. Names and times only suggest them."""

import math
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from leafedge._support.progress import track
from leafedge.data.dataset import RANK, Sample
from leafedge.data.duplicates.keypoints import shared_keypoints
from leafedge.data.splitting import filenames
from leafedge.data.splitting.groups import LONGEST_BLOCK, Sets, capture_time, merged, sharing

_SHOT_GAP = 3  # a deleted photo or two does not end a run
_SECONDS_GAP = 30
_CANDIDATES = 12  # of the photos with the nearest colours, so that a large class stays cheap
_MIN_SHARED, _MIN_SHARED_IN_A_RUN = 7, 6  # keypoints

Run = list[tuple[float, int]]  # times or shot numbers, with positions


def find_bursts(samples: Sequence[Sample]) -> Sets:
    """Found in each official split by itself, so that a test folder has the same ones anywhere."""
    found = []
    keys = (
        (each.region, each.label, RANK[each.split], filenames.is_of_plantvillage(each.name))
        for each in samples
    )
    for part in track(sharing(keys), "looking for bursts", unit="class"):
        part.sort(key=lambda at: samples[at].scan.id)
        found += [[part[at] for at in each] for each in _of_class([samples[at] for at in part])]
    return sorted(found, key=lambda burst: samples[burst[0]].scan.id)


def burst_neighbours(samples: Sequence[Sample]) -> set[int]:
    """Validation and test photos whose previous or next shot is in a lower split."""
    found = set()
    for run in _runs(samples):
        for (_, one), (_, other) in pairwise(run):
            low, high = sorted((one, other), key=lambda at: RANK[samples[at].split])
            if RANK[samples[low].split] < RANK[samples[high].split]:
                found.add(high)
    return found


def _of_class(samples: Sequence[Sample]) -> Iterator[list[int]]:
    longest = min(LONGEST_BLOCK, max(math.ceil(len(samples) / 6), min(4, len(samples) // 3)))
    runs = _runs(samples)
    # PlantVillage shot each leaf about four times in a row, and laid it down anew each time.
    # No picture shows that, so its numbers are believed.
    if filenames.is_of_plantvillage(samples[0].name):
        for run in runs:
            yield from _blocks(run, longest)
        return
    moments = {at: moment for run in runs for moment, at in run}
    for chain in merged(len(samples), _same_leaves(samples, runs)):
        if len(chain) <= LONGEST_BLOCK or _is_one_view([samples[at] for at in chain]):
            yield chain
        else:  # a video of a walk, in which each frame overlaps the next
            yield from _blocks(sorted((moments.get(at, 0), at) for at in chain), longest)


def _same_leaves(samples: Sequence[Sample], runs: list[Run]) -> Iterator[tuple[int, int]]:
    colours = np.array([list(each.scan.colours) for each in samples], np.float32)
    lengths = np.square(colours).sum(1)
    earlier = {
        at: [each for _, each in run[max(0, place - _SHOT_GAP) : place]]
        for run in runs
        for place, (_, at) in enumerate(run)
    }
    for at, sample in enumerate(samples):
        distances = lengths - 2 * colours @ colours[at]
        nearest = np.argpartition(distances, min(_CANDIDATES, len(samples) - 1))[: _CANDIDATES + 1]
        needed = dict.fromkeys(nearest.tolist(), _MIN_SHARED)
        needed |= dict.fromkeys(earlier.get(at, ()), _MIN_SHARED_IN_A_RUN)
        shared = _shared(sample, [samples[other] for other in needed])
        yield from (
            (at, other) for other, n in zip(needed, shared, strict=True) if n >= needed[other]
        )


def _is_one_view(chain: Sequence[Sample]) -> bool:
    """Whether a typical pair of its photos still overlap."""
    some = chain[:_CANDIDATES]  # in the order of their hashes, and so at random
    return bool(np.median([_shared(each, some) for each in some]) >= _MIN_SHARED)


def _shared(sample: Sample, others: Sequence[Sample]) -> np.ndarray:
    return shared_keypoints(sample.scan.keypoints, [each.scan.keypoints for each in others])


def _blocks(run: Run, longest: int) -> Sets:
    """Cut at the longest pause near the middle: there the photographer most likely moved on."""
    if len(run) <= longest:
        return [[at for _, at in run]]
    margin = max(1, len(run) // 3)
    cut = max(
        range(margin, len(run) - margin + 1),
        key=lambda at: (run[at][0] - run[at - 1][0], -abs(2 * at - len(run))),
    )
    return _blocks(run[:cut], longest) + _blocks(run[cut:], longest)


def _runs(samples: Sequence[Sample]) -> list[Run]:
    """Unbroken runs of photos taken one after another: their times or numbers, and positions."""
    times = [capture_time(each) for each in samples]
    # A camera with no clock gives all its photos one time.
    crowded = {time for time, count in Counter(times).items() if count > LONGEST_BLOCK}
    series: dict[tuple[object, ...], Run] = defaultdict(list)
    for at, (sample, time) in enumerate(zip(samples, times, strict=True)):
        if time is not None and time not in crowded:
            series[sample.region, sample.label, None].append((time, at))
        elif shot := filenames.shot_number(sample.name):
            series[sample.region, sample.label, shot[0]].append((shot[1], at))
    found: list[Run] = []
    for (*_, name), shots in series.items():
        gap = _SECONDS_GAP if name is None else _SHOT_GAP
        for counter in [shots] if name is None else _counters(samples, str(name), shots):
            counter.sort(key=lambda shot: (shot[0], samples[shot[1]].scan.id))
            found.append(counter[:1])
            for before, after in pairwise(counter):
                if after[0] - before[0] > gap:
                    found.append([])
                found[-1].append(after)
    return [run for run in found if len(run) > 1]


def _counters(samples: Sequence[Sample], series: str, shots: Run) -> list[Run]:
    """One series, or one for each folder where the numbering starts again in each."""
    folders = [posixpath.dirname(samples[at].name) for _, at in shots]
    numbers = [number for number, _ in shots]
    repeats = len(set(zip(folders, numbers, strict=True))) > len(set(numbers))
    if repeats or series.endswith("("):  # "leaf (1)" is how Windows renames a folder's files
        return [[shots[at] for at in members] for members in sharing(folders)]
    return [shots]
