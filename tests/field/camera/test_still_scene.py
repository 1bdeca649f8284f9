from dataclasses import replace
from datetime import datetime, timezone

import numpy as np
import pytest
from field.camera.rigs import GREEN, RED, answers, picture, write_photos, write_video
from PIL import Image

import leafedge
from leafedge.field.camera.loop import Reading, watch
from leafedge.field.camera.sources.frames import Fault, Frame
from leafedge.formats.model import Smoothing

NOW, SIZE = datetime.now(timezone.utc), (1280, 720)
NOISE = np.random.default_rng(0).normal(0, 3, (730, 1280, 3)).round().astype(np.int16)


def scene(colour, seed=0):
    image = picture(colour, seed).resize(SIZE, Image.Resampling.NEAREST)
    return np.asarray(image)[..., ::-1].astype(np.int16)


def filmed(scenes, fps=10):
    """Each with a sensor's noise."""
    for number, pixels in enumerate(scenes):
        noisy = (pixels + NOISE[number % 10 :][:720]).clip(0, 255).astype(np.uint8)
        yield Frame(noisy, number, NOW, number / fps)


def readings(predictor, frames, skip=True):
    events = watch(predictor, frames, smoothing=Smoothing(), skip=skip)
    return [event for event in events if isinstance(event, Reading)]


def answered(readings):
    return [each.frame.number for each in readings if not each.is_reused]


@pytest.fixture(scope="module")
def model(classifier):
    return leafedge.load(classifier, threads=1)


@pytest.mark.parametrize("kind", ["classifier", "detector"])
def test_a_still_scene_is_answered_three_times_and_then_once_a_second(kind, request, monkeypatch):
    model, calls = leafedge.load(request.getfixturevalue(kind), threads=1), []
    predict = model.predict
    monkeypatch.setattr(model, "predict", lambda *a, **k: calls.append(1) or predict(*a, **k))
    found = readings(model, filmed([scene(RED)] * 12, fps=4))
    assert answered(found) == [0, 1, 2, 6, 10] and len(calls) == 5
    assert {(each.answer.status, each.answer.label) for each in found[2:]} == {("ok", RED)}


def with_spot(pixels, left, top):
    spotted = pixels.copy()
    spotted[top : top + 8, left : left + 8, 2] += 40
    return spotted


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda _: scene(GREEN, seed=1), id="another leaf of the same colour"),
        pytest.param(lambda pixels: with_spot(pixels, 644, 332), id="a spot on four squares"),
        pytest.param(lambda pixels: with_spot(pixels, 1272, 712), id="a spot in a corner"),
        pytest.param(lambda pixels: np.roll(pixels, 2, 1), id="a shift of two pixels"),
        pytest.param(lambda pixels: pixels + 3, id="more light"),
    ],
)
def test_a_changed_scene_goes_to_the_model_at_once(model, change):
    before = scene(GREEN)
    assert answered(readings(model, filmed([before] * 4 + [change(before)]))) == [0, 1, 2, 4]


def test_a_slow_change_adds_up(model):
    first = scene(GREEN)
    assert answered(readings(model, filmed(first + step for step in range(5)))) == [0, 1, 2, 4]


@pytest.mark.parametrize("frames_of_the_first", [4, 12])
def test_skipping_never_holds_the_previous_leafs_label_for_longer(model, frames_of_the_first):
    frames = list(filmed([scene(RED)] * frames_of_the_first + [scene(GREEN)] * 9))
    skipping, plain = (
        [each.answer.label for each in readings(model, frames, skip)] for skip in (True, False)
    )
    assert skipping.count(RED) <= plain.count(RED) and skipping[-1] == GREEN


def test_a_label_that_smoothing_still_holds_is_not_repeated(model):
    moving = [scene(RED, seed % 2) for seed in range(10)]
    found = readings(model, filmed(moving + [scene(GREEN)] * 9))
    assert {each.answer.label for each in found if each.is_reused} == {GREEN}


def test_an_answer_that_wavers_is_never_repeated(model):
    sure = model.predict(picture(RED))
    turns = iter([sure, sure, replace(sure, label=GREEN)] * 3)

    class Wavering:
        site_session = model.site_session

        def predict(self, image, **options):
            return next(turns)

    assert answered(readings(Wavering(), filmed([scene(RED)] * 9))) == list(range(9))


def test_no_answer_outlasts_an_outage_or_a_change_of_size(model):
    frames = list(filmed([scene(RED)] * 9))
    frames[8] = replace(frames[8], content=frames[8].content[:, :640])
    events = [*frames[:4], Fault("lost", NOW), *frames[4:]]
    assert answered(readings(model, events)) == [0, 1, 2, 4, 5, 6, 8]


def test_the_command_skips_in_videos_unless_told_not_to(classifier, tmp_path):
    video = write_video(tmp_path / "still.mp4", [picture(RED)] * 8)
    skipping, plain = (answers(classifier, "--source", video, *f) for f in ([], ["--no-skip"]))
    assert skipping[-1]["reused"] and not any("reused" in line for line in plain)
    assert [line["status"] for line in skipping] == [line["status"] for line in plain]
    photos = write_photos(tmp_path / "photos", [RED])
    for copy in range(5):
        (photos / f"copy-{copy}.jpg").write_bytes((photos / "000.jpg").read_bytes())
    assert not any("reused" in line for line in answers(classifier, "--source", photos))


@pytest.mark.full
def test_no_real_leaf_is_taken_for_the_one_shot_before_it(model, shared):
    photos = sorted((shared / "leaves/plantvillage").rglob("*.*"))[:600]
    leaves = (np.asarray(Image.open(photo).convert("RGB")) for photo in photos)
    shots = (leaf for leaf in leaves for _ in range(4))
    frames = (Frame(shot, number, NOW, number / 30) for number, shot in enumerate(shots))
    found = watch(model, frames, smoothing=None, skip=True)
    assert [each.is_reused for each in found] == [False, False, False, True] * len(photos)
