"""Leaves that are followed through a video: their answers, and their lines in the log."""

from collections import Counter
from datetime import datetime, timezone

import numpy as np
import pytest
from commands import leafedge as cli
from field.camera.rigs import BLUE, COLOURS, GREEN, RED, answers, write_photos, write_video
from panning import frame_at, path
from PIL import Image

import leafedge
from leafedge.formats.scouting import read_findings
from leafedge.imaging.decode import decode
from leafedge.runtime.tasks.detection import Detector
from leafedge.runtime.tracking.leaves import LeafFollower

NOW, SIZE = datetime.now(timezone.utc), (96, 64)
ROW = [GREEN, RED, GREEN, GREEN, BLUE, GREEN, RED, GREEN]


def row_of(colours, side=30):
    """Square leaves 40 pixels apart, on dark ground. Each has a pattern of its own."""
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 25, (16, 10 * len(colours) + 8, 1)).repeat(3, 2)
    for place, colour in enumerate(colours):
        pixels[4:12, 10 * place + 4 : 10 * place + 12] = COLOURS[colour] + rng.integers(
            -40, 40, (8, 8, 1)
        )
    pixels = pixels.repeat(4, 0).repeat(4, 1).astype(np.uint8)
    pixels[16 + side :] //= 8
    return pixels


@pytest.fixture(autouse=True)
def finds_what_is_bright(monkeypatch):
    def find(self, picture, min_score, watch):
        is_leaf = picture.array.max(2) > 65
        edges = np.flatnonzero(np.diff(np.r_[False, is_leaf.sum(0) > 3, False])).reshape(-1, 2)
        rows = np.flatnonzero(is_leaf.sum(1) > 3)
        boxes = [(left, rows[0], right, rows[-1] + 1, 0.9, 0) for left, right in edges]
        return np.array(boxes, float).reshape(-1, 6), None

    monkeypatch.setattr(Detector, "find", find)


@pytest.fixture
def follower(detector, classifier):
    return LeafFollower(leafedge.load(detector, then=classifier))


def shown(follower, scenes, seconds=4):
    """What is in view after each of these still scenes."""
    last, clock = [], 0
    for pixels in scenes:
        for _ in range(5 * seconds):
            answer = follower.update(decode(pixels), clock := clock + 0.2, NOW, None)
        last.append(answer)
    return last


@pytest.mark.parametrize("pause_frames", [0, 150])
def test_each_leaf_is_logged_once_with_its_cut_out(detector, classifier, tmp_path, pause_frames):
    pixels, log = row_of(ROW), tmp_path / "log"
    corners = path(pixels.shape[1] - SIZE[0], 4, (20, 230), pause_frames, shake=0.7)
    frames = [Image.fromarray(frame_at(pixels, corner, SIZE)) for corner in corners]
    arguments = detector, "--then", classifier, "--log", log
    printed = answers(*arguments, "--source", video := write_video(tmp_path / "v.mp4", frames))
    findings = list(read_findings(log))
    logged = sorted((each.leaf, each.label) for each in findings if each.status == "ok")
    assert [label for _, label in logged] == ROW
    named = {(box["id"], box["label"]) for each in printed for box in each["boxes"]}
    assert named >= set(logged) and len(dict(named)) == len(named)
    model = leafedge.load(classifier)
    assert all(model.predict(log / each.snapshot).label == each.label for each in findings)
    again = cli("camera", *arguments, "--source", video).stderr
    assert "5 healthy, 3 diseased" in again and len(list(read_findings(log))) == len(ROW)
    row = leafedge.survey(log, out=tmp_path / "survey").rows[0]
    assert (row["unit"], row["units"]) == ("leaf", len(ROW))


def test_a_leaf_is_classified_a_few_times_and_its_box_moves_with_every_frame(follower, monkeypatch):
    predictor, views, pixels = follower._predictor, [], row_of(ROW)
    answer = predictor.answer
    monkeypatch.setattr(predictor, "answer", lambda cuts, _: views.extend(cuts) or answer(cuts))
    for left in range(0, 250, 2):
        frame = decode(frame_at(pixels, (left, 0), SIZE))
        for box in follower.update(frame, left / 60, NOW, None).boxes:
            if box.xyxy[0] > 3:
                assert box.xyxy[0] == pytest.approx(40 * box.id - 24 - left, abs=3)
    assert len(ROW) <= len(views) <= 3 * len(ROW)


def test_a_view_that_looked_sick_is_never_outvoted(follower):
    healthy, sick = (row_of([colour, GREEN]) for colour in (GREEN, RED))
    first, _, *later = shown(follower, [healthy, sick, healthy, healthy, healthy])
    assert first.counts == {"healthy": 2, "diseased": 0, "unsure": 0}
    for answer in later:
        boxes = sorted(answer.boxes, key=lambda box: box.id)
        assert [(box.id, box.reason_code) for box in boxes] == [(1, "views_disagree"), (2, None)]


def test_a_leaf_that_stays_in_view_is_logged_without_waiting_for_the_end(follower):
    shown(follower, [row_of([RED, GREEN])], seconds=12)
    assert [leaf.answer.label for leaf in follower.take_finished()] == [RED, GREEN]
    follower.finish()
    assert not follower.take_finished()


def test_a_small_leaf_is_unsure_and_uncounted_until_the_camera_comes_closer(follower):
    (far,) = shown(follower, [row_of([RED, GREEN], side=12)])
    assert {box.reason_code for box in far.boxes} == {"too_small"}
    follower.finish()
    assert not follower.take_finished() and follower.counts == {"unjudged": 2}
    *_, near = shown(follower, [row_of([RED, GREEN], side) for side in (12, 18, 24, 30)], 1)
    assert near.counts == {"healthy": 1, "diseased": 1, "unsure": 0}


def test_photos_share_no_leaves(detector, classifier, tmp_path):
    photos, log = write_photos(tmp_path / "photos", []), tmp_path / "log"
    for name in "a.png", "b.png":
        Image.fromarray(row_of(ROW)).save(photos / name)
    for _ in range(2):
        answers(detector, "--then", classifier, "--source", photos, "--log", log)
    assert Counter(each.label for each in read_findings(log)) == Counter(ROW * 2)
    # They show one plant, which a survey counts once.
    assert leafedge.survey(log, out=tmp_path / "survey").rows[0]["units"] == len(ROW)
