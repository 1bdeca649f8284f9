"""Quantises a classifier as Ultralytics' own INT8 export does, which would first go online."""

import shutil

from leafedge._support.optional import require

CALIBRATION_PHOTOS = 32


def as_input(pixels):
    """uint8 RGB to what Ultralytics' networks take."""
    return pixels.transpose(2, 0, 1)[None].astype("float32") / 255


def quantise(exported, inputs, out):
    """`exported` is the folder of its FP32 export. `out` gets its metadata last."""
    openvino, nncf = require("openvino", "openvino"), require("nncf", "train")
    quantised = nncf.quantize(
        openvino.Core().read_model(next(exported.glob("*.xml"))),
        nncf.Dataset(inputs),
        preset=nncf.QuantizationPreset.MIXED,
    )
    openvino.save_model(quantised, out / "int8.xml", compress_to_fp16=False)
    shutil.copy(exported / "metadata.yaml", out)
