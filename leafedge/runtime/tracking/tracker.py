"""Follows boxes from frame to frame, allowing for the camera's motion. It knows of no model.

Every frame's shift is measured, which is cheap. The detector takes a *look* only once the picture
has moved on, or some time has passed. At a look, each track first finds its own pixels near where
the shift has put it, since near leaves move further than distant ones. It then takes the box that
overlaps it most. As in ByteTrack, a weak box can continue a track, but cannot start one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np

from leafedge.imaging.boxes import box_iou
from leafedge.imaging.decode import Picture
from leafedge.imaging.motion import Thumbnail

WEAK = 0.5  # of the score that starts a track. A box down to this may continue one.
# Distances are in fractions of the frame's sides.
_LOOK_AFTER, _LOOK_AFTER_S = 0.08, 0.199
_JUMP = 0.25  # between two looks. A leaf may then be seen only once, so once is enough.
_KEPT_BEYOND = 0.5  # the frame's edge, since a hand-held camera may swing back
_EDGE = 0.01
_MIN_PEAK = 0.2  # just above chance, because near and distant leaves shift differently
_JOLT_S = 0.3  # frames that match nothing are passed over for this long
_SAME_IOU, _SAME_PART = 0.3, 0.7  # the second is of the smaller box
_ALIKE, _UNLIKE = 0.5, 0.3  # correlation with the pixels of the last sighting
_MAX_MISSES = 2  # looks in a row, of a new track or of one whose pixels are gone too


@dataclass(eq=False)
class Track:
    xyxy: np.ndarray  # at the last look
    patch: np.ndarray
    score: float
    id: int = 0  # from 1, once it is certain enough to count
    sightings: int = 0  # with a score that could have started it
    looks: int = 0  # that could have found it
    misses: int = 0  # in a row
    is_seen: bool = True  # at the last look
    is_cut: bool = False  # by the frame's edge

    @property
    def is_steady(self) -> bool:
        """Given enough looks, a detector boxes almost anything twice. A pause adds no leaves."""
        return 2 * self.sightings >= self.looks

    @property
    def is_shown(self) -> bool:
        return self.is_seen or (self.is_steady and not self.misses)


class Tracker:
    """`find` gives a picture's boxes as rows of corners and a score, down to `WEAK * min_score`.

    Without `skip`, it looks at every frame. Without `wait`, a box counts from its first sighting.
    """

    def __init__(
        self,
        find: Callable[[Picture], np.ndarray],
        min_score: float,
        skip: bool = True,
        wait: bool = True,
    ) -> None:
        self._find, self._min_score, self._skip, self._wait = find, min_score, skip, wait
        self._ids = count(1)
        self._last: Thumbnail | None = None  # of the last look
        self._size = (0, 0)
        self._looked_at = self._matched_at = 0.0
        self.tracks: list[Track] = []
        self.shift: np.ndarray | None = None  # of the corners since the look. None in a jolt.
        self.travel = np.zeros(2)  # of the picture, up to the last look
        self.is_hurried = True  # this look may be the only one

    def update(self, picture: Picture, clock: float) -> bool:
        """Whether the detector took a look. A track that has ended is no longer in `tracks`."""
        thumbnail = Thumbnail(picture)
        last = self._last if picture.size == self._size else None
        shift = thumbnail.shift_since(last, _MIN_PEAK) if last else None
        if shift is None:
            self.shift = None
            if last and self._wait and 0 <= clock - self._matched_at < _JOLT_S:
                return False
            self.tracks, shift = [], np.array([1.0, 0.0])
        self._matched_at, self._size = clock, picture.size
        self.shift, distance = np.tile(shift * picture.size, 2), float(np.hypot(*shift))
        if self._skip and distance < _LOOK_AFTER and 0 <= clock - self._looked_at < _LOOK_AFTER_S:
            return False
        self.is_hurried = distance > _JUMP or not self._wait
        self._look(thumbnail, self._find(picture), self.shift)
        self._last, self._looked_at = thumbnail, clock
        self.shift, self.travel = np.zeros(4), self.travel + shift
        return True

    def reset(self) -> None:
        """Ends every track. The next frame is unrelated to the last."""
        self.tracks, self._last = [], None

    def _look(self, thumbnail: Thumbnail, found: np.ndarray, shift: np.ndarray) -> None:
        frame = np.array(self._size * 2)
        expected = np.array([each.xyxy for each in self.tracks]).reshape(-1, 4) + shift
        located, likeness = thumbnail.locate(np.array([t.patch for t in self.tracks]), expected)
        was_cut = np.array([each.is_cut for each in self.tracks], bool)
        is_whole = _share_in_view(expected, frame) > 0.8
        is_alike = likeness >= _ALIKE
        expected = np.where((is_alike & is_whole)[:, None], located, expected)
        boxes, scores = found[:, :4], found[:, 4].tolist()
        is_replaced = is_whole & ~was_cut & (likeness < _UNLIKE)  # a box there is another leaf
        pairs = _pairs(expected.clip(0, frame) * ~is_replaced[:, None], boxes)
        patches = thumbnail.patches(boxes)
        is_cut = ((boxes < _EDGE * frame) | (boxes > (1 - _EDGE) * frame)).any(1)
        is_near = _share_in_view(expected + _KEPT_BEYOND * frame, (1 + 2 * _KEPT_BEYOND) * frame)

        seen, kept = {}, []
        for at, track in enumerate(self.tracks):
            track.xyxy, track.is_seen = expected[at], at in pairs
            track.looks += bool(is_whole[at])
            if track.is_seen:
                seen[pairs[at]] = track
            elif track.id and (is_alike[at] or not is_whole[at]):
                track.misses = 0  # the detector has overlooked it, or cannot see it
            else:
                track.misses += 1
            if track.is_seen or (is_near[at] and track.misses <= _MAX_MISSES):
                kept.append(track)
        for row, score in enumerate(scores):
            if row not in seen and score >= self._min_score:
                was_missed = not (is_cut[row] or self.is_hurried)  # or it would be at the edge
                seen[row] = Track(boxes[row], patches[row], score, looks=1 + was_missed)
                kept.append(seen[row])
        for row, track in seen.items():
            track.xyxy, track.patch, track.score = boxes[row], patches[row], scores[row]
            track.misses, track.is_cut = 0, bool(is_cut[row])
            track.sightings += track.score >= self._min_score
            if not track.id and track.sightings >= (1 if self.is_hurried else 2):
                track.id = next(self._ids)
        self.tracks = kept


def _pairs(expected: np.ndarray, boxes: np.ndarray) -> dict[int, int]:
    """Each track's box, the best overlaps first. A leaf at the edge is only a part of itself."""
    iou = box_iou(expected, boxes)
    first, second = _areas(expected)[:, None], _areas(boxes)
    shared = iou * (first + second) / (1 + iou)
    tracks, rows = np.nonzero((iou > _SAME_IOU) | (shared > _SAME_PART * np.minimum(first, second)))
    pairs: dict[int, int] = {}
    for at in np.argsort(-iou[tracks, rows]):
        if tracks[at] not in pairs and rows[at] not in pairs.values():
            pairs[int(tracks[at])] = int(rows[at])
    return pairs


def _share_in_view(boxes: np.ndarray, frame: np.ndarray) -> np.ndarray:
    return _areas(boxes.clip(0, frame)) / _areas(boxes)


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
