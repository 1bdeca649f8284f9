"""Converts float ONNX to OpenVINO IR."""

from typing import Any

import numpy as np
import onnx

from leafedge._support.optional import require
from leafedge.runtime.backends import CalibrationInputs, Conversion
from leafedge.runtime.backends.float_layers import (
    Node,
    float_nodes,
    is_transformer,
    sensitive_layers,
)


def convert(job: Conversion) -> None:
    openvino, source = require("openvino", "openvino"), onnx.load(job.source)
    model = openvino.convert_model(job.source)
    if job.precision == "int8" and not job.calibration:
        nncf = require("nncf", "train")
        ignored = nncf.IgnoredScope(names=_float_nodes(model), validate=False)
        model = nncf.compress_weights(model, ignored_scope=ignored)
    elif job.precision == "int8" and job.calibration:
        nncf, images = require("nncf", "train"), np.load(job.calibration)
        excluded = _float_nodes(model) + (sensitive_layers(job.source, images) if job.mixed else [])
        model = nncf.quantize(
            model,
            nncf.Dataset(CalibrationInputs(list(images[:, None]))),
            subset_size=len(images),
            preset=nncf.QuantizationPreset.MIXED,
            model_type=nncf.ModelType.TRANSFORMER if is_transformer(source) else None,
            ignored_scope=nncf.IgnoredScope(names=excluded, validate=False),
        )
    # An output inherits the names of the nodes that were folded into it.
    for output, named in zip(model.outputs, source.graph.output, strict=True):
        output.get_tensor().set_names({named.name})
    openvino.save_model(model, job.out, compress_to_fp16=job.precision == "fp16")


def _float_nodes(model: Any) -> list[str]:
    nodes = [
        Node(
            name=op.get_friendly_name(),
            inputs=[each.get_node().get_name() for each in op.input_values()],
            outputs=[op.get_name()],
            is_convolution=op.get_type_name() in ("Convolution", "GroupConvolution"),
            is_product=op.get_type_name() == "MatMul",
        )
        for op in model.get_ordered_ops()
    ]
    return float_nodes(nodes, [result.get_name() for result in model.get_results()])
