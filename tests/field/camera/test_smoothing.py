import random
from dataclasses import replace
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafedge import Prediction
from leafedge.field.camera.smoothing import Smoother
from leafedge.imaging.boxes import Box
from leafedge.runtime.prediction import box_name


def predicted(letter):
    """a and b are ok, ? is an unsure a, and - is a retake."""
    status, label = {"?": ("unsure", "a"), "-": ("retake", "b")}.get(letter, ("ok", letter))
    chances = {"a": 0.1, "b": 0.1, label: 0.9}
    return Prediction(status=status, label=label, confidence=0.9, probabilities=chances)


def smoothed(frames, fps=5):
    smoother = Smoother()
    return [smoother.update(frame, at / fps) for at, frame in enumerate(frames)]


def letters(script, fps=5):
    answers = smoothed(map(predicted, script), fps)
    return "".join({"unsure": "?", "retake": "-"}.get(a.status, a.label) for a in answers)


def seen(*boxes):
    found = tuple(Box(label=name, score=0.8, xyxy=(x, 0, x + 20, 20)) for name, x in boxes)
    return Prediction(status="ok", label="", confidence=0, boxes=found)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("aaaaabaa?aaa", "??aaa?aa?aaa"),
        ("aaaaaabbbbbb", "??aaaa???bbb"),
        ("aaaaaa??????", "??aaaa??????"),
        ("aaa-a-------b", "??a-a-------?"),
        ("a?b?a?b?a?b?", "????????????"),
    ],
)
def test_an_answer_needs_several_frames_to_come_and_goes_at_once(script, expected):
    assert letters(script) == expected


def test_a_noisy_model_never_shows_its_stray_labels():
    script = random.Random(0).choices("ab?", (8, 1, 1), k=900)
    assert len(list(groupby(script))) > 200
    shown = letters(script, fps=30)
    assert set(shown) == {"?", "a"} and shown.count("a") >= script.count("a") - 5


def test_frames_far_apart_stand_alone():
    assert letters("aab?a", fps=0.2) == "?ab?a"


@given(st.text("ab?-", max_size=60), st.sampled_from([1, 5, 30]))
def test_ok_is_only_given_for_what_this_frame_is_sure_of(script, fps):
    for at, letter in enumerate(letters(script, fps)):
        assert letter == "?" or letter == script[at]
        assert (letter == "-") == (script[at] == "-")


def test_boxes_neither_blink_nor_lag():
    frames = [seen(("a", at)) for at in range(8)] + [seen()] * 6
    frames[4], frames[5], frames[6] = seen(), seen(("b", 5)), seen(("a", 6), ("b", 70))
    shown = [[(box_name(box), box.xyxy[0]) for box in answer.boxes] for answer in smoothed(frames)]
    names = "a", "a", "unsure", "unsure", "a", "a"
    assert shown[2:8] == [[each] for each in zip(names, (2, 3, 3, 5, 6, 7), strict=True)]
    assert smoothed(frames)[-1] == seen()


def test_boxes_that_cannot_be_followed_are_unsure_and_never_nothing():
    answers = smoothed(seen(("a", 50 * at)) for at in range(10))
    assert all(answer.status == "unsure" and answer.boxes for answer in answers)


def test_unfamiliar_frames_never_make_a_box_steady():
    doubt = {"status": "unsure", "reason": "unlike its photos"}
    strange = replace(seen(), boxes=(replace(seen(("a", 0)).boxes[0], **doubt),), **doubt)
    answers = smoothed([strange] * 4 + [seen(("a", 0))] * 5)
    assert [answer.status for answer in answers[:6]] == ["unsure"] * 6
    assert answers[3].reason == "unlike its photos" and answers[-1].status == "ok"
