"""Exports with no photos, where a starter's recorded check stands in for the gate."""

import shutil
from dataclasses import replace

import pytest
from commands import leafedge as cli

from leafedge.formats.bundle import read_bundle
from leafedge.formats.gate import Gate
from leafedge.formats.run import RUN, RUN_FILE, read_run
from leafedge.formats.starter import STARTER, STARTER_FILE, Starter, read_starter
from leafedge.runtime import starters

RECORDED = Gate("inconclusive", "macro_f1", 0.01, 0.05, recorded="on 2026-01-01 with a runtime")


@pytest.fixture
def heavy_starter(tiny_run, tmp_path, monkeypatch):
    """The tiny run stands in for `starter`, which is slow to convert."""
    folder = tmp_path / "package" / starters.DEFAULT
    shutil.copytree(tiny_run, folder, ignore=shutil.ignore_patterns("manifest.json"))
    run = read_run(folder)
    RUN.write(replace(run, origin=replace(run.origin, gmacs=6)), folder / RUN_FILE)
    STARTER.write(Starter((), 0, {"onnx": RECORDED}), folder / STARTER_FILE)
    monkeypatch.setattr(starters, "FOLDER", folder.parent)
    monkeypatch.chdir(tmp_path)


def test_int8_is_preferred_and_its_check_is_shown_as_recorded(heavy_starter, tmp_path):
    done = cli("export", "starter", "--target", "rpi", "--format", "onnx", "--out", "bundle")
    variants = read_bundle(tmp_path / "bundle").variants
    assert [variant.precision for variant in variants] == ["int8", "fp16", "fp32"]
    assert [variant.gate.recorded for variant in variants] == [RECORDED.recorded, None, None]
    assert "was not run now" in done.stdout
    assert "leafedge export starter-small --target rpi" in done.stderr


@pytest.mark.parametrize("flags", [["--format", "openvino"], ["--max-drop", "0.5"]])
def test_a_record_holds_only_for_its_format_and_limit(heavy_starter, flags):
    command = ["export", "starter", "--target", "cpu", "--precision", "int8", *flags]
    assert "INT8 needs photos" in cli(*command, exit_code=2).stderr


def test_every_shipped_record_is_from_real_photos_and_shows_no_harm():
    gates = [
        gate
        for name in starters.NAMES
        for gate in read_starter(starters.FOLDER / name).int8.values()
    ]
    assert gates
    for gate in gates:
        assert gate.recorded and gate.regions["plantdoc"].verdict == "passed"


@pytest.mark.full
def test_the_default_starter_is_quantised_for_a_pi(tmp_path):
    cli("export", "starter", "--target", "rpi", "--out", tmp_path / "bundle")
    preferred = read_bundle(tmp_path / "bundle").variants[0]
    assert preferred.precision == "int8" and preferred.gate.recorded
    assert (tmp_path / "bundle" / preferred.files[0]).stat().st_size < 30_000_000
