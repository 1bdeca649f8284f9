"""`bench --device adb` against a fake adb with a scripted app."""

from pathlib import Path

import numpy as np
import pytest
from android.models import classifier, texture, write_bundle
from commands import leafedge
from PIL import Image

from leafedge.formats.result import RESULT

TWO = {"R58M": "device", "emulator-5554": "device"}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A bundle of two variants, and three photos of rust with one of a healthy leaf."""
    folder, rng = tmp_path_factory.mktemp("inputs"), np.random.default_rng(0)
    for number, name in enumerate(["bean_rust"] * 3 + ["bean_healthy"]):
        (folder / "plot" / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(texture(rng, 64, 64)).save(folder / "plot" / name / f"a b;{number}.jpg")
    return write_bundle(folder / "leaves", classifier(), ("int8", "fp32")), folder / "plot"


@pytest.fixture
def bench(inputs, tmp_path):
    def run(exit_code=0, device="adb", bundle=inputs[0], data=("--data", inputs[1])):
        out = tmp_path / "results"
        arguments = [bundle, *data, "--device", device, "--quick", "--out", out]
        printed = leafedge("bench", *arguments, exit_code=exit_code).output
        results = map(RESULT.read, out.glob("*.json"))
        return " ".join(printed.split()), {result.precision: result for result in results}

    return run


def left_on(home):
    return [path for path in (home / "storage").rglob("*") if path.is_file()]


def test_each_variant_gives_an_ordinary_result(phones, bench, tmp_path):
    home = phones(fault="unreadable", faulty_model="model-fp32.tflite")
    _, results = bench()
    assert set(results) == {"int8", "fp32"}
    result = results["int8"]
    assert result.device["name"] == "Fake phone"
    assert result.regions["plot"].metrics["accuracy"].value == 0.75
    assert result.latency.samples_ms["inference"] == (2.5,) * 64
    assert result.regions["plot"].site == "unchecked"
    assert result.latency.megapixels == 2
    assert not result.flags
    assert results["fp32"].regions["plot"].metrics["accuracy"].value == 0
    assert "4 unreadable test photos count as wrong" in results["fp32"].flags
    assert not left_on(home)
    leafedge("report", tmp_path / "results", "--out", tmp_path / "report.html")
    assert "Fake phone" in (tmp_path / "report.html").read_text()


def test_without_photos_it_times_the_drawn_picture_and_flags_what_slows_a_phone(phones, bench):
    phones(throttled=True, device={"screen": "off", "battery_saver": "on"})
    result = bench(data=())[1]["fp32"]
    assert not result.regions
    assert "drawn self-test picture" in result.latency.method
    for words in ("throttling", "screen off", "battery saver on"):
        assert words in " ".join(result.flags)


@pytest.mark.parametrize(
    ("state", "device", "words"),
    [
        ({"devices": {}}, "adb", "adb sees no phone. Plug one in"),
        ({"devices": TWO}, "adb", "--device adb:R58M, --device adb:emulator-5554"),
        ({"devices": TWO}, "adb:other", "no phone other. It sees: R58M, emulator-5554"),
        ({"devices": {"R58M": "unauthorized"}}, "adb", "accept the prompt"),
        ({"devices": {"R58M": "offline"}}, "adb", "`offline`"),
        ({"devices": {"R58M": "no permissions (missing udev rules?); see [x]"}}, "adb", "plugdev"),
        ({"packages": []}, "adb", "does not have the leafedge app"),
    ],
)
def test_a_phone_that_is_not_ready_gets_one_message(phones, bench, state, device, words):
    home = phones(**state)
    printed, results = bench(2, device)
    assert words in printed
    assert not results
    assert "push" not in (home / "calls").read_text()


def test_a_missing_adb_is_named(bench, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "adb is not on the PATH" in bench(2)[0]


@pytest.mark.parametrize("device", ["adb:emulator-5554", "adb"])
def test_one_of_several_phones_is_chosen(phones, bench, monkeypatch, device):
    home = phones(devices=TWO)
    monkeypatch.setenv("ANDROID_SERIAL", "emulator-5554" if device == "adb" else "R58M")
    assert bench(device=device, data=())[1]
    assert "R58M" not in (home / "calls").read_text()


def test_unplugging_keeps_finished_results_and_writes_no_partial_one(phones, bench):
    phones(fault="unplugged", faulty_model="model-fp32.tflite")
    printed, results = bench(1)
    assert "R58M was disconnected" in printed
    assert set(results) == {"int8"}


@pytest.mark.parametrize(
    ("fault", "words", "pushes"),
    [("unplugged in push", "was disconnected", 1), ("full", "No space left", 2)],
)
def test_a_failed_push_is_explained(phones, bench, fault, words, pushes):
    home = phones(fault=fault)
    printed, results = bench(1, data=())
    assert words in printed
    assert not results
    assert (home / "calls").read_text().count(" push ") == pushes


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("self-test", "fails its self-test"),
        ("crash", "Process crashed"),
        ("late crash", "Process crashed"),
        ("short", "not what this leafedge expects"),
        ("shuffled", "not what this leafedge expects"),
        ("newer", "not what this leafedge expects"),
    ],
)
def test_a_variant_that_fails_has_no_result_and_the_next_runs(phones, bench, fault, words):
    home = phones(fault=fault, faulty_model="model-int8.tflite")
    printed, results = bench(1)
    assert words in printed
    assert set(results) == {"fp32"}
    assert not left_on(home)
    assert (home / "calls").read_text().count("force-stop") == 2


def test_a_bundle_for_another_target_is_refused(phones, bench):
    phones()
    onnx = Path(__file__).parents[1] / "fixtures/version-1/bundle"
    assert "export --target android" in bench(2, bundle=onnx, data=())[0]
