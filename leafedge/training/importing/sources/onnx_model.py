"""An ONNX classifier. Its graph is kept, from a standard input to just before its last layer."""

import logging
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
import torch
from onnx import TensorProto
from torch import Tensor, nn

from leafedge._support.errors import InputError, first_line
from leafedge._support.optional import require
from leafedge.data.drawn import check_pictures
from leafedge.formats.files import sha256_of
from leafedge.runtime.backends import OPSET, open_engine
from leafedge.training.importing.inputs import RAW_PIXELS, Input, Stated, settle
from leafedge.training.importing.network import MAX_FEATURES, Foreign, ImportedEncoder
from leafedge.training.importing.options import ImportOptions
from leafedge.training.importing.sources import onnx_graph as graphs
from leafedge.training.importing.sources.last_layer import linear_layer
from leafedge.training.importing.sources.onnx_metadata import described

log = logging.getLogger(__name__)

_FILE = "model.onnx"
_INPUT_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.UINT8)
_ACTIVATIONS = ("Softmax", "LogSoftmax", "Sigmoid")
_MAX_GAP = 0.005  # between the file's probabilities and the run's


class OnnxBody(nn.Module):
    """Runs the stored graph where torch expects a module. It cannot be traced."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self._engine = path, open_engine("onnx", path, "fp32")
        self.checksum = sha256_of(path)  # stands for its weights in the keys of caches

    def forward(self, pixels: Tensor) -> Tensor:
        pictures = pixels.contiguous().cpu().numpy()
        rows = [self._engine.run(picture[None])[graphs.RESULT] for picture in pictures]
        return torch.from_numpy(np.concatenate(rows)).to(pixels.device)


def read(model: str, path: Path, options: ImportOptions, folder: Path) -> Foreign:
    original = _load(path)
    properties = {each.key: each.value for each in original.metadata_props}
    names, own = described(path, properties)
    names = _unzip_map(original) or names
    layouts, own = _input_of(model, original, own, options)
    if _takes_bytes(original):
        if options.mean or options.std:
            log.warning(f"{model} takes uint8 pixels, so --mean and --std are not used")
        options = replace(options, **RAW_PIXELS)
    feed = settle(model, own, options)
    pictures = _test_inputs(feed)
    graph = _runnable(model, original, feed, layouts, pictures[0])
    graph = graphs.with_outputs(graph, [_answer_of(model, graph, pictures[0])])
    expected = _probabilities(model, graph, pictures)

    for body, layer in _cuts(graph, pictures):
        for opset in (OPSET, max(OPSET, graphs.opset_of(body))):
            if (stored := graphs.in_opset(body, opset)) and _agrees(
                stored, layer, pictures, expected
            ):
                if opset != OPSET:
                    log.warning(
                        f"{model} stays in opset {opset}, which an older TensorRT or ONNX Runtime "
                        f"may not read. If yours does not, export it with opset {OPSET}."
                    )
                onnx.save(stored, folder / _FILE)
                licence, cost = properties.get("license"), graphs.cost_of(graph)
                opened = OnnxBody(folder / _FILE)
                return Foreign(path.stem, names, feed, licence, opened, layer, cost=cost)
    raise InputError(
        f"{model} does not give the same answers after conversion. Export it again, in float32 "
        f"with opset {OPSET}."
    )


def open_body(folder: Path, arguments: dict[str, Any], trust: bool) -> nn.Module:
    return OnnxBody(folder / _FILE)


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.inliner.inline_local_functions(onnx.load(path, "protobuf"))
        graphs.opset_of(model)
    except Exception as error:  # protobuf and the loader of weights beside the file raise their own
        raise InputError(
            f"{path} is not a complete ONNX model ({first_line(error)}). Copy it again, together "
            "with its external weights file if it has one."
        ) from error
    return model


def _unzip_map(model: onnx.ModelProto) -> list[str]:
    """Ends the model at the scores that a ZipMap pairs with the class names, which it returns."""
    node = next((node for node in model.graph.node if node.op_type == "ZipMap"), None)
    if not node:
        return []
    del model.graph.output[:]
    model.graph.output.append(onnx.ValueInfoProto(name=node.input[0]))
    return [name.decode(errors="replace") for each in node.attribute for name in each.strings]


def _input_of(
    model: str, graph: onnx.ModelProto, own: Stated, options: ImportOptions
) -> tuple[list[bool], Stated]:
    """The values of "channels last" that fit the graph's input, and what that input settles."""
    inputs = graphs.inputs_of(graph)
    shape = graphs.shape_of(inputs[0]) if len(inputs) == 1 else []
    layouts = [last for last in (False, True) if shape[3 if last else 1 :][:1] in ([3], [0])]
    if len(shape) != 4 or not layouts or inputs[0].type.tensor_type.elem_type not in _INPUT_TYPES:
        found = "; ".join(onnx.helper.printable_value_info(each) for each in inputs)
        raise InputError(
            f"{model} takes {found}. leafedge needs one input of float or uint8 pixels in three "
            "channels, as NCHW or NHWC."
        )
    if 3 in (shape[1], shape[3]):
        layouts = [shape[1] != 3]
    height, width = shape[1:3] if layouts[0] else shape[2:]
    if width and height:
        if options.size not in (None, (width, height)):
            raise InputError(f"{model} takes only {width}x{height} pixels. Leave out --size.")
        own = replace(own, size=(width, height))
    return layouts, own


def _takes_bytes(graph: onnx.ModelProto) -> bool:
    return graphs.inputs_of(graph)[0].type.tensor_type.elem_type == TensorProto.UINT8


def _test_inputs(feed: Input) -> list[np.ndarray]:
    shape = feed.preprocessing
    pictures = [shape.load(picture) for picture in check_pictures()[:3]]
    pictures.append(np.random.default_rng(0).integers(0, 256, pictures[0].shape, np.uint8))
    normalise = ImportedEncoder(nn.Identity(), feed)
    return [normalise(torch.tensor(each[None])).contiguous().numpy() for each in pictures]


def _runnable(
    model: str, graph: onnx.ModelProto, feed: Input, layouts: list[bool], picture: np.ndarray
) -> onnx.ModelProto:
    """Floats go straight in where the graph allows it, since TensorRT cannot cast to uint8."""
    size, cause = (feed.preprocessing.width, feed.preprocessing.height), ""
    for channels_last, keep_type in product(layouts, (False, True)):
        standard = graphs.with_standard_input(graph, size, channels_last, keep_type)
        try:
            _run(standard, [picture])
            return standard
        except Exception as error:  # ONNX Runtime's errors have no nearer base
            cause = first_line(error)
    raise InputError(
        f"{model} does not run on one picture of {size[0]}x{size[1]} pixels ({cause}). Check "
        "--size, or export it again with a batch of 1."
    )


def _answer_of(model: str, graph: onnx.ModelProto, picture: np.ndarray) -> str:
    """The name of the output that holds a score for each class."""
    outputs = {name: np.asarray(values[0]) for name, values in _run(graph, [picture]).items()}
    rows = [
        name
        for name, value in outputs.items()
        if value.dtype.kind == "f" and value.size == max(value.shape, default=1)
    ]
    named = [name for name in rows if "logit" in name.lower() or "prob" in name.lower()]
    if len(outputs) == len(rows) == 1 or named:
        return (named or rows)[0]
    found = ", ".join(f"{name} {list(value.shape)}" for name, value in outputs.items())
    raise InputError(
        f"{model} outputs {found}, but a classifier outputs one row of logits or probabilities. If "
        "it has several outputs, name that one `logits`. For a detector, import its checkpoint "
        "instead."
    )


def _activation(graph: onnx.ModelProto) -> onnx.NodeProto | None:
    """The one after the last layer."""
    for node in reversed(graph.graph.node):
        if node.op_type in (*_ACTIVATIONS, *graphs.LAYERS):
            return node if node.op_type in _ACTIVATIONS else None
    return None


def _scores(graph: onnx.ModelProto, pictures: list[np.ndarray]) -> tuple[np.ndarray, bool]:
    """The graph's output for each picture, and whether those are probabilities."""
    (rows,) = map(_as_rows, _run(graph, pictures).values())
    return rows, bool(rows.min() >= 0 and np.allclose(rows.sum(1), 1, atol=0.01))


def _probabilities(model: str, graph: onnx.ModelProto, pictures: list[np.ndarray]) -> np.ndarray:
    (rows, are_probabilities), activation = _scores(graph, pictures), _activation(graph)
    if not np.isfinite(rows).all():
        raise InputError(f"{model} outputs NaN or infinity. Check --mean and --std.")
    if activation and activation.op_type == "Sigmoid":
        if rows.shape[1] > 1:
            raise InputError(
                f"{model} ends in a sigmoid, which scores each class by itself. leafedge takes "
                "only classifiers that choose one class."
            )
        return np.hstack([1 - rows, rows])
    return rows if are_probabilities and rows.shape[1] > 1 else _softmax(rows)


def _cuts(
    graph: onnx.ModelProto, pictures: list[np.ndarray]
) -> list[tuple[onnx.ModelProto, nn.Linear | None]]:
    """Where the graph might end, best first: before its last layer, at its logits, or as it is."""
    output, activation = graph.graph.output[0].name, _activation(graph)
    rows, are_probabilities = _scores(graph, pictures)
    logits, count = activation.input[0] if activation else output, rows.shape[1]
    cuts: list[tuple[onnx.ModelProto, nn.Linear | None]] = []
    if layers := [node for node in graph.graph.node if node.op_type in graphs.LAYERS]:
        last = layers[-1]
        values = _run(graphs.with_outputs(graph, [*last.input[:2], logits]), pictures[:1])
        features, weight = _as_rows(values[last.input[0]])[0], values[last.input[1]][0]
        if weight.size == count * len(features) and len(features) <= MAX_FEATURES:
            by_rows = last.op_type == "Conv" or any(
                each.name == "transB" and each.i for each in last.attribute
            )
            weight = weight.reshape(count, -1) if by_rows else weight.reshape(-1, count).T
            # The bias may be an input of the layer or a node after it, so it is measured.
            bias = _as_rows(values[logits])[0] - weight @ features
            layer = linear_layer(torch.tensor(weight), torch.tensor(bias))
            if _is_linear(graph, last.input[0], logits, layer, pictures):
                cuts.append((graphs.ending_at(graph, last.input[0], len(features), False), layer))
    cuts.append((graphs.ending_at(graph, logits, count, log=False), None))
    return [*cuts, (graphs.ending_at(graph, output, count, log=are_probabilities), None)]


def _is_linear(
    graph: onnx.ModelProto, start: str, end: str, layer: nn.Linear, pictures: list[np.ndarray]
) -> bool:
    """Sure probabilities would hide a difference, so the logits themselves are compared."""
    values = _run(graphs.with_outputs(graph, [start, end]), pictures)
    return np.allclose(_through(layer, _as_rows(values[start])), _as_rows(values[end]), 1e-3, 5e-3)


def _agrees(
    body: onnx.ModelProto, layer: nn.Linear | None, pictures: list[np.ndarray], expected: np.ndarray
) -> bool:
    try:
        rows = _as_rows(_run(body, pictures)[graphs.RESULT])
    except Exception:  # a change of opset can leave a graph that does not load
        return False
    return np.allclose(_softmax(_through(layer, rows) if layer else rows), expected, 0, _MAX_GAP)


@torch.no_grad()
def _through(layer: nn.Linear, rows: np.ndarray) -> np.ndarray:
    return layer(torch.tensor(rows)).numpy()


def _softmax(logits: np.ndarray) -> np.ndarray:
    """One logit is the second of two classes'."""
    if logits.shape[1] == 1:
        logits = np.hstack([0 * logits, logits])
    return torch.tensor(logits).softmax(1).numpy()


def _as_rows(values: list[np.ndarray]) -> np.ndarray:
    return np.array([each.ravel() for each in values], np.float32)


def _run(graph: onnx.ModelProto, pictures: list[np.ndarray]) -> dict[str, list[np.ndarray]]:
    """Each output's value for each picture."""
    runtime = require("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.log_severity_level = 4  # its errors are raised too
    session = runtime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
    results = [session.run(None, {graphs.PIXELS: picture}) for picture in pictures]
    return {each.name: [row[at] for row in results] for at, each in enumerate(graph.graph.output)}
