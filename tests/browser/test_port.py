"""The browser app's arithmetic, run in Node, against the test vectors and against Python."""

import json
import shutil
import subprocess
from base64 import b64decode, b64encode
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

import msgspec
import numpy as np
import pytest
from PIL import Image
from ports import answers, models
from ports.cases import FOLDER
from ports.test_vectors import assert_leaves_match, assert_matches, cases

from leafedge.field.camera.smoothing import Smoother
from leafedge.formats.bundle import BUNDLE
from leafedge.formats.features import FeatureSample
from leafedge.formats.rules import Rule, SiteSettings
from leafedge.formats.taxonomy.labels import crop_of
from leafedge.imaging.boxes import Box
from leafedge.imaging.decode import _TO_UPRIGHT, Picture
from leafedge.imaging.preprocess import Preprocessing
from leafedge.runtime.prediction import Prediction
from leafedge.trust.decision import Rules
from leafedge.trust.session import SiteSession
from leafedge.trust.site import SiteCheck


def port(kind, given):
    if not shutil.which("node"):
        pytest.skip("Node.js is not installed")
    command = ["node", Path(__file__).with_name("port.js"), kind]
    done = subprocess.run(command, input=msgspec.json.encode(given), capture_output=True)
    assert not done.returncode, done.stderr.decode()
    return list(zip(given, json.loads(done.stdout), strict=True))


def with_head(case):
    return case | {"head": (FOLDER / case["adaptation"]["head"]).read_bytes()}


def pixels_of(picture):
    image = picture.pixels.convert("RGBA")
    sizes = {"upright": picture.size, "columns": image.width, "rows": image.height}
    return sizes | {"frame": picture.frame, "pixels": image.tobytes()}


@pytest.mark.parametrize("kind", ["classes", "sites", "adapted", "boxes", "tiles"])
def test_answers(kind):
    given = [with_head(case) if kind == "adapted" else case for case in cases(kind)]
    for case, found in port(kind, given):
        assert_matches(found, case, 1e-6)
        assert "problem" not in found


def test_inputs_to_the_byte_and_their_quality():
    def upright(case):
        image = Image.frombytes("RGBA", case["stored"], (FOLDER / case["rgba"]).read_bytes())
        turn = _TO_UPRIGHT.get(case["orientation"])
        image = image if turn is None else image.transpose(turn)
        return case | pixels_of(Picture(image, tuple(case["upright"]), case["orientation"]))

    for case, found in port("resizing", list(map(upright, cases("resizing")))):
        assert b64decode(found.pop("input")) == (FOLDER / case["input"]).read_bytes()
        assert_matches(found, case, 1e-3)


def test_found_leaves():
    given = [case | {"pixels": (FOLDER / case["rgba"]).read_bytes()} for case in cases("leaves")]
    for case, found in port("leaves", given):
        steady = found.pop("live")
        assert_leaves_match(found | {"inputs": b64decode(found["inputs"])}, case)
        # Live, a leaf is `ok` only once frames agree, and then as it is on a photo.
        assert steady[0]["status"] != "ok" and all(box["reason"] for box in steady[0]["boxes"])
        assert_matches({"known": steady[-1]}, case, 1e-6)


def test_leaves_are_chosen_and_cut_as_the_bundle_says(tmp_path):
    settings = {
        "postprocessing": {"leaves": {"smallest_side": 2, "margin": 0.3, "faint_below": 0.1}}
    }
    stored = cases("leaves")[-6:]
    given = [case | {key: case[key] | settings for key in ("model", "finder")} for case in stored]
    given = [case | {"pixels": (FOLDER / case["rgba"]).read_bytes()} for case in given]
    for case, found in port("leaves", given):
        expected = answers.leaves(case, FOLDER)
        assert expected["inputs"] != (FOLDER / case["inputs"]).read_bytes()
        (inputs := tmp_path / "inputs").write_bytes(expected["inputs"])
        del found["live"]
        found["inputs"] = b64decode(found["inputs"])
        assert_leaves_match(found, expected | {"inputs": inputs})


def test_the_leaves_of_a_picture_vote_on_its_site_as_in_python():
    given, outvoted = [], 0
    for case, shift in product(cases("leaves")[-6:], range(2)):
        tests = {crop: {"weights": [1], "limit": 1} for crop in case["model"]["tree"]}
        model = case["model"] | {"trust": case["model"]["trust"] | {"resemblance": tests}}
        model["outputs"] = model["outputs"] | {"features": [1, 1]}
        outputs = [o | {"features": [(at + shift) % 2]} for at, o in enumerate(case["outputs"])]
        pixels = (FOLDER / case["rgba"]).read_bytes()
        given.append(case | {"model": model, "outputs": outputs, "pixels": pixels})
    for case, found in port("leaves", given):
        answer = answers.leaf_answer(case, FOLDER, [])
        assert_matches({"": found["unchecked"]}, {"": answers.described(answer)}, 1e-6)
        outvoted += sum(
            each.features is not None and each.features[0] == 1 and not each.resembles_site
            for each in answer.seen
        )
    assert outvoted


def test_only_a_leaf_that_python_counts_has_a_say_in_the_site_check():
    given = []
    for case, stored in product(cases("leaves")[-6:], [{}, {"clear_from": 0.1}, {"clear_from": 1}]):
        model, finder = case["model"], case["finder"] | {"postprocessing": {"leaves": stored}}
        model = model | {"outputs": model["outputs"] | {"features": [1, 1]}}
        outputs = [each | {"features": [at]} for at, each in enumerate(case["outputs"])]
        pixels = (FOLDER / case["rgba"]).read_bytes()
        given.append(
            case | {"model": model, "finder": finder, "outputs": outputs, "pixels": pixels}
        )
    heard = 0
    for case, found in port("leaves", given):
        answer = answers.leaf_answer(case, FOLDER, [])
        usable = [each for each in answer.seen if each.features is not None and not each.retake]
        counted = [each.features.tolist() for each in usable if crop_of(each.label) == answer.crop]
        assert found.get("features") in (counted or [None])
        heard += bool(counted)
    assert 0 < heard < len(given)


def test_inputs_of_any_shape_are_pythons():
    rng, given = np.random.default_rng(0), []
    for number in range(60):
        width, height = rng.integers(8, 50, 2).tolist()
        crop = Preprocessing(width, height, max(width, height) + number % 7)
        shape = [
            crop,
            replace(crop, filter="bilinear"),
            Preprocessing.whole("letterbox", width, height),
            Preprocessing.whole("stretch", width, height),
            replace(crop, mode="stretch_crop"),  # this and the next are for imported models
            replace(crop, rounding="floor_size_floor_offset"),
        ][number % 6]
        image = Image.fromarray(models.texture(rng, *rng.integers(5, 200, 2).tolist()))
        picture = Picture(image, image.size)
        expected = b64encode(shape.apply(picture).tobytes()).decode()
        given.append({"model": models.classifier("flat", shape), "input": expected})
        given[-1] |= pixels_of(picture)
    for case, found in port("resizing", given):
        assert found["input"] == case["input"]


def test_refusals():
    header = {"format": "leafedge.bundle", "format_version": 1, "requires": []}
    usable = header | {"model": models.classifier()}
    later = [(header | {"model": case["model"]}, case["names"]) for case in cases("refusals")]
    later += [(usable | {"format_version": 2}, "2"), (usable | {"requires": ["tides"]}, "tides")]
    given = [{"document": document, "names": names} for document, names in [(usable, ""), *later]]
    (_, opened), *refused = port("bundles", given)
    assert opened == {"task": "classify"}
    for case, found in refused:
        assert found["problem"] == "too_new" and case["names"] in found["detail"]
    # The other damaged heads fail their download's checksum.
    misfits = [with_head(c) for c in cases("damaged_heads") if c["names"] == "does not fit"]
    assert ["does not fit" in found["detail"] for _, found in port("adapted", misfits)] == [
        True
    ] * 4


def test_self_tests():
    """Bundles that store only summaries are older than the app."""
    for case, found in port("selftest", [case for case in cases("selftest") if case["expected"]]):
        assert found.get("problem") == (None if case["passes"] else "self_test"), case["what"]


def test_a_detectors_live_boxes_are_pythons():
    rng, given = np.random.default_rng(0), []
    for model in [models.detector(), models.tuned(models.detector())] * 4:
        trust = replace(model.trust, min_confidence=0, rules={model.labels[0]: Rule(0.2, 0.2)})
        model, rules = replace(model, trust=trust), Rules(trust)
        smoother, frames, shown, clock = Smoother(model.postprocessing.smoothing), [], [], 0.0
        for _ in range(40):
            clock += rng.choice([0.05, 0.2, 2.5], p=[0.5, 0.45, 0.05]).item()
            lefts = [x + rng.normal(0, 3) for x in (0, 12, 80) if rng.random() < 0.6]
            scores = sorted(rng.random(len(lefts)).tolist(), reverse=True)
            boxes = tuple(
                Box(model.labels[rng.random() < 0.25], (x, 0.0, x + 30, 30.0), score=score)
                for x, score in zip(lefts, scores, strict=True)
            )
            retake = "dark" if rng.random() < 0.1 else None
            scored = [("", 1), *((box.label, box.score) for box in boxes)]
            seen = tuple(rules.observe(*each, retake=retake) for each in scored)
            raw = Prediction(status="ok", label="", confidence=0, boxes=boxes, seen=seen)
            raw = raw.at_site("unchecked")
            frames.append([boxes, retake, clock])
            shown.append(answers.described(smoother.update(raw, clock)))
        given.append({"model": model, "frames": frames, "shown": shown})
    for case, found in port("smoothing", given):
        assert_matches(found, case, 1e-6)


def test_the_site_check_is_pythons(tmp_path):
    rng, width, rows = np.random.default_rng(0), 70, np.arange(300)
    classes, farm = rng.normal(size=(2, 5, width))

    def leaves(count, shift=0.0):
        noise = rng.normal(size=(count, width)) * np.linspace(0.5, 2, width)
        return (classes[np.arange(count) % 5] + noise + shift * farm[0]).astype(np.float32)

    photos, views = np.where(rows % 4, "", "adapted"), (rows % 9 == 0) * 2
    sample = FeatureSample(leaves(300), (rows % 5).astype(str), rows, photos, views)
    sample = replace(sample, ignored=farm[1:3].astype(np.float32))
    burst = leaves(1).repeat(25, 0)
    batches = [leaves(25), leaves(260, 0.5), burst, np.r_[burst, leaves(15, 3)]]
    batches += [np.r_[leaves(24), leaves(24, shift)] for shift in np.linspace(0, 2, 30)]
    batches += [leaves(30, shift) + 9 * farm[1] for shift in np.linspace(0, 2, 30)]
    limit = 1.8 * SiteCheck(sample).agreement(SiteCheck(sample).embed(batches[0]))
    replace(sample, site_limit=limit).save(tmp_path / "features.bin")
    # They differ from the defaults, so that a port which has one built in fails.
    settings = SiteSettings(22, 12, 150, 50, 60, 0.2, 20, 0.5, 0.8, 1.0, 3, 0.25, 2.0)
    check = SiteCheck(FeatureSample.load(tmp_path / "features.bin"), settings)
    crops = ["bean"] * 20 + ["", "", "pea", "pea"] + ["corn"] * 14 + ["oat"] * 7 + ["bean"] * 300
    photos = [list(zip(batch.tolist(), crops, strict=False)) for batch in batches]
    file = (tmp_path / "features.bin").read_bytes()
    ((_, found),) = port("verdicts", [{"file": file, "batches": photos, "settings": settings}])
    for batch, verdicts in zip(photos, found, strict=True):
        chosen = SiteSession(settings, lambda: check).photos_to_check(batch)
        rows, names = map(np.array, zip(*chosen, strict=True))
        assert verdicts == check.verdicts(check.embed(rows), names)
    assert {site for each in found for site in each.values()} == {"known", "new", "unchecked"}


def test_a_history_is_cut_at_pauses_and_where_a_stretch_has_photos_enough():
    def picks(*sizes):
        """None is a pause of a day."""
        time = 1
        for size in sizes:
            time += 1000 if size else 86_400_000
            yield from [{"added": time, "picked": time}] * (size or 0)

    histories = [picks(*[1] * 45), picks(5, 30, 11), picks(25, None, 3)]
    given = [{"entries": list(each), "settings": SiteSettings()} for each in histories]
    assert [found for _, found in port("stretches", given)] == [
        [[20, 20], [20, 20], [5, 25]],
        [[5, 25], [30, 30], [11, 31]],
        [[25, 25], [3, 3]],
    ]


@pytest.mark.parametrize(
    ("bundle", "name"), [("adapted", "starter, adapted"), ("adapted", "mine"), ("detector", "mine")]
)
def test_an_earlier_releases_bundle_gets_pythons_rules(bundle, name):
    document = json.loads((FOLDER.parent / f"fixtures/version-1c/{bundle}/bundle.json").read_text())
    document["origin"]["name"] = name
    ((_, found),) = port("rules", [{"document": document}])
    trust = asdict(BUNDLE.loads(json.dumps(document).encode(), "bundle.json").model.trust)
    assert (found["rules"], found["site"]) == (trust["rules"], trust["site"])
    assert found.get("needs_site_evidence", False) == trust["needs_site_evidence"]
    assert any(rule["needs_known_site"] for rule in found["rules"].values()) == (name != "mine")
