"""How much ground each finding stands for, so that lingering at a plant does not count twice.

Counting the squares of a grid is not enough. While a scout stands still, GPS noise scatters the
findings over dozens of squares, and a plant that is passed gets one. But the length of a straight
stretch of some twenty metres is known well. So each stretch's length is shared among its findings,
by how long each lasted and by how fast the scout moves while seeing that answer. Those speeds are
fitted to all stretches together, and an answer at which the scout stops gets a low one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

# These three are set by the error of a phone's GPS, which is about 3 m.
_STRETCH_M = 20.0
_CORNER_M = 5.0  # a track that strays further from a straight line has turned
_SMOOTHING_M = 4.5  # along the track, on each side
_JUMP_M, _MAX_GAP_S = 40.0, 120.0  # between two findings. Nothing is known of a longer way.
_PASSES, _FIT_ROUNDS = 4, 40
_LONGEST_PART = 1000  # findings. The search for corners is quadratic.
_SCENES_AGREE = 1.5  # the largest ratio between two answers' metres per scene
_SLACK = 4  # times the positions' scatter
_COMMON = 0.05  # of the ground. A rarer answer's speed is not known well.


@dataclass(frozen=True)
class Coverage:
    """Each array has a row per finding."""

    xy: np.ndarray  # in metres, and smoothed unless they are photos
    patches: np.ndarray  # the ground that it stands for
    along_m: np.ndarray  # from the walk's start. Each photo is far from all others.
    legs: np.ndarray  # numbers the unbroken parts of the walk
    noise_m: np.ndarray  # how far the positions scatter


def cover(
    xy: np.ndarray, seconds: np.ndarray | None, answers: np.ndarray, scenes: np.ndarray, cell: float
) -> Coverage:
    """For one walk, in the order of time. Findings with one answer or scene share its number.

    Photos have no `seconds`, since each is one look, however long the next one took.
    """
    steps = np.ones(len(xy) - 1) if seconds is None else np.diff(seconds)
    is_break = (_lengths(np.diff(xy, axis=0)) > _JUMP_M) | (steps > _MAX_GAP_S)
    legs = _numbered(is_break)
    usual_s = 1.0 if is_break.all() else max(1.0, float(np.median(steps[~is_break])))
    steps = np.r_[np.where(is_break, 1, steps / usual_s), 1].clip(1e-3)
    seen = np.where(steps > 2.5, 1, steps)  # the rest was blurred, or had no fix
    answers = np.unique(answers, return_inverse=True)[1]
    series = _numbered((np.diff(answers) != 0) | is_break)
    scenes = _numbered((np.diff(scenes) != 0) | is_break)

    metres, smooth = _fitted(xy, legs, answers, seen, steps - seen, cell)
    shifts = _lengths(smooth - xy)
    noise_m = _scatter(xy, scenes) if seconds is None else float(np.median(shifts))
    if (by_scene := _by_scene(metres, scenes, answers, noise_m)) is not None:
        metres = by_scene * metres.sum() / by_scene.sum()
    # The ground that passes in a usual step. One finding cannot speak for more than a patch.
    speeds = np.bincount(answers, metres) / np.bincount(answers, seen)
    stride = float(speeds[_are_common(answers, metres)].max())
    if seconds is None:
        patches = _photo_patches(metres, series, stride, cell) if by_scene is None else by_scene
        along_m = np.arange(len(xy)) * (_JUMP_M + 2 * cell)
        noise_m = 0.0 if by_scene is None else noise_m  # its scenes may not be places
    else:
        patches, along_m = np.minimum(2, metres / max(cell, stride)), np.cumsum(metres)
        # No point moves much further than most, so a clean track keeps its corners.
        xy = xy + (smooth - xy) * np.minimum(1, 3 * noise_m / (shifts + 1e-9))[:, None]
    return Coverage(xy, patches, along_m, legs, np.full(len(xy), noise_m))


def without_revisits(
    xy: np.ndarray, patches: np.ndarray, along_m: np.ndarray, noise_m: float, cell: float
) -> np.ndarray:
    """The patches, scaled down wherever several visits add up to more than the ground holds.

    The squares of the grid are patches, or blocks of them if the positions cannot tell them apart.
    """
    across = max(1, int(3 * noise_m / cell))
    column, row = np.floor(xy / (across * cell) + 0.5).T
    order = np.lexsort((along_m, row, column))
    is_new_square = np.r_[True, (np.diff(column[order]) != 0) | (np.diff(row[order]) != 0)]
    is_new_visit = is_new_square | np.r_[True, np.diff(along_m[order]) > _CORNER_M + 2 * cell]
    visits = np.add.reduceat(patches[order], np.flatnonzero(is_new_visit))
    first_visits = np.flatnonzero(is_new_square[is_new_visit])
    room = np.maximum(across**2, np.maximum.reduceat(visits, first_visits))
    scales = room / np.maximum(room, np.add.reduceat(visits, first_visits))
    scaled = np.empty(len(patches))
    scaled[order] = patches[order] * scales[np.cumsum(is_new_square) - 1]
    return scaled


def _fitted(
    xy: np.ndarray,
    legs: np.ndarray,
    kinds: np.ndarray,
    seen: np.ndarray,
    unseen: np.ndarray,
    cell: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each finding's metres, and the smoothed track. Each makes the other better, in turn."""
    all_kinds, steps = np.r_[kinds, np.full(len(xy), kinds.max() + 1)], np.r_[seen, unseen]
    metres, missed = seen, unseen
    for _ in range(_PASSES):
        # Smoothing shortens a winding track. At a walking pace or more, that cannot feed on itself.
        speeds = np.bincount(kinds, metres) / np.bincount(kinds, seen)
        paced = seen * speeds[kinds] / min(1, speeds[_are_common(kinds, metres)].max())
        smooth = _smoothed(xy, paced, np.cumsum(paced + missed) - missed + legs * _JUMP_M)
        stretches, lengths = _stretches(smooth, legs, cell)
        shared = _shared_out(lengths, np.tile(stretches, 2), all_kinds, steps)
        metres, missed = np.split(shared, 2)
    return metres + 1e-9, smooth


def _smoothed(xy: np.ndarray, metres: np.ndarray, ends_m: np.ndarray) -> np.ndarray:
    """A moving mean over the ground and not over time, so that a pause shrinks to a point."""
    middles, weights = ends_m - metres / 2, metres + 1e-4
    first, last = np.searchsorted(middles, [middles - _SMOOTHING_M, middles + _SMOOTHING_M])
    weighted = np.c_[(xy - xy[0]) * weights[:, None], weights]
    sums = np.cumsum(np.vstack([np.zeros(3), weighted]), axis=0)
    totals = sums[last] - sums[first]
    return xy[0] + totals[:, :2] / totals[:, 2:]


def _stretches(xy: np.ndarray, legs: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """Each finding's stretch, and each stretch's length."""
    numbers = np.zeros(len(xy), int)
    lengths: list[float] = []
    for start, end in pairwise([0, *(np.flatnonzero(np.diff(legs)) + 1), len(xy)]):
        if end - start == 1:
            numbers[start] = len(lengths)
            lengths.append(0.0)
        for first, progress in _straight_parts(xy, start, end - 1):
            count = max(1, round(progress[-1] / _STRETCH_M))
            marks = np.arange(1, count) * progress[-1] / count
            cuts = np.searchsorted(np.maximum.accumulate(progress), marks)
            for a, b in pairwise(sorted({0, *cuts, len(progress) - 1})):
                numbers[first + a : first + b + 1] = len(lengths)
                lengths.append(max(0.1, progress[b] - progress[a]))
        lengths[-1] += cell  # a leg begins and ends in the middle of a patch
    return numbers, np.array(lengths)


def _straight_parts(xy: np.ndarray, start: int, last: int) -> Iterator[tuple[int, np.ndarray]]:
    """Douglas-Peucker. Gives each part's first row, and the progress of its rows along it."""
    parts = list(pairwise([*range(start, last, _LONGEST_PART), last]))[::-1]
    while parts:
        a, b = parts.pop()
        offsets = xy[a : b + 1] - xy[a]
        length = np.hypot(*offsets[-1])
        direction = offsets[-1] / (length + 1e-9)
        progress = offsets @ direction
        strays = _lengths(offsets - progress.clip(0, length)[:, None] * direction)
        # The way back along the next row may lie close to the line too.
        strays = np.maximum(strays, (np.maximum.accumulate(progress) - progress) / 2)[:-1]
        if strays[corner := int(strays.argmax())] > _CORNER_M:
            parts += [(a + corner, b), (a, a + corner)]
        else:
            yield a, progress


def _shared_out(
    lengths: np.ndarray, stretches: np.ndarray, kinds: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Each item's metres. Each kind's speed is fitted by expectation maximisation."""
    pairs, pair_of = np.unique(kinds * len(lengths) + stretches, return_inverse=True)
    kind, stretch = np.divmod(pairs, len(lengths))
    spent = np.bincount(pair_of, steps)
    # One long rest must not make its answer seem slow everywhere.
    parts = np.split(spent, np.flatnonzero(np.diff(kind)) + 1)
    counted = np.concatenate([p.clip(max=3 * np.quantile(p, 0.75) + 1) for p in parts])
    speeds = np.ones(kind.max() + 1)
    for _ in range(_FIT_ROUNDS):
        expected = speeds[kind] * counted
        metres = expected * (lengths / np.bincount(stretch, expected))[stretch]
        speeds = (np.bincount(kind, metres) + 1e-9) / (np.bincount(kind, counted) + 1e-6)
    return metres[pair_of] * steps / (spent[pair_of] + 1e-12)


def _by_scene(
    metres: np.ndarray, scenes: np.ndarray, answers: np.ndarray, noise_m: float
) -> np.ndarray | None:
    """Each finding's share of its scene, or None unless the track confirms that scenes are alike.

    Counting scenes has no GPS noise. But a scout who turns about at sick plants makes more of them.
    """
    shares = metres / np.bincount(scenes, metres)[scenes]
    fitted, counted = np.bincount(answers, metres), np.bincount(answers, shares)
    if len(fitted) == 1:  # there is nothing to compare
        return None
    main = fitted.argmax()
    expected = counted * fitted[main] / counted[main]
    is_near = np.maximum(fitted, expected) <= _SCENES_AGREE * np.minimum(fitted, expected)
    # The fit says little about an answer that was seen on only a few metres.
    slack_m = min(_SLACK * noise_m, _STRETCH_M)
    return shares if (is_near | (abs(fitted - expected) <= slack_m)).all() else None


def _photo_patches(
    metres: np.ndarray, series: np.ndarray, stride: float, cell: float
) -> np.ndarray:
    """A photo is worth a patch, unless it is one of a series with one answer in about one place."""
    photos, ground = np.bincount(series), np.bincount(series, metres)
    lingers = ground / photos < min(stride / 2, cell)
    return np.where(lingers, np.maximum(1, ground / stride) / photos, 1)[series]


def _scatter(xy: np.ndarray, scenes: np.ndarray) -> float:
    """Of photos of one scene, whose positions should be the same."""
    apart = _lengths(np.diff(xy, axis=0))[np.diff(scenes) == 0]
    return float(np.median(apart)) / np.sqrt(2) if len(apart) else 0.0


def _are_common(answers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    totals = np.bincount(answers, weights)
    return totals >= min(_COMMON * totals.sum(), totals.max())


def _numbered(is_boundary: np.ndarray) -> np.ndarray:
    """Numbers the groups of rows, given whether a new one begins between each two rows."""
    return np.cumsum(np.r_[False, is_boundary])


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.hypot(vectors[:, 0], vectors[:, 1])
