"""Finds photos that are copies of one another: exact, resized, recompressed, flipped or turned.

Photos are compared by the cosine transform of their thumbnails, weighted by frequency so that
veins and lesions count and the outline of "a leaf on grey" does not. A flip only changes signs in
that transform and a quarter turn transposes it, so its magnitudes make an index that ignores
both. The index proposes pairs; the signed transform, at finer detail, confirms them.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from leafedge._support.progress import track
from leafedge.data.duplicates.scan import THUMBNAIL_SIDE, Scan

_INDEX_FREQUENCIES, _INDEX_THRESHOLD = 12, 0.93
_CONFIRM_FREQUENCIES, _CONFIRM_THRESHOLD = 20, 0.90
_MAX_SLOPE, _SLOPE_THRESHOLD = 4, 0.7
_MAX_CANDIDATES = 32  # for each photo, so that thousands of look-alikes stay cheap
_MIN_CONTRAST = 2.0  # grey levels; below it a thumbnail is noise
_ROWS = 256


def find_copies(scans: Sequence[Scan]) -> list[tuple[int, int]]:
    """Pairs of positions: enough to connect each set of copies, not every pair of a large one."""
    links = []
    distinct: dict[bytes, int] = {}
    for position, scan in enumerate(scans):
        first = distinct.setdefault(scan.pixels, position)
        if first != position:
            links.append((first, position))
    # Sorted by content, so that the order of the files decides nothing.
    positions = [at for _, at in sorted(distinct.items()) if not is_blank(scans[at])]
    thumbnails = thumbnails_of([scans[at] for at in positions])
    for row, candidates in _candidates(thumbnails):
        for match in candidates[_confirmed(thumbnails[row], thumbnails[candidates])]:
            links.append((positions[match], positions[row]))
    return links


def is_blank(scan: Scan) -> bool:
    return bool(np.frombuffer(scan.thumbnail, np.uint8).std() < _MIN_CONTRAST)


def thumbnails_of(scans: Sequence[Scan]) -> np.ndarray:
    pixels = np.frombuffer(b"".join(scan.thumbnail for scan in scans), np.uint8)
    return pixels.reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE)


def detail(thumbnails: np.ndarray, frequencies: int) -> np.ndarray:
    """Weighted cosine transforms, of shape (photos, frequencies, frequencies)."""
    steps = np.arange(frequencies, dtype=np.float32)
    centres = np.arange(THUMBNAIL_SIDE, dtype=np.float32) + 0.5
    basis = np.cos(np.pi / THUMBNAIL_SIDE * np.outer(steps, centres))
    return basis @ thumbnails.astype(np.float32) @ basis.T * np.hypot(steps[:, None], steps)


def eight_ways(thumbnail: np.ndarray) -> np.ndarray:
    """The thumbnail under every flip and quarter turn."""
    turns = [np.rot90(thumbnail, turn) for turn in range(4)]
    return np.stack([*turns, *(turn.T for turn in turns)])


def _candidates(thumbnails: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """For each photo, the nearest of the photos before it in the index."""
    index = np.empty((len(thumbnails), _INDEX_FREQUENCIES**2), np.float32)
    for start in track(range(0, len(index), _ROWS), "looking for copies", unit="block"):
        end = start + _ROWS
        index[start:end] = _orientation_free(thumbnails[start:end])
        for row, scores in enumerate(index[start:end] @ index[:end].T, start):
            near = np.flatnonzero(scores[:row] > _INDEX_THRESHOLD)
            if len(near) > _MAX_CANDIDATES:
                near = near[np.argpartition(-scores[near], _MAX_CANDIDATES)[:_MAX_CANDIDATES]]
            if len(near):
                yield row, near


def _orientation_free(thumbnails: np.ndarray) -> np.ndarray:
    sizes = np.abs(detail(thumbnails, _INDEX_FREQUENCIES))
    turned = sizes.transpose(0, 2, 1)
    lower = np.tri(_INDEX_FREQUENCIES, dtype=bool)
    return _unit(np.where(lower, np.minimum(sizes, turned), np.maximum(sizes, turned)))


def _confirmed(thumbnail: np.ndarray, others: np.ndarray) -> np.ndarray:
    ours = detail(eight_ways(thumbnail), _CONFIRM_FREQUENCIES)
    theirs = detail(others, _CONFIRM_FREQUENCIES)
    alike = _unit(theirs) @ _unit(ours).T > _CONFIRM_THRESHOLD
    if alike.any():
        # One strong edge, such as a photo agency's banner, can carry the first test alone.
        alike &= _slopes(others) @ _slopes(eight_ways(thumbnail)).T > _SLOPE_THRESHOLD
    return alike.any(axis=1)


def _slopes(thumbnails: np.ndarray) -> np.ndarray:
    """Steps between neighbouring pixels, capped so that every part of the photo has a say."""
    grey = thumbnails.astype(np.float32)
    steps = np.hstack([np.diff(grey, axis=axis).reshape(len(grey), -1) for axis in (1, 2)])
    return _unit(steps.clip(-_MAX_SLOPE, _MAX_SLOPE))


def _unit(transforms: np.ndarray) -> np.ndarray:
    rows = transforms.reshape(len(transforms), -1)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
