"""The browser app's arithmetic, run in Node, against the test vectors and against Python."""

import json
import shutil
import subprocess
from base64 import b64decode, b64encode
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
from PIL import Image
from ports import answers, models
from ports.cases import FOLDER
from ports.test_vectors import assert_matches, cases

from leafedge.field.camera.smoothing import Smoother
from leafedge.formats.features import FeatureSample
from leafedge.imaging.boxes import Box
from leafedge.imaging.decode import _TO_UPRIGHT, Picture
from leafedge.imaging.preprocess import Preprocessing
from leafedge.runtime.prediction import Prediction
from leafedge.trust.site import SiteCheck, spread_indices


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


@pytest.mark.parametrize("kind", ["classes", "adapted", "boxes", "tiles"])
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
        smoother, frames, shown, clock = Smoother(model.postprocessing.smoothing), [], [], 0.0
        for _ in range(40):
            clock += rng.choice([0.05, 0.2, 2.5], p=[0.5, 0.45, 0.05]).item()
            lefts = [x + rng.normal(0, 3) for x in (0, 12, 80) if rng.random() < 0.6]
            scores = sorted(rng.random(len(lefts)).tolist(), reverse=True)
            boxes = tuple(
                Box(model.labels[rng.random() < 0.25], (x, 0.0, x + 30, 30.0), score=score)
                for x, score in zip(lefts, scores, strict=True)
            )
            status, code = ("retake", "dark") if rng.random() < 0.1 else ("ok", None)
            best = {"label": boxes[0].label if boxes else "", "confidence": [*scores, 0.0][0]}
            raw = Prediction(status=status, reason=code, reason_code=code, boxes=boxes, **best)
            frames.append([answers.described(raw), clock])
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
    burst = leaves(1).repeat(25, 0)
    batches = [leaves(25), leaves(35, 3), leaves(260, 0.5), burst, np.r_[burst, leaves(15, 3)]]
    limit = 1.1 * SiteCheck(sample).agreement(SiteCheck(sample).embed(batches[0]))
    replace(sample, site_limit=limit).save(tmp_path / "features.bin")
    check = SiteCheck(FeatureSample.load(tmp_path / "features.bin"))
    case = {
        "file": (tmp_path / "features.bin").read_bytes(),
        "batches": [b.tolist() for b in batches],
    }
    ((_, found),) = port("sites", [case])
    for batch, (verdict, agreement) in zip(batches, found, strict=True):
        embedded = check.embed(batch[spread_indices(len(batch))])
        assert verdict == check.verdict(embedded)
        assert (agreement or 0) == pytest.approx(check.agreement(embedded) or 0, rel=1e-3)
    assert {verdict for verdict, _ in found} == {"known", "new", "unchecked"}
