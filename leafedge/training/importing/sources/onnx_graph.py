"""Edits of an ONNX graph: a standard input, an earlier output, the opset, and joining graphs."""

import math
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy

import onnx
from onnx import TensorProto, helper

from leafedge.runtime.backends import OPSET

PIXELS, RESULT = "leafedge.pixels", "leafedge.result"
LAYERS = ("Conv", "Gemm", "MatMul")


def inputs_of(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """Old files list their weights as inputs too."""
    weights = {each.name for each in model.graph.initializer}
    return [each for each in model.graph.input if each.name not in weights]


def shape_of(value: onnx.ValueInfoProto) -> list[int]:
    """0 stands for a size that is not fixed."""
    return [max(side.dim_value, 0) for side in value.type.tensor_type.shape.dim]


def with_standard_input(
    model: onnx.ModelProto, size: tuple[int, int], channels_last: bool, keep_type: bool
) -> onnx.ModelProto:
    """It takes one float32 NCHW picture. `keep_type` casts that to what the graph took before."""
    model, (old,) = deepcopy(model), inputs_of(model)
    kind = old.type.tensor_type.elem_type if keep_type else TensorProto.FLOAT
    steps: list[tuple[str, dict]] = [("Transpose", {"perm": [0, 2, 3, 1]})] * channels_last
    steps += [("Round", {})] * (kind == TensorProto.UINT8)
    steps += [("Cast", {"to": kind})] * (kind != TensorProto.FLOAT)
    nodes = _chain(PIXELS, steps, old.name) + list(model.graph.node)
    pixels = helper.make_tensor_value_info(PIXELS, TensorProto.FLOAT, [1, 3, size[1], size[0]])
    return _rebuilt(model, nodes, pixels, [each.name for each in model.graph.output])


def with_outputs(model: onnx.ModelProto, names: Sequence[str]) -> onnx.ModelProto:
    """Without the nodes and weights that these tensors do not need."""
    return _rebuilt(model, list(model.graph.node), model.graph.input[0], names)


def ending_at(model: onnx.ModelProto, tensor: str, width: int, log: bool) -> onnx.ModelProto:
    """Its one output is `tensor`, or its logarithm, as a float32 row."""
    steps: list[tuple[str, dict]] = [("Cast", {"to": TensorProto.FLOAT}), ("Flatten", {"axis": 0})]
    nodes = [*model.graph.node, *_chain(tensor, steps, "leafedge.row" if log else RESULT)]
    if log:  # a probability of 0 must stay finite
        least = helper.make_tensor("least", TensorProto.FLOAT, [], [1e-30])
        nodes.append(helper.make_node("Constant", [], ["leafedge.least"], value=least))
        nodes.append(helper.make_node("Max", ["leafedge.row", "leafedge.least"], ["leafedge.max"]))
        nodes.append(helper.make_node("Log", ["leafedge.max"], [RESULT]))
    model = _rebuilt(model, nodes, model.graph.input[0], [RESULT])
    row = helper.make_tensor_value_info(RESULT, TensorProto.FLOAT, [1, width])
    model.graph.output[0].CopyFrom(row)
    return model


def opset_of(model: onnx.ModelProto) -> int:
    return max(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))


def in_opset(model: onnx.ModelProto, opset: int) -> onnx.ModelProto | None:
    """None if ONNX's converter cannot write it so."""
    with suppress(Exception):  # the converter and the checker raise many kinds
        if opset_of(model) != opset:
            model = onnx.version_converter.convert_version(model, opset)
        if opset <= OPSET:
            _drop_later_attributes(model)
        model.ir_version = helper.find_min_ir_version_for(model.opset_import, ignore_unknown=True)
        onnx.checker.check_model(model)
        return model
    return None


def joined(
    first: onnx.ModelProto, middle: onnx.ModelProto, last: onnx.ModelProto
) -> onnx.ModelProto:
    """Each feeds the next. The first's input and the last's outputs keep their names."""
    opset = opset_of(middle)
    first, last = (onnx.version_converter.convert_version(each, opset) for each in (first, last))
    first.ir_version = last.ir_version = middle.ir_version
    model = onnx.compose.add_prefix(first, "input/", rename_inputs=False)
    for part in (
        onnx.compose.add_prefix(middle, "network/"),
        onnx.compose.add_prefix(last, "head/", rename_outputs=False),
    ):
        link = model.graph.output[0].name, part.graph.input[0].name
        model = onnx.compose.merge_models(model, part, [link])
    opsets = {each.domain: each.version for each in model.opset_import}
    del model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(*each) for each in opsets.items())
    for number, node in enumerate(model.graph.node):  # the converters tell nodes apart by name
        node.name = f"{node.op_type}_{number}"
    return model


def cost_of(model: onnx.ModelProto) -> tuple[int, float]:
    """Parameters, and the GMACs of the layers whose shapes can be inferred."""
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {each.name: shape_of(each) for each in (*graph.value_info, *graph.input)}
    shapes |= {each.name: list(each.dims) for each in graph.initializer}
    macs = 0
    for node in (node for node in graph.node if node.op_type in LAYERS):
        given, weights, result = (shapes.get(n) or [0] for n in (*node.input[:2], node.output[0]))
        each = math.prod(weights[1:]) if node.op_type == "Conv" else given[-1]
        macs += each * math.prod(max(side, 1) for side in result)
    return sum(math.prod(each.dims) for each in graph.initializer), macs / 1e9


def _drop_later_attributes(model: onnx.ModelProto) -> None:
    """Going down from opset 18, the converter leaves this one on reductions that lack it."""
    for node in model.graph.node:
        for attribute in list(node.attribute):
            if attribute.name == "noop_with_empty_axes" and not attribute.i:
                node.attribute.remove(attribute)


def _chain(start: str, steps: list[tuple[str, dict]], end: str) -> list[onnx.NodeProto]:
    steps = steps or [("Identity", {})]
    names = [start, *(f"{end}.leafedge{at}" for at in range(len(steps) - 1)), end]
    return [
        helper.make_node(operation, [names[at]], [names[at + 1]], **attributes)
        for at, (operation, attributes) in enumerate(steps)
    ]


def _rebuilt(
    model: onnx.ModelProto,
    nodes: list[onnx.NodeProto],
    pixels: onnx.ValueInfoProto,
    outputs: Sequence[str],
) -> onnx.ModelProto:
    """Its stored shapes are dropped, since they may be of another batch size."""
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(_read_by(node))
            kept.append(node)
    weights = [each for each in model.graph.initializer if each.name in needed]
    results = [onnx.ValueInfoProto(name=name) for name in dict.fromkeys(outputs)]
    graph = helper.make_graph(kept[::-1], "imported", [pixels], results, weights)
    domains = {"", "ai.onnx", *(node.domain for node in kept)}
    opsets = [each for each in model.opset_import if each.domain in domains]
    # Before IR 4, weights had to be inputs.
    return helper.make_model(graph, opset_imports=opsets, ir_version=max(model.ir_version, 4))


def _read_by(node: onnx.NodeProto) -> list[str]:
    """The branches of an `If` read tensors without listing them."""
    inner = (each for attribute in node.attribute for each in attribute.g.node)
    return [*node.input, *(name for each in inner for name in _read_by(each))]
