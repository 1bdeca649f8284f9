"""Python is held to the committed vectors, as every port is."""

import json
from contextlib import nullcontext

import numpy as np
import pytest
from ports import answers
from ports.cases import FOLDER

from leafedge._support.errors import InputError
from leafedge.formats.bundle import BUNDLE
from leafedge.imaging.decode import decode
from leafedge.runtime.adapted import read_head
from leafedge.runtime.selftest import SelfTestError, check_elements, check_plausible


def cases(kind):
    return json.loads((FOLDER / f"{kind}.json").read_text())["cases"]


def bundle_with(case):
    """A stored bundle, with the keys of bundle.json that the case has in place of its own."""
    document = json.loads((FOLDER.parent / "fixtures/version-1/bundle/bundle.json").read_text())
    document |= {key: case[key] for key in ("model", "adaptation", "sha256") if key in case}
    return BUNDLE.loads(json.dumps(document).encode(), "bundle.json")


def flat(value, path=""):
    """Nested lists and dicts as one dict of paths."""
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: v for name, each in items for key, v in flat(each, f"{path}/{name}").items()}


def assert_matches(found, case, tolerance):
    found, expected = flat(found), flat({key: case[key] for key in found})
    assert found.keys() == expected.keys()
    for path, value in expected.items():
        if isinstance(value, float):
            value = pytest.approx(value, abs=1e-3 if "xyxy" in path else tolerance)
        assert found[path] == value, path


@pytest.mark.parametrize("kind", ["classes", "boxes", "tiles"])
def test_answers(kind):
    for case in cases(kind):
        assert_matches(getattr(answers, kind)(case), case, 1e-6)


def test_answers_at_a_site():
    for case in cases("sites"):
        assert_matches(answers.classes(case), case, 1e-6)


def assert_leaves_match(found, case):
    inputs = np.frombuffer(found.pop("inputs"), np.uint8).astype(int)
    errors = np.abs(inputs - np.fromfile(FOLDER / case["inputs"], np.uint8))
    assert errors.mean() < 0.3 and errors.max() <= 16  # resizers order their two passes differently
    assert_matches(found, case, 1e-6)


def test_found_leaves():
    for case in cases("leaves"):
        assert_leaves_match(answers.leaves(case, FOLDER), case)


def test_adapted_answers():
    for case in cases("adapted"):
        assert_matches(answers.adapted(case, FOLDER), case, 1e-6)


@pytest.mark.parametrize("case", cases("damaged_heads"), ids=lambda case: case["what"])
def test_damaged_heads(case):
    bundle = bundle_with(case)
    with pytest.raises(InputError, match=case["names"]):
        read_head(FOLDER, bundle, bundle.adaptation)


def test_inputs_and_their_quality():
    for case in cases("resizing"):
        model = answers.model_of(case)
        picture = decode(FOLDER / case["photo"], model.preprocessing.short_side)
        pixels, quality = answers.input_and_quality(model, picture)
        assert pixels == (FOLDER / case["input"]).read_bytes()
        assert_matches(quality, case, 1e-3)


@pytest.mark.parametrize("case", cases("refusals"), ids=lambda case: case["names"])
def test_refusals(case):
    with pytest.raises(InputError, match=f"{case['names']}.*Upgrade"):
        bundle_with(case)


@pytest.mark.parametrize("case", cases("selftest"), ids=lambda case: case["what"])
def test_self_tests(case):
    model = answers.model_of(case)
    found = answers.tensors(model, case["found"])
    with nullcontext() if case["passes"] else pytest.raises(SelfTestError):
        if case["expected"]:
            expected = answers.tensors(model, case["expected"])
            check_elements(found, expected, model, case["precision"])
        else:
            check_plausible(found, model)
