"""The optional keys and files that were added to the version 1 formats must keep opening."""

import json
import shutil
from pathlib import Path

import pytest
from commands import leafedge as cli

import leafedge
from leafedge.devices.deploying.on_device.store import Store
from leafedge.formats.bundle import BUNDLE
from leafedge.formats.features import FeatureSample
from leafedge.measuring.report.comparison import read_results
from leafedge.runtime.tasks import predictor_for
from leafedge.training.trained import load_trained, trained_engine

STORED = Path(__file__).parents[1] / "fixtures/additions-1"


def test_an_imported_run_and_its_bundle_give_their_stored_answer():
    expected = json.loads((STORED / "imported.json").read_text())
    run, model = load_trained(STORED / "imported-run")
    for predictor in (
        predictor_for(trained_engine(model), run.model),
        leafedge.load(STORED / "imported"),
    ):
        found = predictor.predict(STORED / "leaf.png")
        assert (found.status, found.label) == (expected["status"], expected["label"])
        assert found.confidence == pytest.approx(expected["confidence"], abs=0.002)
    assert run.model.preprocessing.min_decoded_side == 512


def test_a_log_with_positions_and_advice_is_surveyed_whole(tmp_path):
    flags = ["--plots", STORED / "plots.geojson", "--lang=sw", "--json", "--out", tmp_path]
    rows = json.loads(cli("survey", STORED / "walk", *flags).stdout)["rows"]
    expected = json.loads((STORED / "survey.json").read_text())["rows"]
    # Its six findings are too few for the figure that was once given.
    counted = {"incidence": None, "low": None, "high": None, "unit": "scene", "advice": None}
    for row, then in zip(rows, expected, strict=True):
        then |= counted | {key: row[key] for key in ("units", "unsure", "findings", "reviewed")}
        assert {key: row[key] for key in then} == then
    rust = [row for row in rows if row["label"] == "bean/rust"]
    assert [sum(row[key] for row in rust) for key in ("findings", "reviewed")] == [7, 5]


def test_the_browser_apps_history_is_surveyed_with_its_correction(tmp_path):
    flags = ["--plots", STORED / "plots.geojson", "--json", "--out", tmp_path]
    rows = json.loads(cli("survey", STORED / "history.zip", *flags).stdout)["rows"]
    assert {(row["plot"], row["findings"], row["reviewed"]) for row in rows} == {("North", 2, 1)}
    assert [row["label"] for row in rows] == ["bean/healthy"]


def test_the_browser_apps_result_is_scored_as_pythons_is():
    folders = [STORED / "phone-results", STORED.with_name("version-1c") / "results"]
    phone, python = read_results(folders)
    assert [(a.id, a.label) for a in phone.answers] == [(a.id, a.label) for a in python.answers]
    assert phone.regions.keys() == python.regions.keys() != set()
    for name, region in python.regions.items():
        assert phone.regions[name].metrics["accuracy"].value == region.metrics["accuracy"].value


def test_a_detectors_result_keeps_every_label_of_its_boxes():
    (result,) = read_results([STORED / "detector-results"])
    assert any(len(each.multi_label_boxes) > len(each.boxes) for each in result.answers)


def test_a_devices_releases_keep_their_order_and_checksums(tmp_path):
    store = Store(shutil.copytree(STORED / "device", tmp_path / "device"))
    assert store.history.up_to_confirmed() == ["releases/first", "releases/second"]
    for release in map(store.release, store.history.releases):
        assert release.is_intact and not release.is_adapted_here


def test_bundles_with_rules_give_their_stored_answers():
    folder = STORED.with_name("additions-2")
    for expected in json.loads((folder / "answers.json").read_text()):
        found = leafedge.load(folder / expected["bundle"]).predict(folder / expected["image"])
        assert (found.label, found.reason_code) == (expected["label"], expected.get("reason_code"))
        assert found.confidence == pytest.approx(expected["confidence"], abs=0.002)
    (direction,) = FeatureSample.load(folder / "adapted/features.bin").ignored
    assert direction[:256].min() > 0 and not direction[256:].any()


def test_an_earlier_releases_starter_needs_a_known_site_but_for_its_adapted_crop():
    document = json.loads((STORED.with_name("version-1c") / "adapted/bundle.json").read_text())
    document["origin"]["name"] = "starter-small, adapted"
    bundle = BUNDLE.loads(json.dumps(document).encode(), "bundle.json")
    rules = bundle.model.trust.rules
    local = {label for label in bundle.model.labels if not rules[label].needs_known_site}
    assert local == {"coffee/healthy", "coffee/rust"}
    assert "rules" in json.loads(BUNDLE.dumps(bundle))["requires"]  # so that it refuses them
