"""Tiny TFLite bundles, built without torch. Every output depends on every input byte."""

import math
from dataclasses import replace

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from PIL import Image
from ports.models import classifier, detector, texture

from leafedge.data.duplicates.fingerprints import pack_fingerprints
from leafedge.formats.bundle import BUNDLE, BUNDLE_FILE, Bundle, Finder, Variant
from leafedge.formats.files import sha256_of
from leafedge.formats.gate import Gate
from leafedge.formats.model import Origin
from leafedge.runtime.backends import open_engine
from leafedge.runtime.selftest import record_golden

__all__ = ["classifier", "detector", "texture", "write_bundle"]


def write_bundle(folder, model, precisions=("fp32",), synthetic=False, finder=None):
    """Each precision is only a name here: the files hold the same float model."""
    folder.mkdir(parents=True)
    Image.fromarray(texture(np.random.default_rng(0), 90, 70)).save(folder / "golden.png")
    (folder / "fingerprints.bin").write_bytes(pack_fingerprints([]))
    variants = []
    for precision in precisions:
        added = finder and _write_variant(folder / f"finder-{precision}.tflite", finder, precision)
        variant = _write_variant(folder / f"model-{precision}.tflite", model, precision)
        variants.append(replace(variant, finder=added))
    origin = Origin("0" * 16, folder.name, "linear", "none", 0, 0.0, {}, (), synthetic=synthetic)
    checksums = {file.name: sha256_of(file) for file in folder.iterdir()}
    bundle = Bundle("2026-01-01", "android", origin, model, tuple(variants), checksums, {})
    BUNDLE.write(replace(bundle, finder=finder and Finder(origin, finder)), folder / BUNDLE_FILE)
    return folder


def _write_variant(file, model, precision):
    file.write_bytes(_tflite(model))
    engine = open_engine("tflite", file, precision, 1)
    golden = record_golden(engine, model, file.with_name("golden.png"), file.with_suffix(".bin"))
    gate = Gate("numerical agreement only", "macro_f1", 0.01, 0.0)
    return Variant("tflite", precision, (file.name,), gate, (golden,), {}, False)


def _tflite(model):
    """The pixels as floats, and a dense layer for each output."""
    kinds, types = schema.BuiltinOperator, schema.TensorType
    codes = [kinds.CAST, kinds.FULLY_CONNECTED, kinds.RESHAPE]
    file = _made(schema.ModelT, version=3, buffers=[schema.BufferT()])
    graph = _made(schema.SubGraphT, tensors=[], operators=[])

    def tensor(shape, kind=types.FLOAT32, data=None):
        if data is not None:
            file.buffers.append(_made(schema.BufferT, data=data.view(np.uint8).ravel()))
        buffer = 0 if data is None else len(file.buffers) - 1
        graph.tensors.append(_made(schema.TensorT, shape=list(shape), type=kind, buffer=buffer))
        graph.tensors[-1].name = f"tensor{len(graph.tensors)}"
        return len(graph.tensors) - 1

    def apply(kind, inputs, shape):
        result = tensor(shape)
        step = _made(
            schema.OperatorT, opcodeIndex=codes.index(kind), inputs=inputs, outputs=[result]
        )
        graph.operators.append(step)
        return result

    def reshape(source, shape):
        sides = tensor([len(shape)], types.INT32, np.array(shape, np.int32))
        return apply(kinds.RESHAPE, [source, sides], shape)

    shape = (1, model.preprocessing.height, model.preprocessing.width, 3)
    image, size = tensor(shape, types.UINT8), math.prod(shape)
    pixels = reshape(apply(kinds.CAST, [image], shape), (1, size))
    rng, outputs = np.random.default_rng(1), {}
    for name, shape in sorted(model.outputs.items()):
        count = math.prod(shape)
        mean, spread = {"boxes": (0.4, 0.15), "familiarity": (0.5, 0.1)}.get(name, (-1, 2))
        weights = rng.normal(0, spread / 50 / size**0.5, (count, size))
        layer = [weights, mean - 128 * weights.sum(1)]
        layer = [tensor(each.shape, data=each.astype(np.float32)) for each in layer]
        outputs[name] = reshape(apply(kinds.FULLY_CONNECTED, [pixels, *layer], (1, count)), shape)
    graph.inputs, graph.outputs = [image], list(outputs.values())
    file.subgraphs = [graph]
    file.operatorCodes = [
        _made(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code) for code in codes
    ]
    file.signatureDefs = [
        _made(
            schema.SignatureDefT,
            signatureKey="serving_default",
            inputs=[_made(schema.TensorMapT, name="image", tensorIndex=image)],
            outputs=[_made(schema.TensorMapT, name=n, tensorIndex=i) for n, i in outputs.items()],
        )
    ]
    builder = flatbuffers.Builder()
    builder.Finish(file.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _made(kind, **fields):
    made = kind()
    vars(made).update(fields)
    return made
