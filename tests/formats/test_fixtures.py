"""What earlier releases stored must keep opening, whole."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from commands import leafedge as cli

import leafedge
from leafedge.formats.bundle import read_bundle
from leafedge.formats.manifest import Manifest
from leafedge.formats.result import SCORES
from leafedge.formats.scouting import read_findings
from leafedge.measuring.report.comparison import read_results
from leafedge.runtime.evaluation import score
from leafedge.runtime.tasks import predictor_for
from leafedge.runtime.tasks.detection import Detector
from leafedge.training.engines import TorchEngine
from leafedge.training.runs import load_run
from leafedge.training.trained import load_trained, trained_engine

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("version-*"))


@pytest.fixture(params=FIXTURES, ids=lambda folder: folder.name)
def stored(request):
    return request.param


def test_the_run_and_the_bundle_give_their_stored_answer(stored):
    expected = json.loads((stored / "answer.json").read_text())
    run, model = load_run(stored / "run")
    for predictor in (
        predictor_for(TorchEngine(model), run.model),
        leafedge.load(stored / "bundle"),
    ):
        found = predictor.predict(stored / "leaf.png")
        assert (found.status, found.label) == (expected["status"], expected["label"])
        assert found.confidence == pytest.approx(expected["confidence"], abs=0.002)
    assert {photo.split for photo in Manifest.load(stored / "run").photos} == {
        "train",
        "val",
        "test",
    }


def confident(source, tmp_path, name="mine"):
    """A copy of a stored bundle, with thresholds that its answers reach."""
    bundle = shutil.copytree(source, tmp_path / "bundle")
    document = json.loads((bundle / "bundle.json").read_text())
    document["origin"]["name"] = name
    trust = document["model"]["trust"]
    trust.update(min_confidence=0, min_confidence_by_crop={}, min_confidence_healthy={})
    (bundle / "bundle.json").write_text(json.dumps(document))
    return bundle


def test_a_stored_classifier_is_not_sure_of_one_photo_and_says_what_to_do(stored, tmp_path):
    bundle = confident(stored / "bundle", tmp_path)
    answer = leafedge.load(bundle).predict(stored / "leaf.png")
    assert (answer.reason_code, answer.at_site("known").status) == ("site_unchecked", "ok")
    advice = cli("predict", bundle, stored / "leaf.png").stderr
    assert "exported again" in advice and "--no-site-check" in advice
    assert load_run(stored / "run")[0].model.trust.needs_site_evidence


@pytest.mark.parametrize("name", ["starter", "mine"])
def test_a_stored_adapted_bundle_is_sure_of_one_photo_only_if_it_is_a_starters(name, tmp_path):
    stored = FIXTURES[0].with_name("version-1c")
    bundle = confident(stored / "adapted", tmp_path, f"{name}, adapted")
    answer = leafedge.load(bundle).predict(stored / "farm.png")
    assert answer.reason_code == (None if name == "starter" else "site_unchecked")
    again = leafedge.adapt(bundle, stored / "reviewed", out=tmp_path / "again")
    trust = read_bundle(again.path).model.trust
    assert set(trust.rules) == set(again.labels) and trust.needs_site_evidence
    assert trust.is_public == (name == "starter") != trust.needs_batch("coffee")


def test_the_result_is_repeated_from_the_test_pack_and_reported(stored, tmp_path):
    cli("bench", stored / "bundle", "--quick", "--out", tmp_path)
    then, now = read_results([stored / "results", tmp_path])
    assert [(a.id, a.label) for a in then.answers] == [(a.id, a.label) for a in now.answers] != []
    cli("report", stored / "results", "--out", tmp_path / "report.html")
    assert then.origin.name in (tmp_path / "report.html").read_text()


def test_the_detectors_run_and_bundle_give_their_stored_boxes(stored):
    expected = json.loads((stored / "boxes.json").read_text())["boxes"]
    run, model = load_trained(stored / "detector-run")
    for detector in Detector(trained_engine(model), run.model), leafedge.load(stored / "detector"):
        found = detector.predict(stored / "scene.png").boxes
        assert [box.label for box in found] == [box["label"] for box in expected] != []
        for box, then in zip(found, expected, strict=True):
            assert box.xyxy == pytest.approx(then["xyxy"], abs=0.2)
            assert box.score == pytest.approx(then["score"], abs=0.005)
    assert all(photo.boxes for photo in Manifest.load(stored / "detector-run").photos)


def test_a_detector_keeps_its_familiarity_or_its_lack_of_one(stored):
    run, model = load_trained(stored / "detector-run")
    image = run.model.preprocessing.load(stored / "scene.png")[None]
    outputs = trained_engine(model).run(image)
    assert ("familiarity" in outputs) == (stored.name != "version-1")
    for detector in Detector(trained_engine(model), run.model), leafedge.load(stored / "detector"):
        assert detector.predict(stored / "scene.png").seen[0].is_familiar


def test_a_detector_whose_scores_were_never_validated_is_never_ok(stored):
    for min_score in (None, 1.0):  # with its boxes, and with none
        detector = leafedge.load(stored / "detector", min_score=min_score, site_check=False)
        answer = detector.predict(stored / "scene.png")
        assert bool(answer.boxes) == (min_score is None)
        assert {each.reason_code for each in (answer, *answer.boxes)} == {"never_sure"}


def test_the_detectors_result_is_repeated_from_its_test_pack(stored, tmp_path):
    cli("bench", stored / "detector", "--quick", "--out", tmp_path)
    then, now = read_results([stored / "detector-results", tmp_path])
    assert [a.true_boxes for a in then.answers] == [a.true_boxes for a in now.answers] != []
    before = then.regions["scenes"].metrics["map50"].value
    # The stored results count one label per box.
    after = score(now.kind, [replace(a, multi_label_boxes=()) for a in now.answers])["map50"].value
    assert 0.5 < before == pytest.approx(after, abs=0.01)


def test_the_scouting_log_opens_with_its_snapshot(stored):
    (finding,) = read_findings(stored / "scouting")
    expected = json.loads((stored / "boxes.json").read_text())["boxes"]
    assert [box.label for box in finding.boxes] == [box["label"] for box in expected]
    assert (stored / "scouting" / finding.snapshot).is_file()


@pytest.mark.parametrize("stored", [each for each in FIXTURES if (each / "adapted").exists()])
def test_the_adapted_bundle_answers_as_then_and_learns_the_reviewed_log_again(stored, tmp_path):
    expected = json.loads((stored / "adapted.json").read_text())
    found = leafedge.load(stored / "adapted").predict(stored / "farm.png")
    assert (found.status, found.label) == (expected["status"], expected["label"])
    assert found.confidence == pytest.approx(expected["confidence"], abs=0.002)
    again = leafedge.adapt(stored / "adapted", stored / "reviewed", out=tmp_path / "again")
    assert again.labels[-2:] == ("coffee/healthy", "coffee/rust")


def test_a_studys_scores_open(stored):
    scores = SCORES.read(stored / "scores.json")
    assert {answer.truth for answer in scores.answers} == set(scores.labels)


def test_the_public_names_stay():
    assert set(leafedge.__all__) >= {
        "load",
        "Predictor",
        "Prediction",
        "Detection",
        "LeafedgeError",
        "InputError",
        "ImageError",
    }
    assert all(getattr(leafedge, name) for name in leafedge.__all__)
