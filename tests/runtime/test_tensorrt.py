import ctypes
import importlib.util
import inspect
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from runtime import fake_gpu

import leafedge
from leafedge.cli import checkup as doctor
from leafedge.data.drawn import draw_leaf
from leafedge.formats.bundle import read_bundle
from leafedge.runtime.backends import cuda
from leafedge.runtime.backends import tensorrt_engine as tensorrt
from leafedge.runtime.backends.tensorrt_engine import build_plan

LEAF = draw_leaf("bean/rust", "lab", 999)


@pytest.fixture
def rtx():
    return pytest.importorskip("tensorrt_rtx", reason="TensorRT-RTX is for x86-64 Linux")


@pytest.fixture
def bundle(monkeypatch, tmp_path):
    monkeypatch.setenv("LEAFEDGE_CACHE", str(tmp_path))
    return fake_gpu.jetson_bundle(tmp_path / "bundle")


def test_each_variant_builds_into_a_real_engine(bundles, rtx):
    folder = bundles("jetson")
    variants = read_bundle(folder).variants
    assert {"fp16", "fp32"} <= {variant.precision for variant in variants}
    for variant in variants:
        plan = build_plan(rtx, tensorrt._logger(rtx), folder / variant.files[0], variant.precision)
        assert len(plan) > 100_000 and not variant.verified_on_target


def test_the_fakes_have_the_names_and_signatures_of_the_real_bindings(rtx):
    building = "Builder IBuilderConfig OnnxParser INetworkDefinition ILayer LayerType"
    running = "Runtime ICudaEngine IExecutionContext DataType TensorIOMode"
    for name in (*building.split(), *running.split()):
        for member, fake in vars(getattr(fake_gpu, name)).items():
            is_absent = member.startswith("_") or member == "set_output_type"  # 8.6 to 10 have it
            real = None if is_absent else getattr(getattr(rtx, name), member)
            if real and inspect.isfunction(fake):
                assert list(inspect.signature(fake).parameters) in calls_allowed_by(real), member


def calls_allowed_by(binding):
    """Each overload's parameter names, with and without those that have a default."""
    for signature in re.findall(r"\((self: .*)\) ->", binding.__doc__):
        parameters = [each for each in signature.split(", ") if re.match(r"\w+: ", each)]
        for kept in (parameters, [each for each in parameters if " = " not in each]):
            yield [each.partition(":")[0] for each in kept]


def test_each_driver_call_is_as_cudas_header_declares_it(bundle, monkeypatch):
    nvidia = importlib.util.find_spec("nvidia")
    folders = nvidia.submodule_search_locations if nvidia else []
    header = next((h for each in folders for h in Path(each).glob("*/include/cuda.h")), None)
    if not header:
        pytest.skip("no package here brings cuda.h")
    fake_gpu.install(monkeypatch, "10.3.0")
    driver, calls = cuda.load_driver(), {}

    class Recorder:
        def __getattr__(self, name):
            return lambda *given: (calls.update({name: given}), getattr(driver, name)(*given))[1]

    monkeypatch.setattr(cuda, "load_driver", Recorder)
    leafedge.load(bundle)._engine._gpu.release()
    text = header.read_text()
    for name, given in calls.items():
        plain = name.removesuffix("_v2")
        assert bool(re.search(rf"#define {plain}\s.*{plain}_v2\b", text)) == (name != plain), name
        declared = re.search(rf"CUresult CUDAAPI {plain}\((.*)\);", text)[1].split(",")
        for parameter, value in zip(declared, given, strict=True):
            is_int = bool(
                re.fullmatch(r" ?(unsigned int|int|CUdevice(_attribute)?) \w+", parameter)
            )
            assert is_int == isinstance(value, ctypes.c_int | ctypes.c_uint), (name, parameter)
    assert len(calls) == 15


def test_without_a_gpu_it_runs_on_onnx_runtime_and_says_so(bundle, caplog, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    assert leafedge.load(bundle).runtime["runtime"] == "ONNX Runtime"
    assert "runs on ONNX Runtime" in caplog.text


@pytest.mark.parametrize(
    ("release", "message"),
    [(36, "--system-site-packages"), (35, "JetPack 5 .* too old"), (32, "JetPack 4 .* too old")],
)
def test_a_jetson_never_falls_back_to_its_cpu(bundle, monkeypatch, tmp_path, release, message):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    fake_gpu.become_a_jetson(monkeypatch, tmp_path, release)
    with pytest.raises(leafedge.InputError, match=message):
        leafedge.load(bundle)


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        ("8.6.2", {"EXPLICIT_BATCH", "FP16", "OBEY_PRECISION_CONSTRAINTS", "TF32"}),
        ("10.3.0", {"STRONGLY_TYPED", "TF32"}),
        ("10.16.2", {"STRONGLY_TYPED", "TF32"}),
        ("11.1.0", {"STRONGLY_TYPED", "TF32"}),
    ],
)
def test_each_version_gets_its_own_flags_and_gives_the_right_answer(
    bundles, monkeypatch, tmp_path, version, flags
):
    monkeypatch.setenv("LEAFEDGE_CACHE", str(tmp_path))
    trt = fake_gpu.install(monkeypatch, version)
    model = leafedge.load(bundles("jetson"))
    assert trt.builds == [flags] and model.runtime["runtime"] == "TensorRT"
    expected = leafedge.load(bundles("cpu"), precision="fp32").predict(LEAF).probabilities
    assert model.predict(LEAF).probabilities == pytest.approx(expected, abs=0.02)


SQUARES = """<ir_version: 8, opset_import: ["" : 17]>
squares (uint8[1, 2] image) => (float[1, 2] logits) {
    half = Cast<to = 10>(image)
    body = Add(half, half)
    full = Cast<to = 1>(body)
    logits = Mul(full, full)
}"""


@pytest.mark.parametrize("version", ["8.6.2", "10.3.0", "11.1.0"])
@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_layer_left_in_fp32_does_not_overflow(monkeypatch, tmp_path, version, precision):
    fake_gpu.install(monkeypatch, version)
    onnx.save(onnx.parser.parse_model(SQUARES), tmp_path / "model.onnx")
    engine = tensorrt.TensorRtEngine(tmp_path / "model.onnx", precision)
    assert engine.run(np.uint8([[3, 200]]))["logits"].tolist() == [[36, 160_000]]


def test_the_layers_to_constrain_are_those_that_a_real_parser_types_as_fp32(bundles, rtx):
    builder = rtx.Builder(tensorrt._logger(rtx))
    parser = rtx.OnnxParser(network := builder.create_network(0), tensorrt._logger(rtx))
    assert parser.parse((bundles("jetson") / "model-fp16.onnx").read_bytes())
    constrained = {layer.name for layer in tensorrt._fp32_layers(rtx, network)}
    kinds = rtx.LayerType.CONVOLUTION, rtx.LayerType.MATRIX_MULTIPLY, rtx.LayerType.ELEMENTWISE
    found = {
        (layer.get_output(0).dtype.name, layer.name in constrained)
        for layer in network
        if layer.type in kinds
    }
    assert found == {("FLOAT", True), ("HALF", False)}


def test_int8_is_in_the_form_that_tensorrt_8_reads(bundles, monkeypatch):
    fake_gpu.install(monkeypatch, "8.6.2")
    assert leafedge.load(bundles("jetson"), precision="int8").runtime["runtime"] == "TensorRT"
    nodes = onnx.load(next(bundles("jetson").glob("model-int8*.onnx"))).graph.node
    read = [name for node in nodes if node.op_type in ("Conv", "Add") for name in node.input]
    pairs = [node.output[0] for node in nodes if node.op_type == "DequantizeLinear"]
    assert max(map(read.count, pairs)) == 1


def test_a_failed_build_is_tried_again_only_by_doctor(bundle, monkeypatch, caplog):
    trt = fake_gpu.install(monkeypatch, "10.3.0", lacks_memory=True)
    assert leafedge.load(bundle).runtime["compute"] == "fp32" and len(trt.builds) == 2
    trt.lacks_memory = False
    caplog.clear()
    assert leafedge.load(bundle).runtime["compute"] == "fp32" and len(trt.builds) == 2
    assert "could not build" in caplog.text and "leafedge doctor" in caplog.text
    assert "happens once" not in caplog.text
    monkeypatch.setattr(doctor, "examine_library", lambda it, **_: doctor.Finding("ok", "", ""))
    assert "FAILED" not in str(list(doctor.examine(bundle)))
    assert leafedge.load(bundle).runtime["compute"] == "fp16"


def test_a_plan_is_rebuilt_only_when_damaged_or_stale(bundle, monkeypatch, tmp_path, caplog):
    trt = fake_gpu.install(monkeypatch, "10.3.0")
    leafedge.load(bundle), leafedge.load(bundle)
    assert len(trt.builds) == caplog.text.count("can take minutes") == 1
    (plan,) = tmp_path.rglob("*.plan")
    plan.write_bytes(plan.read_bytes()[:-1])
    leafedge.load(bundle)
    assert len(trt.builds) == 2
    upgraded = fake_gpu.install(monkeypatch, "10.7.0")
    leafedge.load(bundle)
    assert len(upgraded.builds) == 1


def test_buffers_are_reused_and_an_answer_outlives_the_next(bundle, monkeypatch):
    fake_gpu.install(monkeypatch, "10.3.0")
    model, driver = leafedge.load(bundle), cuda.load_driver()
    allocated, pixels = len(driver.memory), model._model.preprocessing.load(LEAF)[None]
    first, second = model._engine.run(pixels), model._engine.run(255 - pixels)
    assert len(driver.memory) == allocated and (first["logits"] != second["logits"]).any()


def test_fp16_that_overflows_on_the_device_gives_way_to_fp32(bundle, monkeypatch, caplog):
    trt = fake_gpu.install(monkeypatch, "10.3.0", fp16_overflows=True)
    assert leafedge.load(bundle).runtime["compute"] == "fp32"
    assert "NaN" in caplog.text and "Using tensorrt-fp32" in caplog.text
    assert trt.builds == [{"STRONGLY_TYPED", "TF32"}, {"STRONGLY_TYPED"}]


def test_an_old_tensorrt_is_named(bundle, monkeypatch):
    fake_gpu.install(monkeypatch, "8.5.2")
    with pytest.raises(leafedge.InputError, match=r"8\.6 or later, and this is 8\.5\.2"):
        leafedge.load(bundle)


def test_the_real_driver_copies_to_the_gpu_and_back_on_any_thread():
    try:
        gpu = cuda.Gpu()
    except cuda.CudaError as error:
        pytest.skip(f"needs a GPU: {error}")
    sent, address = gpu.allocate((3, 1000), np.dtype("float32"))
    received, _ = gpu.allocate(sent.shape, sent.dtype)
    sent[...], received[...] = np.arange(sent.size).reshape(sent.shape), -1

    def copy():
        gpu.make_current()
        gpu.upload(sent, address)
        gpu.download(received, address)
        gpu.wait()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(copy).result()
    assert received.ravel().tolist() == list(range(3000))
    assert re.fullmatch(r".+ \(sm_\d{2,3}\)", gpu.describe())
    gpu.release()


def test_on_a_real_gpu(bundles):
    pytest.importorskip("tensorrt", reason="needs TensorRT and a GPU")
    model = leafedge.load(bundles("jetson"), precision="fp32")
    if model.runtime["runtime"] != "TensorRT":
        pytest.skip("needs a GPU")
    expected = leafedge.load(bundles("cpu"), precision="fp32").predict(LEAF).probabilities
    assert model.predict(LEAF).probabilities == pytest.approx(expected, abs=0.001)
