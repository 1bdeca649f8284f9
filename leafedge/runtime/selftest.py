"""Checks on the device that a model answers its golden pictures as it did at export."""

import math
from collections.abc import Sequence
from itertools import accumulate, combinations
from pathlib import Path

import numpy as np

from leafedge._support.errors import LeafedgeError
from leafedge.formats.bundle import Golden
from leafedge.formats.model import ModelSpec
from leafedge.runtime.backends import Engine
from leafedge.runtime.predictor import Outputs, check_outputs

# Largest RMS error, over the spread of the expected values. Integer kernels differ between CPUs,
# and bfloat16 rounds eight times as coarsely as FP16.
_TOLERANCE = {"fp32": 0.01, "fp16": 0.05, "bf16": 0.2, "int8": 0.25}
_ELEMENT_FACTOR = 4  # one element may be off by this multiple of that tolerance
_MIN_SPREAD = {"logits": 1.0, "crop_logits": 1.0, "familiarity": 0.2}  # values can be all alike
# RF-DETR ranks its queries. Near ties swap, which moves rows and changes them, or drops one.
_MAX_CHANGED_QUERIES = {"fp32": 0.1, "fp16": 0.6, "bf16": 0.6, "int8": 0.25}
_STRIDES = (4, 8, 16, 32, 64)


class SelfTestError(LeafedgeError):
    pass


def record_golden(engine: Engine, model: ModelSpec, image: Path, tensors: Path) -> Golden:
    """Writes the outputs for `image` to the file `tensors`, and describes them."""
    outputs = _outputs_for(engine, model, image)
    parts = [outputs[name].astype("<f4").tobytes() for name in model.outputs]
    tensors.write_bytes(b"".join(parts))
    offsets = dict(zip(model.outputs, accumulate(map(len, parts), initial=0), strict=False))
    return Golden(image.name, _summaries(outputs, model), tensors=tensors.name, offsets=offsets)


def self_test(
    engine: Engine, model: ModelSpec, golden: Golden, folder: Path, precision: str
) -> None:
    found = _outputs_for(engine, model, folder / golden.image)
    if not golden.tensors:
        _check_summaries(_summaries(found, model), golden, precision)
        check_plausible(found, model)
        return
    data = (folder / golden.tensors).read_bytes()
    expected = {
        name: np.frombuffer(data, "<f4", math.prod(shape), golden.offsets[name]).reshape(shape)
        for name, shape in model.outputs.items()
    }
    _check_summaries(_summaries(expected, model), golden, precision)  # for the labels' order
    check_elements(found, expected, model, precision)


def _outputs_for(engine: Engine, model: ModelSpec, image: Path) -> Outputs:
    outputs = engine.run(model.preprocessing.load(image)[None])
    check_outputs(outputs, model)
    return outputs


def _summaries(outputs: Outputs, model: ModelSpec) -> dict[str, dict[str, float]]:
    """Keyed by label and crop, so that a change in their order shows."""
    width = outputs["logits"].shape[-1] - (model.decoder == "rfdetr")  # less its background
    if len(model.labels) != width:
        raise SelfTestError(f"it has {len(model.labels)} labels for {width} outputs")
    values: dict[str, tuple[Sequence[str], np.ndarray]]
    if model.kind.finds_boxes:
        logits = outputs["logits"][0, :, :width]
        values = {
            "max_logits": (model.labels, logits.max(0)),
            "mean_logits": (model.labels, logits.mean(0)),
            "mean_box": (("x", "y", "width", "height"), outputs["boxes"][0].mean(0)),
        }
    else:
        values = {"logits": (model.labels, outputs["logits"][0])}
        if "crop_logits" in model.outputs:
            values["crop_logits"] = tuple(model.tree), outputs["crop_logits"][0]
    return {
        name: dict(zip(keys, row.tolist(), strict=True)) for name, (keys, row) in values.items()
    }


def _check_summaries(found: dict[str, dict[str, float]], golden: Golden, precision: str) -> None:
    for name, values in golden.outputs.items():
        if list(found.get(name, {})) != list(values):
            raise SelfTestError("its labels are not the ones that it was exported with")
        expected = np.array(list(values.values()))
        error = np.array([found[name][key] for key in values]) - expected
        relative = np.sqrt(np.square(error).mean()) / max(expected.std(), 1.0)
        if relative > _TOLERANCE[precision]:
            raise SelfTestError(f"its {name} for {golden.image} are off by {relative:.0%}")


def check_elements(found: Outputs, expected: Outputs, model: ModelSpec, precision: str) -> None:
    limits = {
        name: _TOLERANCE[precision] * max(values.std(), _MIN_SPREAD.get(name, 0.01))
        for name, values in expected.items()
    }
    wrong = [name for name in limits if not _is_close(found[name], expected[name], limits[name])]
    if wrong and model.decoder == "rfdetr":
        changed = _share_of_changed_queries(found, expected, limits)
        if changed <= _MAX_CHANGED_QUERIES[precision]:
            wrong = [name for name in wrong if name not in ("boxes", "logits")]
    if wrong:
        error = np.abs(found[wrong[0]] - expected[wrong[0]]).max()
        raise SelfTestError(f"its {wrong[0]} output is wrong by up to {error:.3g}")


def _is_close(found: np.ndarray, expected: np.ndarray, limit: float) -> bool:
    errors = np.abs(found - expected)
    return np.square(errors).mean() <= limit**2 and errors.max() <= _ELEMENT_FACTOR * limit


def _share_of_changed_queries(found: Outputs, expected: Outputs, limits: dict[str, float]) -> float:
    """Those whose box and logits are in no one row of the other side."""
    is_same = np.ones((found["boxes"].shape[1],) * 2, bool)
    for name in ("boxes", "logits"):
        for new, old in zip(found[name][0].T, expected[name][0].T, strict=True):
            is_same &= np.abs(new[:, None] - old) <= _ELEMENT_FACTOR * limits[name]
    return 1 - min(is_same.any(0).mean(), is_same.any(1).mean())


def check_plausible(found: Outputs, model: ModelSpec) -> None:
    """What holds for any picture, for older bundles that store only summaries."""
    needs_familiarity = "familiarity" in found and model.trust.min_familiarity > 0
    if needs_familiarity and not found["familiarity"].any():
        raise SelfTestError("its familiarity output is all zero")
    if not model.kind.finds_boxes:
        return
    boxes = found["boxes"][0]
    if len(boxes) > 1 and (boxes == boxes[0]).all():
        raise SelfTestError("its boxes are all the same")
    if model.decoder == "yolo_nms" and (anchors := _anchors(model, len(boxes))) is not None:
        # A YOLO predicts the distances from each anchor to the sides of a box around it.
        is_around = (np.abs(boxes[:, :2] - anchors) <= boxes[:, 2:] / 2 + 1e-3).all(1)
        if is_around.mean() < 2 / 3:
            raise SelfTestError("its boxes do not lie around their anchors")


def _anchors(model: ModelSpec, count: int) -> np.ndarray | None:
    """The centre of each grid cell as fractions, if a run of the usual strides gives `count`."""
    shape = model.preprocessing
    for first, end in combinations(range(len(_STRIDES) + 1), 2):
        grids = [(shape.height // stride, shape.width // stride) for stride in _STRIDES[first:end]]
        if sum(map(math.prod, grids)) == count:
            cells = [(np.indices(grid).reshape(2, -1).T + 0.5) / grid for grid in grids]
            return np.concatenate(cells)[:, ::-1]
    return None
