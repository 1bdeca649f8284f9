"""Converts float TFLite to FP16 and INT8."""

import re
from pathlib import Path

import numpy as np
from ai_edge_litert.schema_py_generated import BufferT, MetadataT
from ai_edge_litert.schema_py_generated import BuiltinOperator as Code
from ai_edge_litert.tools import flatbuffer_utils
from ai_edge_quantizer import Quantizer, qtyping, recipe
from ai_edge_quantizer.utils.tfl_flatbuffer_utils import get_op_scope, read_model

from leafedge.runtime.backends import CalibrationInputs, Conversion
from leafedge.runtime.backends.float_layers import Node, float_nodes
from leafedge.runtime.backends.tflite_engine import FP16_KEY, FP16_VALUE

_OP = qtyping.TFLOperationName


def convert(job: Conversion) -> None:
    if job.precision == "fp16":
        quantiser = Quantizer(job.source)
        weights = qtyping.TensorQuantizationConfig(num_bits=16, dtype=qtyping.TensorDataType.FLOAT)
        half = qtyping.OpQuantizationConfig(weight_tensor_config=weights, explicit_dequantize=True)
        quantiser.update_quantization_recipe(".*", _OP.ALL_SUPPORTED, half, "float_casting")
    elif job.mixed or not job.calibration:  # each layer scales its own float input
        quantiser = Quantizer(job.source, recipe.dynamic_wi8_afp32())
    else:
        quantiser = Quantizer(job.source, recipe.static_wi8_ai8())
    # The quantiser takes operations only as a pattern, so this one lists their exact names.
    names = "|".join(f"^{re.escape(name)}$" for name in _float_nodes(job.source))
    for scope, operation in [(".*", _OP.INPUT), (".*", _OP.OUTPUT), (names, _OP.ALL_SUPPORTED)]:
        quantiser.update_quantization_recipe(scope, operation, algorithm_key="no_quantize")
    ranges = None
    if quantiser.need_calibration and job.calibration:
        feeds = CalibrationInputs([{"image": image[None]} for image in np.load(job.calibration)])
        ranges = quantiser.calibrate({"serving_default": feeds}, num_threads=2)
    quantiser.quantize(ranges).export_model(job.out, overwrite=True)
    if job.precision == "fp16":
        _allow_fp16_arithmetic(job.out)


def _allow_fp16_arithmetic(path: Path) -> None:
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(path.read_bytes()))
    model.metadata = [*(model.metadata or ()), MetadataT(FP16_KEY, len(model.buffers))]
    model.buffers.append(BufferT(np.frombuffer(FP16_VALUE, np.uint8)))
    flatbuffer_utils.write_model(model, path)


def _float_nodes(source: Path) -> list[str]:
    model = read_model(source)
    graph, codes = model.subgraphs[0], [code.builtinCode for code in model.operatorCodes]
    nodes = [
        Node(
            name=get_op_scope(op, graph.tensors),
            inputs=op.inputs,
            outputs=op.outputs,
            is_convolution=codes[op.opcodeIndex] in (Code.CONV_2D, Code.DEPTHWISE_CONV_2D),
            is_product=codes[op.opcodeIndex] in (Code.FULLY_CONNECTED, Code.BATCH_MATMUL),
        )
        for op in graph.operators
    ]
    return float_nodes(nodes, graph.outputs)
