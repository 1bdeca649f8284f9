"""Notice, label, adapt and verify. test_installs.py runs this in a venv without torch as well."""

import json
from contextlib import closing

from commands import leafedge
from farms import bundle_with_features, leaf, saved
from field.camera.reviewer import Reviewer
from field.camera.rigs import GREEN, RED, answers

from leafedge.formats.scouting import read_findings

TRUTH = [RED, GREEN] * 15


def walk(folder, first):
    return saved(folder, [leaf(first + at, True, label) for at, label in enumerate(TRUTH)])


def test_from_a_cameras_log_to_an_adapted_bundle(made_once, tmp_path):
    bundle, log = made_once("bundles/colours", bundle_with_features), tmp_path / "log"
    before = answers(bundle, "--source", walk(tmp_path / "monday", 0), "--log", log)
    assert before[-1]["reason_code"] == "new_site"

    truth = dict(zip((each.snapshot for each in read_findings(log)), TRUTH, strict=True))
    with closing(Reviewer(log, bundle)) as reviewer:
        for photo in reviewer.photos():
            reviewer.label(photo, truth[photo["name"]])
    leafedge("adapt", bundle, log, "--out", tmp_path / "adapted")

    done = leafedge("predict", tmp_path / "adapted", walk(tmp_path / "tuesday", 100), "--json")
    after = list(map(json.loads, done.stdout.splitlines()))
    assert [(each["site"], each["label"]) for each in after] == [("known", each) for each in TRUTH]
    assert sum(each["status"] == "ok" for each in after) > len(TRUTH) / 2
