"""The site check in `predict`, `camera` and `bench`."""

import csv
import json
from datetime import datetime, timezone

import pytest
from benching import bench
from commands import leafedge
from farms import bundle_with_features, leaf, leaves, saved
from field.camera.rigs import GREEN, RED, answers, picture
from PIL import Image

from leafedge import load
from leafedge.field.camera.loop import watch
from leafedge.field.camera.sources.frames import Frame
from leafedge.formats.model import Smoothing


@pytest.fixture(scope="module")
def bundle(made_once):
    return made_once("bundles/colours", bundle_with_features)


def filmed(bundle, images):
    """The smoothed answers to a video of ten frames per second."""
    predictor, now = load(bundle), datetime.now(timezone.utc)
    frames = (Frame(image, number, now, number / 10) for number, image in enumerate(images))
    readings = watch(predictor, frames, smoothing=Smoothing())
    return [reading.answer for reading in readings]


def test_a_new_site_is_unsure_from_the_twentieth_view_and_says_once_what_to_do(bundle, tmp_path):
    photos, log = saved(tmp_path / "photos", leaves(32, is_new=True)), tmp_path / "log"
    done = leafedge("camera", bundle, "--source", photos, "--log", log, "--json")
    assert done.stderr.count(f"leafedge review {log} --bundle {bundle}") == 1
    leafedge("log", log, "--csv", tmp_path / "log.csv")
    printed = list(map(json.loads, done.stdout.splitlines()))
    for rows in (
        printed,
        map(json.loads, leafedge("log", log, "--json").stdout.splitlines()),
        csv.DictReader((tmp_path / "log.csv").read_text().splitlines()),
    ):
        found = [(row["site"], row["status"], row["label"]) for row in rows]
        assert found == [("unchecked", "ok", RED)] * 19 + [("new", "unsure", RED)] * 13
    assert printed[-1]["reason_code"] == "new_site"
    summary = leafedge("log", log).stdout
    assert "validated on: 13" in summary and "without a site check: 19" in summary


def test_a_known_site_and_a_check_that_is_off_change_no_answer(bundle, tmp_path):
    known = answers(bundle, "--source", saved(tmp_path / "known", leaves(25)))
    assert [row["site"] for row in known] == ["unchecked"] * 19 + ["known"] * 6
    farm = saved(tmp_path / "farm", leaves(25, is_new=True))
    unchecked = answers(bundle, "--source", farm, "--no-site-check")
    assert {row["site"] for row in unchecked} == {"unchecked"}
    assert {row["status"] for row in known + unchecked} == {"ok"}


def test_smoothing_holds_no_ok_past_the_verdict_and_a_retake_stays_one(bundle):
    seen = filmed(bundle, [*leaves(20, is_new=True), picture("black")])
    assert [(each.site, each.status) for each in seen[-3:]] == [
        ("unchecked", "ok"),
        ("new", "unsure"),
        ("new", "retake"),
    ]


@pytest.mark.parametrize(("is_new", "site"), [(False, "known"), (True, "new")])
def test_a_long_look_at_one_leaf_neither_makes_a_verdict_nor_changes_one(bundle, is_new, site):
    one = leaf(500, not is_new)
    look = [Image.blend(one, other, 0.15) for other in leaves(150, first=1000)]
    seen = filmed(bundle, [*look, *leaves(25, is_new), *look])
    assert {each.site for each in seen[: len(look)]} == {"unchecked"}
    assert {each.site for each in seen[-len(look) :]} == {site}


def test_the_verdict_follows_a_camera_to_a_new_site_and_back(bundle):
    seen = filmed(bundle, [*leaves(70), *leaves(40, True, first=100), *leaves(90, first=200)])
    assert [seen[at].site for at in (69, 109, -1)] == ["known", "new", "known"]


def test_bench_gives_each_regions_verdict_and_answers_under_it(bundle, tmp_path):
    regions = {"home": (False, 12), "farm": (True, 12), "few": (True, 3)}
    for number, (name, (is_new, count)) in enumerate(regions.items()):
        for seeds, colour in enumerate((RED, GREEN)):
            first = 100 * number + 50 * seeds
            images = (leaf(first + seed, is_new, colour) for seed in range(count))
            saved(tmp_path / name / "test" / colour.replace("/", "___"), images)
    data = [f"--data={tmp_path / name}" for name in regions]
    checked = bench(bundle, tmp_path / "checked", *data)
    sites = {name: region.site for name, region in checked.regions.items()}
    assert sites == {"home": "known", "farm": "new", "few": "unchecked"}
    statuses = {(answer.region, answer.status) for answer in checked.answers}
    assert statuses == {("home", "ok"), ("farm", "unsure"), ("few", "ok")}
    vouched = bench(bundle, tmp_path / "vouched", *data, "--no-site-check")
    assert {answer.status for answer in vouched.answers} == {"ok"}


def test_predict_checks_twenty_photos_before_its_first_answer(bundle, tmp_path):
    farm = saved(tmp_path / "farm", leaves(20, is_new=True))
    done = leafedge("predict", bundle, farm, "--json")
    rows = list(map(json.loads, done.stdout.splitlines()))
    assert [(r["site"], r["status"], r["reason_code"], r["label"]) for r in rows] == [
        ("new", "unsure", "new_site", RED)
    ] * 20
    assert done.stderr.count(f"leafedge review {farm} --bundle {bundle}") == 1
    together = json.loads(leafedge("predict", bundle, farm, "--json", "--together").stdout)
    assert together["reason_code"] == "new_site"

    nineteen = sorted(farm.iterdir())[1:]
    for arguments in (nineteen, [farm, "--no-site-check"]):
        lines = leafedge("predict", bundle, *arguments, "--json").stdout.splitlines()
        assert {(r["site"], r["status"]) for r in map(json.loads, lines)} == {("unchecked", "ok")}


def test_python_checks_photos_or_predictions(bundle):
    model, farm = load(bundle), leaves(20, is_new=True)
    assert model.check_site(farm) == model.check_site(map(model.predict, farm)) == "new"
    assert model.check_site(leaves(20)) == "known"
    assert model.check_site(farm[:1] * 40) == "unchecked"


def test_a_bundle_without_features_says_once_to_export_again(classifier, tmp_path):
    done = leafedge("predict", classifier, saved(tmp_path / "farm", leaves(25, is_new=True)))
    assert done.stderr.count("Export it again") == 1 and done.stdout.count(" ok: ") == 25
