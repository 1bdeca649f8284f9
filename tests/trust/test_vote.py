"""Leaves that are seen together vote on whether they resemble the site that the model learned."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from benching import altered
from farms import leaf
from field.camera.rigs import RED

import leafedge
from leafedge.formats.model import LeafSettings, Postprocessing
from leafedge.formats.rules import Resemblance
from leafedge.imaging.decode import decode
from leafedge.runtime.tasks.detection import Detector
from leafedge.runtime.tracking.leaves import LeafFollower

SIDE = 64


@pytest.fixture
def wary(colours, tmp_path):
    """Its test of resemblance tells the new farm's leaves from its own."""
    model = leafedge.load(colours)
    own, other = (
        np.mean([model.predict(leaf(seed, is_new)).features for seed in range(50)], 0)
        for is_new in (False, True)
    )
    test = Resemblance(tuple((own - other).tolist()), float((own - other) @ (own + other) / 2))

    def with_test(bundle):
        trust = replace(bundle.model.trust, resemblance={RED.partition("/")[0]: test})
        exact = Postprocessing(leaves=LeafSettings(margin=0))  # a farm's shadow must not move
        return replace(bundle, model=replace(bundle.model, trust=trust, postprocessing=exact))

    return altered(colours, tmp_path / "wary", change=with_test)


def leaves_of(farms):
    return [leaf(100 + at, farm == "x") for at, farm in enumerate(farms)]


@pytest.mark.parametrize(
    ("farms", "scores", "is_ok"),
    [
        ("oox", [0.9, 0.9, 0.9], [True, True, False]),
        ("oxx", [0.9, 0.9, 0.9], [False, False, False]),
        ("oxx", [0.9, 0.3, 0.3], [True, False, False]),
    ],
)
def test_in_a_picture_and_on_video(wary, halves, monkeypatch, farms, scores, is_ok):
    rows = np.array([[SIDE * n, 0, SIDE * (n + 1), SIDE, s, 0] for n, s in enumerate(scores)])
    monkeypatch.setattr(Detector, "find", lambda *_: (rows.copy(), None))
    model = leafedge.load(halves, then=wary, min_score=0.2)
    pixels, follower = np.hstack(leaves_of(farms)), LeafFollower(model)
    frames = [follower.update(decode(pixels), n / 5, datetime.now(), None) for n in range(10)]
    for answer in (model.predict(pixels), model.predict(pixels).at_site("known"), frames[-1]):
        codes = [box.reason_code for box in sorted(answer.boxes, key=lambda box: box.xyxy)]
        assert codes == [None if each else "unlike_site" for each in is_ok]
        assert (answer.status == "ok") == any(is_ok)


@pytest.mark.parametrize(("farms", "code"), [("oox", None), ("ox", None), ("oxx", "unlike_site")])
def test_among_the_photos_of_a_plant(wary, farms, code):
    model = leafedge.load(wary)
    answers = list(map(model.predict, leaves_of(farms)))
    assert answers[0].status == "ok" and model.combine(answers).reason_code == code
