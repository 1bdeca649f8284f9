"""An FP16 variant computes in 16 bits where the CPU can, and in FP32 if its self-test fails."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ai_edge_litert.tools import flatbuffer_utils

import leafedge
from leafedge.formats.bundle import read_bundle
from leafedge.runtime import loader
from leafedge.runtime.backends import open_engine, tflite_engine

STORED = Path(__file__).parents[1] / "fixtures/version-1/bundle"


@pytest.mark.parametrize(
    ("gated_in", "error", "computed_in"),
    [("f32", 0.01, "bf16"), ("f32", 0.1, "f32"), ("bf16", 0.1, "bf16"), ("bf16", 0.5, "f32")],
)
def test_bfloat16_may_err_more_only_if_the_gate_ran_in_it(
    monkeypatch, tmp_path, gated_in, error, computed_in
):
    bundle = shutil.copytree(STORED, tmp_path / "bundle")
    document = json.loads((bundle / "bundle.json").read_text())
    document["variants"][0] |= {"precision": "fp16", "checked_with": {"compute": gated_in}}
    (bundle / "bundle.json").write_text(json.dumps(document))

    def with_error(outputs):
        logits = outputs["logits"]
        return outputs | {"logits": logits + error * max(logits.std(), 1)}

    def open_on_a_cpu_with_bfloat16(format, path, precision, *others):
        engine = open_engine(format, path, precision, *others)
        if precision == "fp16":
            run, engine.info["compute"] = engine.run, "bf16"
            engine.run = lambda image: with_error(run(image))
        return engine

    monkeypatch.setattr(loader, "open_engine", open_on_a_cpu_with_bfloat16)
    assert leafedge.load(bundle).runtime["compute"] == computed_in


def test_an_engine_that_stays_in_bfloat16_is_given_up(monkeypatch):
    asked = []

    def open_wrongly(format, path, precision, *others):
        asked.append(precision)
        assert len(asked) < 5
        return SimpleNamespace(info={"compute": "bf16"}, run=lambda image: {})

    monkeypatch.setattr(loader, "open_engine", open_wrongly)
    bundle = read_bundle(STORED)
    with pytest.raises(leafedge.LeafedgeError, match="fails its self-test"):
        loader.verified_engine(STORED, bundle, replace(bundle.variants[0], precision="fp16"), 1)
    assert asked == ["fp16", "fp32"]


def test_openvino_uses_bfloat16_for_fp16_and_never_for_fp32():
    if "avx512_bf16" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no bfloat16 arithmetic")
    full, half = (
        open_engine("openvino", STORED / "model-fp32.onnx", precision)
        for precision in ("fp32", "fp16")
    )
    assert (full.info["compute"], half.info["compute"]) == ("f32", "bf16")
    image = read_bundle(STORED).model.preprocessing.load(STORED.with_name("leaf.png"))[None]
    assert 0 < np.abs(full.run(image)["logits"] - half.run(image)["logits"]).max() < 0.5


def test_litert_is_told_that_only_the_fp16_model_may_use_fp16_arithmetic(bundles, monkeypatch):
    """tests/arm shows that it then does."""
    folder = bundles("android")
    monkeypatch.setattr(tflite_engine, "describe_machine", lambda: {"cpu_features": "asimdhp"})
    for precision, hint, compute in (("fp16", b"fp16accfp16", "f16"), ("fp32", None, "f32")):
        model = flatbuffer_utils.read_model(folder / f"model-{precision}.tflite")
        metadata = {each.name: bytes(model.buffers[each.buffer].data) for each in model.metadata}
        assert metadata.get(b"reduced_precision_support") == hint
        assert leafedge.load(folder, precision=precision).runtime["compute"] == compute
