"""What earlier releases stored must keep opening, whole."""

import json
from pathlib import Path

import pytest
from commands import leafedge as cli

import leafedge
from leafedge.formats.manifest import Manifest
from leafedge.report.comparison import read_results
from leafedge.runtime.predictor import Predictor
from leafedge.train.features import TorchEngine
from leafedge.train.runs import load_run

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("version-*"))


@pytest.fixture(params=FIXTURES, ids=lambda folder: folder.name)
def stored(request):
    return request.param


def test_the_run_and_the_bundle_give_their_stored_answer(stored):
    expected = json.loads((stored / "answer.json").read_text())
    run, model = load_run(stored / "run")
    for predictor in (Predictor(TorchEngine(model), run.model), leafedge.load(stored / "bundle")):
        found = predictor.predict(stored / "leaf.png")
        assert (found.status, found.label) == (expected["status"], expected["label"])
        assert found.confidence == pytest.approx(expected["confidence"], abs=0.002)
    assert {photo.split for photo in Manifest.load(stored / "run").photos} == {
        "train",
        "val",
        "test",
    }


def test_the_result_is_repeated_from_the_test_pack_and_reported(stored, tmp_path):
    cli("bench", stored / "bundle", "--quick", "--out", tmp_path)
    then, now = read_results([stored / "results", tmp_path])
    assert [(a.id, a.label) for a in then.answers] == [(a.id, a.label) for a in now.answers] != []
    cli("report", stored / "results", "--out", tmp_path / "report.html")
    assert then.origin.name in (tmp_path / "report.html").read_text()


def test_the_public_names_stay():
    assert set(leafedge.__all__) >= {
        "load",
        "Predictor",
        "Prediction",
        "LeafedgeError",
        "InputError",
        "ImageError",
    }
    assert all(getattr(leafedge, name) for name in leafedge.__all__)
