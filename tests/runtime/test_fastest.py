"""`doctor` times a bundle's variants, and `load` then uses the fastest. The times are given."""

import json
import shutil
from pathlib import Path

import commands
import pytest

import leafedge
from leafedge.cli import checkup
from leafedge.runtime import fastest, loader
from leafedge.runtime.backends import open_engine

STORED = Path(__file__).parents[1] / "fixtures/version-1/bundle"


@pytest.fixture(autouse=True)
def engines_name_their_variant(monkeypatch, tmp_path):
    def open_named(format, path, precision, *others):
        engine = open_engine(format, path, precision, *others)
        engine.info["compute"] = precision
        return engine

    monkeypatch.setenv("LEAFEDGE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(loader, "open_engine", open_named)
    monkeypatch.setattr(checkup, "examine_library", lambda *_, **__: checkup.Finding("ok", "", ""))


@pytest.fixture
def time_as(monkeypatch):
    def run_doctor(bundle, **times_ms):
        monkeypatch.setattr(checkup, "_inference_ms", lambda it: times_ms[it.runtime["compute"]])
        return commands.leafedge("doctor", bundle).stdout

    return run_doctor


def bundle_of(folder, **verdicts):
    """The stored bundle's one file as a variant of each precision, with these verdicts."""
    shutil.copytree(STORED, folder)
    document = json.loads((folder / "bundle.json").read_text())
    (stored,) = document["variants"]
    document["variants"] = [
        stored | {"precision": precision, "gate": stored["gate"] | {"verdict": verdict}}
        for precision, verdict in verdicts.items()
    ]
    (folder / "bundle.json").write_text(json.dumps(document))
    return folder


@pytest.fixture
def bundle(tmp_path):
    return bundle_of(tmp_path / "bundle", int8="passed", fp16="passed", fp32="passed")


def used(bundle, **options):
    return leafedge.load(bundle, **options).runtime["compute"]


def test_the_fastest_is_used_from_then_on_and_the_bundle_is_unchanged(bundle, time_as):
    before = {file: file.read_bytes() for file in bundle.glob("*.*")}
    assert used(bundle) == "int8"
    assert "onnx-fp16 is used on this machine" in time_as(bundle, int8=21, fp16=5, fp32=9)
    assert used(bundle) == "fp16" and used(bundle, precision="fp32") == "fp32"
    assert {file: file.read_bytes() for file in bundle.glob("*.*")} == before


def test_a_near_tie_keeps_the_bundles_order_and_replaces_an_earlier_choice(bundle, time_as):
    time_as(bundle, int8=21, fp16=9, fp32=5)
    time_as(bundle, int8=9.5, fp16=9, fp32=9)
    assert used(bundle) == "int8"


def test_a_variant_that_the_gate_did_not_pass_is_never_chosen(tmp_path, time_as):
    bundle = bundle_of(tmp_path / "bundle", fp16="passed", fp32="passed", int8="inconclusive")
    time_as(bundle, fp16=9, fp32=5, int8=1)
    assert used(bundle) == "fp32"


@pytest.mark.parametrize("other", [{"name": "Raspberry Pi 4 Model B"}, {"cpu_features": "other"}])
def test_another_machine_ignores_the_choice(bundle, time_as, monkeypatch, other):
    time_as(bundle, int8=21, fp16=5, fp32=9)
    machine = fastest.describe_machine() | other
    monkeypatch.setattr(fastest, "describe_machine", lambda: machine)
    assert used(bundle) == "int8"


def test_another_model_and_a_damaged_record_keep_the_bundles_order(bundle, time_as, tmp_path):
    time_as(bundle, int8=21, fp16=5, fp32=9)
    assert used(bundle_of(tmp_path / "other", int8="passed", fp16="passed")) == "int8"
    (record,) = tmp_path.glob("cache/fastest/*")
    record.write_bytes(b"\xff\0")
    assert used(bundle) == "int8"


def test_a_cache_that_cannot_be_written_only_warns(bundle, tmp_path):
    (tmp_path / "cache").touch()
    done = commands.leafedge("doctor", bundle)  # with the real clock
    assert "LEAFEDGE_CACHE" in done.stderr and used(bundle) == "int8"
