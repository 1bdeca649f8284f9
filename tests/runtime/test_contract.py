"""What a bundle promises: a self-test of every output, and refusals that name what is missing."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from commands import leafedge as cli
from jsonschema import Draft202012Validator
from ports.schema import SCHEMA_FILE, bundle_schema

import leafedge
from leafedge.formats.bundle import BUNDLE, read_bundle
from leafedge.formats.model import Postprocessing, Smoothing
from leafedge.runtime import loader
from leafedge.runtime.backends import open_engine

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = FIXTURES / "version-1b"
LEAF = STORED / "leaf.png"


@pytest.fixture(scope="module")
def exported(made_once):
    """The stored run of that name, exported by today's code."""

    def bundle_of(run):
        command = ["export", STORED / run, "--target=cpu", "--precision=fp32", "--out"]
        return made_once(f"bundles/stored-{run}", lambda out: cli(*command, out))

    return bundle_of


@pytest.fixture
def spoil(monkeypatch):
    """Makes every engine that is loaded from now on get one output wrong."""

    def install(name, fault):
        def open_faulty(*arguments):
            engine = open_engine(*arguments)
            run = engine.run
            engine.run = lambda image: (out := run(image)) | {name: fault(out[name].copy())}
            return engine

        monkeypatch.setattr(loader, "open_engine", open_faulty)

    return install


def shuffled(values):
    return np.random.default_rng(0).permutation(values, axis=1)


def identical(values):
    return np.broadcast_to(values.mean(1, keepdims=True), values.shape)


def one_moved(values):
    values[0, 9, 0] += 0.02
    return values


def edited(source, folder, change):
    shutil.copytree(source, folder)
    document = json.loads((folder / "bundle.json").read_text())
    change(document)
    (folder / "bundle.json").write_text(json.dumps(document))
    return folder


@pytest.mark.parametrize(
    ("run", "output", "fault"),
    [
        ("detector-run", "boxes", shuffled),
        ("detector-run", "boxes", identical),
        ("detector-run", "boxes", one_moved),
        ("detector-run", "logits", shuffled),
        ("detector-run", "familiarity", np.zeros_like),
        ("run", "familiarity", np.zeros_like),
        ("run", "familiarity", shuffled),
    ],
)
def test_the_self_test_names_a_wrong_output(exported, spoil, run, output, fault):
    bundle = exported(run)
    assert read_bundle(bundle).variants[0].has_full_self_test
    leafedge.load(bundle)
    spoil(output, fault)
    with pytest.raises(leafedge.LeafedgeError, match=f"self-test: its {output} output is wrong"):
        leafedge.load(bundle)


@pytest.mark.parametrize(
    ("bundle", "output", "fault"),
    [
        ("detector", "boxes", shuffled),
        ("detector", "boxes", identical),
        ("detector", "familiarity", np.zeros_like),
        ("bundle", "familiarity", np.zeros_like),
    ],
)
def test_an_older_bundle_still_catches_impossible_outputs(spoil, bundle, output, fault):
    assert not read_bundle(STORED / bundle).variants[0].has_full_self_test
    spoil(output, fault)
    with pytest.raises(leafedge.LeafedgeError, match=f"self-test: its {output}"):
        leafedge.load(STORED / bundle)


def test_damaged_expected_outputs_are_not_blamed_on_the_model(exported, tmp_path):
    bundle = shutil.copytree(exported("run"), tmp_path / "bundle")
    (bundle / "golden-onnx-fp32.bin").write_bytes(b"")
    with pytest.raises(leafedge.InputError, match=r"golden-onnx-fp32\.bin is damaged"):
        leafedge.load(bundle)


@pytest.mark.parametrize("later", [{"format": "coreml"}, {"precision": "int4"}])
def test_a_variant_of_a_later_release_is_skipped_or_named(tmp_path, later):
    def add(document):
        document["variants"].insert(0, document["variants"][0] | later)

    expected = leafedge.load(STORED / "bundle").predict(LEAF)
    assert leafedge.load(edited(STORED / "bundle", tmp_path / "a", add)).predict(LEAF) == expected
    alone = edited(tmp_path / "a", tmp_path / "b", lambda document: document["variants"].pop())
    with pytest.raises(leafedge.InputError, match=f"{next(iter(later.values()))}, .* Upgrade"):
        leafedge.load(alone)


def test_a_task_of_a_later_release_is_named_whatever_its_model_holds(tmp_path):
    later = edited(STORED / "bundle", tmp_path / "b", lambda d: d.update(model={"task": "count"}))
    with pytest.raises(leafedge.InputError, match=r"requires the task count.*Upgrade"):
        leafedge.load(later)


@pytest.mark.parametrize("model", [None, [], {}, {"task": []}, {"preprocessing": 3}])
def test_a_model_that_no_release_writes_is_damaged(tmp_path, model):
    with pytest.raises(leafedge.InputError, match="is damaged"):
        leafedge.load(edited(STORED / "bundle", tmp_path / "b", lambda d: d.update(model=model)))


def test_a_classifier_answers_without_familiarity(tmp_path, monkeypatch):
    bundle = edited(
        STORED / "bundle", tmp_path / "b", lambda d: d["model"]["outputs"].pop("familiarity")
    )
    expected = leafedge.load(STORED / "bundle").predict(LEAF)
    model = leafedge.load(bundle, site_check=False)
    run = model._engine.run
    monkeypatch.setattr(
        model._engine, "run", lambda image: {n: run(image)[n] for n in ("logits", "crop_logits")}
    )
    assert model.predict(LEAF).probabilities == expected.probabilities
    assert model.predict(LEAF, crop="bean").status == "ok"


@pytest.mark.parametrize(
    ("changes", "requires"),
    [
        ({}, []),
        ({"postprocessing": Postprocessing(iou=0.5)}, ["postprocessing"]),
        ({"postprocessing": Postprocessing(smoothing=Smoothing(2))}, ["postprocessing"]),
        ({"outputs": {"logits": (1, 6), "crop_logits": (1, 2)}}, ["optional_familiarity"]),
    ],
)
def test_requires_lists_only_what_an_older_reader_would_get_wrong(changes, requires):
    bundle = read_bundle(STORED / "bundle")
    bundle = replace(bundle, model=replace(bundle.model, **changes))
    assert set(json.loads(BUNDLE.dumps(bundle))["requires"]) == {"rules", *requires}
    assert BUNDLE.loads(BUNDLE.dumps(bundle), "bundle.json") == bundle


def test_the_published_schema_is_current():
    assert json.loads(SCHEMA_FILE.read_text()) == bundle_schema(), (
        "run: python tests/ports/schema.py"
    )


def test_stored_and_fresh_bundles_follow_the_schema_and_broken_ones_do_not(exported):
    schema = json.loads(SCHEMA_FILE.read_text())
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    fresh = [exported(run) / "bundle.json" for run in ("run", "detector-run")]
    for file in (*FIXTURES.glob("*/*/bundle.json"), *fresh):
        document = json.loads(file.read_text())
        validator.validate(document)
        for wrong in ({"task": "count"}, {"labels": 3}, {"postprocessing": {"iou": 2}}):
            assert not validator.is_valid(document | {"model": document["model"] | wrong})
        assert not validator.is_valid(document | {"format": "leafedge.run"})
