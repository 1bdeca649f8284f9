import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
from commands import leafedge as cli

import leafedge
from leafedge.convert import candidates
from leafedge.convert.gate import Pair, judge
from leafedge.convert.jobs import run_converter
from leafedge.convert.onnx import tensorrt_faults
from leafedge.convert.photos import choose_photos
from leafedge.errors import ExportError
from leafedge.formats.bundle import read_bundle
from leafedge.formats.manifest import Manifest
from leafedge.formats.run import RUN, read_run
from leafedge.runtime.predictor import Predictor
from leafedge.train.engines import TorchEngine
from leafedge.train.runs import load_run

FORMATS = {"cpu": "onnx", "intel": "openvino", "android": "tflite", "jetson": "tensorrt"}


@pytest.mark.parametrize("target", FORMATS)
def test_fp32_answers_as_the_trained_model_does(bundles, tiny_run, target):
    run, model = load_run(tiny_run)
    trained = Predictor(TorchEngine(model), run.model)
    exported = leafedge.load(bundles(target), precision="fp32")
    for photo in Manifest.load(tiny_run).in_split("val"):
        expected, found = trained.predict(photo.path), exported.predict(photo.path)
        assert found.probabilities == pytest.approx(expected.probabilities, abs=0.001)
        assert (found.status, found.reason) == (expected.status, expected.reason)
    bundle = read_bundle(bundles(target))
    assert bundle.model.decoder.startswith("hilead") and bundle.model.outputs["crop_logits"] == (
        1,
        2,
    )
    assert {variant.format for variant in bundle.variants} == {FORMATS[target]}
    assert all(variant.gate.regions.keys() == {"lab", "field"} for variant in bundle.variants)


@pytest.mark.parametrize("target", ["cpu", "intel", "android"])
def test_int8_is_really_quantised(bundles, target):
    folder = bundles(target)
    sizes = {
        variant.precision: (folder / variant.files[-1]).stat().st_size
        for variant in read_bundle(folder).variants
    }
    assert sizes["int8"] < 0.45 * sizes["fp32"]


def test_int8_for_onnx_runtime_is_not_int8_for_tensorrt(bundles):
    (for_cpu,), (for_gpu,) = (bundles(each).glob("model-int8*.onnx") for each in ("cpu", "jetson"))
    assert tensorrt_faults(onnx.load(for_cpu)) and not tensorrt_faults(onnx.load(for_gpu))


def test_calibration_and_the_gate_never_share_a_photo_or_touch_the_test_split(tiny_run):
    manifest = Manifest.load(tiny_run)
    photos = choose_photos(manifest, load_run(tiny_run)[0].model.labels)
    assert {photo.split for photo in photos.calibration} == {"train"}
    assert set(manifest.in_split("val")) <= set(photos.gate)
    assert not set(photos.gate) & {*photos.calibration, *manifest.in_split("test")}


def pairs(region, count, broken=0, confident=True):
    truths = [f"bean/{'abcd'[index % 4]}" for index in range(count)]
    return [
        Pair(region, f"{region}{i}", truth, truth, "bean/x" if i < broken else truth, confident, 0)
        for i, truth in enumerate(truths)
    ]


@pytest.mark.parametrize(
    ("field", "verdict"),
    [
        (pairs("field", 200), "passed"),
        (pairs("field", 200, broken=4), "inconclusive"),
        (pairs("field", 20, broken=2), "inconclusive"),
        (pairs("field", 200, broken=20, confident=False), "failed"),
        ([replace(pair, truth=None) for pair in pairs("field", 100, broken=6)], "failed"),
    ],
)
def test_one_harmed_region_decides_the_gate(field, verdict):
    gate = judge(pairs("lab", 2000) + field, 0.01)
    assert (gate.verdict, gate.regions["lab"].verdict) == (verdict, "passed")


@pytest.fixture
def ruined_int8(bundles, monkeypatch):
    """Conversion is replaced by copies of real files, whose INT8 weights are shuffled."""
    folder = bundles("cpu")

    def convert(function, out, **_):
        if function == "trace.to_onnx":
            return shutil.copy(folder / "model-fp32.onnx", out)
        model = onnx.load(next(folder.glob("model-int8*.onnx")))
        for tensor in model.graph.initializer:
            if tensor.data_type == onnx.TensorProto.INT8 and len(tensor.dims) == 4:
                shuffled = np.random.default_rng(0).permuted(onnx.numpy_helper.to_array(tensor))
                tensor.CopyFrom(onnx.numpy_helper.from_array(shuffled, tensor.name))
        return onnx.save(model, out)

    monkeypatch.setattr(candidates, "run_converter", convert)


@pytest.mark.parametrize("target", ["cpu", "jetson"])
def test_a_ruined_quantisation_leaves_the_earlier_bundle(
    ruined_int8, tiny_run, bundles, tmp_path, target
):
    out = shutil.copytree(bundles("cpu"), tmp_path / "bundle")
    command = ["export", tiny_run, "--target", target, "--precision", "int8", "--out", out]
    error = cli(*command, exit_code=1).stderr.splitlines()[-1]
    assert "no bundle was written" in error and ("in lab" in error or "in field" in error)
    assert read_bundle(out) == read_bundle(bundles("cpu"))


def test_auto_tries_mixed_precision_and_then_falls_back(ruined_int8, tiny_run, tmp_path):
    told = cli(
        "export", tiny_run, "--target", "rpi", "--format", "onnx", "--out", tmp_path / "b"
    ).stderr
    assert "refused int8:" in told and "refused int8 with sensitive layers in float:" in told
    assert [variant.precision for variant in read_bundle(tmp_path / "b").variants] == ["fp32"]


def test_a_model_that_crashes_its_runtime_gives_way(ruined_int8, tiny_run, tmp_path, monkeypatch):
    open_engine = candidates.open_engine

    def divide_by_zero(_):
        raise RuntimeError("Node number 1002 (DIV) failed to invoke.")

    def open_crashing(format, path, precision):
        engine = open_engine(format, path, precision)
        engine.run = divide_by_zero if precision == "int8" else engine.run
        return engine

    monkeypatch.setattr(candidates, "open_engine", open_crashing)
    told = cli("export", tiny_run, "--target", "cpu", "--out", tmp_path / "b").stderr
    assert "refused int8: its runtime cannot run it: Node number 1002" in told
    assert [variant.precision for variant in read_bundle(tmp_path / "b").variants] == ["fp32"]


def test_moved_photos_mean_agreement_only_until_data_relocates_them(
    ruined_int8, tiny_run, drawn, tmp_path, monkeypatch
):
    shutil.copytree(tiny_run, tmp_path / "deeper/runs/moved")
    monkeypatch.chdir(tmp_path / "deeper")
    assert (
        "Give --data" in cli("export", "--target", "cpu", "--precision", "int8", exit_code=2).stderr
    )
    assert "the newest run, runs/moved" in cli("export", "--target", "cpu").stderr
    (variant,) = read_bundle(tmp_path / "deeper/bundles/moved-cpu").variants
    assert (variant.precision, variant.gate.verdict) == ("fp32", "numerical agreement only")
    cli("export", "--target", "cpu", "--data", drawn[0], "--data", drawn[1], "--with-tests")
    (variant,) = read_bundle(tmp_path / "deeper/bundles/moved-cpu").variants
    assert variant.gate.verdict == "passed"
    packed = Manifest.load(tmp_path / "deeper/bundles/moved-cpu/tests").photos
    assert {p.id for p in packed} == {p.id for p in Manifest.load(tiny_run).in_split("test")}


def test_a_heavy_run_for_a_small_device_prints_the_distill_command(ruined_int8, tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "my run")
    description = read_run(run)
    RUN.write(replace(description, origin=replace(description.origin, gmacs=6)), run / "run.json")
    told = cli("export", run, "--target", "rpi", "--format", "onnx", "--out", tmp_path / "b").stderr
    assert f"leafedge distill '{run}'" in told


def test_a_converters_crash_is_one_message(tmp_path):
    (tmp_path / "bad.onnx").write_text("not a model")
    with pytest.raises(ExportError, match=r"converter failed \(.*\)\. Its full output is in"):
        run_converter("onnx.to_fp16", source=tmp_path / "bad.onnx", out=tmp_path / "out.onnx")
