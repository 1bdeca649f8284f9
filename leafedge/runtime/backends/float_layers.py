"""Chooses the nodes of a graph that stay in float, by their position and not by name."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from leafedge._support.optional import require

WEIGHTED_OPS = ["Conv", "Gemm", "MatMul"]
_PROBE_PHOTOS = 8


@dataclass(frozen=True)
class Node:
    """An operation of any format. A layer is a convolution or a matrix product."""

    name: str
    inputs: Collection[Hashable]
    outputs: Collection[Hashable]
    is_convolution: bool
    is_product: bool


def float_nodes(nodes: Sequence[Node], outputs: Collection[Hashable]) -> list[str]:
    """The input's scaling, the pooling and the head: cheap, and where rounding costs most.

    The head is each layer that no other follows, and each product that serves only one of several
    outputs, as RF-DETR's box regressor does. The other layers are the body. What comes before all
    of the body, or leads to none of it, stays in float. `nodes` are in the order of execution.
    """
    layers = [node for node in nodes if node.is_convolution or node.is_product]
    before_a_layer = _upstream(nodes, _inputs_of(layers))
    served = [_upstream(nodes, [output]) for output in outputs]

    def is_head(layer: Node) -> bool:
        serves_one = sum(layer.name in each for each in served) == 1 < len(served)
        return layer.name not in before_a_layer or (layer.is_product and serves_one)

    body = [layer for layer in layers if not is_head(layer)]
    up_to_body = _upstream(nodes, (tensor for layer in body for tensor in layer.outputs))
    scaling = _upstream(nodes, _inputs_of(layers[:1]))
    return [node.name for node in nodes if node.name in scaling or node.name not in up_to_body]


def _upstream(nodes: Sequence[Node], tensors: Iterable[Hashable]) -> set[str]:
    """The nodes that these tensors depend on."""
    needed, names = set(tensors), set()
    for node in reversed(nodes):
        if needed.intersection(node.outputs):
            needed.update(node.inputs)
            names.add(node.name)
    return names


def _inputs_of(nodes: Iterable[Node]) -> list[Hashable]:
    return [tensor for node in nodes for tensor in node.inputs]


def float_onnx_nodes(model: onnx.ModelProto) -> list[str]:
    nodes = [
        Node(n.name, n.input, n.output, n.op_type == "Conv", n.op_type in ("Gemm", "MatMul"))
        for n in model.graph.node
    ]
    return float_nodes(nodes, [output.name for output in model.graph.output])


def is_transformer(model: onnx.ModelProto) -> bool:
    return any(node.op_type == "LayerNormalization" for node in model.graph.node)


def sensitive_layers(source: Path, calibration: np.ndarray) -> list[str]:
    """The third of the weighted layers whose input or output is hurt most by 8 bits."""
    model = onnx.load(source)
    layers = [node for node in model.graph.node if node.op_type in WEIGHTED_OPS]
    tensors = sorted({name for node in layers for name in (node.input[0], node.output[0])})
    known = {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=t) for t in tensors if t not in known)
    session = require("onnxruntime", "onnx").InferenceSession(model.SerializeToString())
    noise = dict.fromkeys(tensors, 0.0)
    for image in calibration[:_PROBE_PHOTOS]:
        values = session.run(tensors, {model.graph.input[0].name: image[None]})
        for name, value in zip(tensors, values, strict=True):
            # One scale spans the whole range, so outliers leave few steps for typical values.
            noise[name] += float(np.ptp(value) / (np.abs(value).mean() + 1e-12))
    layers.sort(key=lambda node: max(noise[node.input[0]], noise[node.output[0]]), reverse=True)
    return [node.name for node in layers[: len(layers) // 3 + 1]]
