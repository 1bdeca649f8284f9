"""Traces a run's torch model into the float file that a converter starts from."""

from collections.abc import Callable
from pathlib import Path

import onnx
import torch

from leafedge._support.errors import ExportError
from leafedge._support.optional import require
from leafedge.exporting.trace_onnx import join_onnx
from leafedge.formats.model import ModelSpec
from leafedge.runtime.backends import OPSET
from leafedge.training.trained import load_trained

INPUT = "image"
IR_VERSION = 8  # older ONNX Runtime builds refuse newer ones


def trace_run(folder: Path, out: Path, trust_checkpoint: bool) -> None:
    run, model = load_trained(folder, trust_checkpoint)
    if run.architecture.source == "onnx":
        join_onnx(model, run.model, INPUT, out)
    else:
        TRACERS[out.suffix](model.requires_grad_(False), run.model, out)


def to_onnx(model: torch.nn.Module, spec: ModelSpec, out: Path, folded: bool = True) -> None:
    example = _example(spec)
    # The TorchScript exporter is deprecated, but the newer one silently raises the opset.
    torch.onnx.export(
        model,
        (example,),
        str(out),
        input_names=[INPUT],
        output_names=list(model(example)),
        opset_version=OPSET,
        do_constant_folding=folded,
        dynamo=False,
    )
    graph = onnx.load(out)
    if (opset := graph.opset_import[0].version) != OPSET:
        raise ExportError(f"the ONNX exporter wrote opset {opset} instead of {OPSET}")
    graph.ir_version = IR_VERSION
    onnx.checker.check_model(graph)
    onnx.save(graph, out)


def _to_tflite(model: torch.nn.Module, spec: ModelSpec, out: Path) -> None:
    inputs = {INPUT: _example(spec)}
    require("litert_torch", "train").convert(model, sample_kwargs=inputs).export(str(out))


def _example(spec: ModelSpec) -> torch.Tensor:
    return torch.zeros(1, spec.preprocessing.height, spec.preprocessing.width, 3, dtype=torch.uint8)


TRACERS: dict[str, Callable[[torch.nn.Module, ModelSpec, Path], None]] = {
    ".onnx": to_onnx,
    ".tflite": _to_tflite,
}
