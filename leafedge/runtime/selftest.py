"""Checks on the device that a model answers its golden pictures as it did at export."""

from pathlib import Path

import numpy as np

from leafedge.errors import LeafedgeError
from leafedge.formats.bundle import Golden
from leafedge.formats.model import ModelSpec
from leafedge.runtime.engines import Engine
from leafedge.runtime.predictor import check_outputs

# Largest RMS error, over the spread of the expected values. Integer kernels differ between CPUs.
_TOLERANCE = {"fp32": 0.01, "fp16": 0.05, "int8": 0.15}


class SelfTestError(LeafedgeError):
    pass


def golden_outputs(engine: Engine, model: ModelSpec, image: Path) -> dict[str, dict[str, float]]:
    """Outputs keyed by label and crop, so that a change in their order shows."""
    outputs = engine.run(model.preprocessing.load(image)[None])
    check_outputs(outputs, model)
    keys = {"logits": model.labels, "crop_logits": tuple(model.tree)}
    if len(model.labels) != outputs["logits"].size:
        raise SelfTestError(f"{len(model.labels)} labels for {outputs['logits'].size} outputs")
    return {
        name: dict(zip(keys[name], outputs[name][0].tolist(), strict=True))
        for name in keys
        if name in model.outputs
    }


def self_test(
    engine: Engine, model: ModelSpec, golden: Golden, image: Path, precision: str
) -> None:
    found = golden_outputs(engine, model, image)
    for name, values in golden.outputs.items():
        if found.get(name, {}).keys() != values.keys():
            raise SelfTestError("its labels are not the ones that it was exported with")
        expected = np.array(list(values.values()))
        error = np.array([found[name][key] for key in values]) - expected
        relative = np.sqrt(np.square(error).mean()) / max(expected.std(), 1.0)
        if relative > _TOLERANCE[precision]:
            raise SelfTestError(f"its {name} for {golden.image} are off by {relative:.0%}")
