import sys

import pytest
from runtime import fake_gpu

import leafedge
from leafedge.data.drawn import draw_leaf
from leafedge.formats.bundle import read_bundle
from leafedge.runtime.engines import cuda, tensorrt
from leafedge.runtime.engines.tensorrt_plan import build_plan

LEAF = draw_leaf("bean/rust", "lab", 999)


@pytest.fixture
def rtx():
    return pytest.importorskip("tensorrt_rtx", reason="TensorRT-RTX is for x86-64 Linux")


@pytest.fixture
def jetson(bundles, monkeypatch, tmp_path):
    """Installs a fake TensorRT of some version, and gives it with the bundle."""
    bundle = bundles("jetson")
    monkeypatch.setenv("LEAFEDGE_CACHE", str(tmp_path))

    def install(version, **faults):
        driver = fake_gpu.Driver()
        monkeypatch.setattr(cuda, "load_driver", lambda: driver)
        monkeypatch.setitem(sys.modules, "tensorrt", fake_gpu.TensorRT(version, driver, **faults))
        return sys.modules["tensorrt"], bundle

    return install


def test_each_variant_builds_into_a_real_engine(bundles, rtx):
    folder = bundles("jetson")
    variants = read_bundle(folder).variants
    assert {"fp16", "fp32"} <= {variant.precision for variant in variants}
    for variant in variants:
        plan = build_plan(rtx, tensorrt._logger(rtx), folder / variant.files[0], variant.precision)
        assert len(plan) > 100_000 and not variant.verified_on_target


def test_the_fakes_have_only_names_that_the_real_bindings_have(rtx):
    for name in ("ICudaEngine", "IExecutionContext", "DataType", "TensorIOMode"):
        faked = {each for each in vars(getattr(fake_gpu, name)) if not each.startswith("_")}
        assert faked <= set(dir(getattr(rtx, name)))


def test_without_a_gpu_it_runs_on_onnx_runtime_and_says_so(bundles, caplog, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    assert leafedge.load(bundles("jetson")).runtime["runtime"] == "ONNX Runtime"
    assert "runs on ONNX Runtime" in caplog.text


def test_a_jetson_never_falls_back_to_its_cpu(bundles, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setattr(tensorrt, "_JETSON_RELEASE", tmp_path)
    with pytest.raises(leafedge.InputError, match="--system-site-packages"):
        leafedge.load(bundles("jetson"))


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        ("8.6.2", {"EXPLICIT_BATCH", "FP16", "TF32"}),
        ("10.3.0", {"FP16", "TF32"}),
        ("10.16.2", {"STRONGLY_TYPED", "TF32"}),
        ("11.1.0", {"STRONGLY_TYPED", "TF32"}),
    ],
)
def test_each_version_gets_its_own_flags_and_gives_the_right_answer(
    jetson, bundles, version, flags
):
    trt, bundle = jetson(version)
    model = leafedge.load(bundle)
    assert trt.builds == [flags] and model.runtime["runtime"] == "TensorRT"
    expected = leafedge.load(bundles("cpu"), precision="fp32").predict(LEAF).probabilities
    assert model.predict(LEAF).probabilities == pytest.approx(expected, abs=0.02)


def test_a_plan_is_rebuilt_only_when_damaged_or_stale(jetson, tmp_path):
    trt, bundle = jetson("10.3.0")
    leafedge.load(bundle), leafedge.load(bundle)
    assert len(trt.builds) == 1
    (plan,) = tmp_path.rglob("*.plan")
    plan.write_bytes(plan.read_bytes()[:-1])
    leafedge.load(bundle)
    assert len(trt.builds) == 2
    upgraded, _ = jetson("10.13.0")
    leafedge.load(bundle)
    assert len(upgraded.builds) == 1


def test_fp16_that_overflows_on_the_device_gives_way_to_fp32(jetson, caplog):
    _, bundle = jetson("10.3.0", fp16_overflows=True)
    assert leafedge.load(bundle).runtime["compute"] == "fp32"
    assert "NaN" in caplog.text and "Using tensorrt-fp32" in caplog.text


def test_an_old_jetpack_is_named(jetson):
    _, bundle = jetson("8.5.2")
    with pytest.raises(leafedge.InputError, match="JetPack 6"):
        leafedge.load(bundle)


def test_on_a_real_gpu(bundles):
    pytest.importorskip("tensorrt", reason="needs TensorRT and a GPU")
    model = leafedge.load(bundles("jetson"), precision="fp32")
    if model.runtime["runtime"] != "TensorRT":
        pytest.skip("needs a GPU")
    expected = leafedge.load(bundles("cpu"), precision="fp32").predict(LEAF).probabilities
    assert model.predict(LEAF).probabilities == pytest.approx(expected, abs=0.001)
