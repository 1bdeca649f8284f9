"""The tracker, on pans over a drawn canopy whose boxes are known."""

from collections import defaultdict
from functools import cache

import numpy as np
import pytest
from panning import frame_at, path

from leafedge.data.drawn import draw_canopy
from leafedge.imaging.decode import decode
from leafedge.imaging.motion import Thumbnail
from leafedge.runtime.tracking.tracker import Tracker

SIZE, LENGTH, FPS = (320, 180), 640, 30


@cache
def canopy(seed=0):
    image, boxes = draw_canopy(["bean/healthy", "bean/rust"], seed, (LENGTH + 320, 180), rows=3)
    return np.asarray(image), np.array([box.xyxy for box in boxes], float)


class Camera:
    """Its detector jitters, and overlooks a share of the leaves at each look."""

    def __init__(self, overlooked=0.0):
        self.tracker, self.ids, self.looks = Tracker(self.find, 0.5), defaultdict(set), 0
        self._rng, self._overlooked, self._clock = np.random.default_rng(0), overlooked, 0

    def find(self, picture):
        boxes = (self._boxes + self._rng.normal(0, 1.5, self._boxes.shape)).clip(0, SIZE * 2)
        is_found = (boxes[:, 2] - boxes[:, 0] > 15) & (
            self._rng.random(len(boxes)) >= self._overlooked
        )
        self.found = {tuple(boxes[at]): (self._seed, at) for at in np.flatnonzero(is_found)}
        self.looks += 1
        return np.c_[boxes, np.ones(len(boxes))][is_found]

    def film(self, corners, seed=0, fps=FPS, is_dark=False):
        pixels, boxes = canopy(seed)
        for corner in corners:
            self._boxes, self._seed = boxes - np.tile(corner, 2), seed
            self._clock += 1 / fps
            frame = frame_at(pixels, corner, SIZE) * np.uint8(not is_dark)
            if self.tracker.update(decode(frame), self._clock):
                for track in self.tracker.tracks:
                    if track.id and track.is_seen:
                        self.ids[self.found[tuple(track.xyxy)]].add(track.id)
        return self

    def assert_one_id_each(self, leaves):
        assert len(self.ids) >= 0.9 * leaves  # one at the very end may be seen only once
        assert {len(each) for each in self.ids.values()} == {1}
        assert len(set().union(*self.ids.values())) == len(self.ids)


@pytest.mark.parametrize("shift", [(0, 0), (7, -3), (-40, 11), (85, 0)])
def test_the_shift_of_a_picture_is_measured_within_three_pixels(shift):
    pixels, size = canopy()[0], (320, 150)
    before, after = (
        Thumbnail(decode(frame_at(pixels, corner, size)))
        for corner in ((200, 15), np.subtract((200, 15), shift))
    )
    assert after.shift_since(before, 0.2) * size == pytest.approx(shift, abs=3)


@pytest.mark.parametrize(
    ("step", "fps", "pause_frames", "overlooked"),
    [(4, 30, 0, 0), (4, 30, 90, 0.3), (70, 2, 0, 0)],
    ids=["steady", "pauses and a detector that flickers", "further than a leaf in each frame"],
)
def test_each_leaf_gets_one_id(step, fps, pause_frames, overlooked):
    corners = path(LENGTH, step, (100, 400), pause_frames, shake=1)
    Camera(overlooked).film(corners, fps=fps).assert_one_id_each(len(canopy()[1]))


def test_a_swing_back_and_a_jolt_count_no_leaf_twice():
    there = path(100, 4, shake=0)
    camera = Camera().film(there).film(there[-1:].repeat(3, 0), is_dark=True).film(there[::-1])
    camera.assert_one_id_each(18)


def test_another_scene_has_other_leaves():
    still = np.zeros((30, 2))
    Camera().film(still).film(still, seed=1).assert_one_id_each(30)


def test_the_detector_rests_while_the_picture_has_hardly_moved():
    assert Camera().film(path(LENGTH, 4, shake=0)).looks < LENGTH / 4 / 5
