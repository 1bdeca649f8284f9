"""Builds a TensorRT plan from ONNX, and keeps it for next time."""

import hashlib
import logging
from pathlib import Path
from typing import Any

from leafedge.errors import InputError, LeafedgeError
from leafedge.formats.files import sha256_of, write_atomically
from leafedge.machine import cache_dir

log = logging.getLogger(__name__)


class BuildError(LeafedgeError):
    pass


def build_plan(trt: Any, logger: Any, model: Path, precision: str) -> bytes:
    builder = trt.Builder(logger)
    network_flags, builder_flags = _flags(trt, precision)
    network = builder.create_network(
        sum(1 << int(getattr(trt.NetworkDefinitionCreationFlag, flag)) for flag in network_flags)
    )
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(model.read_bytes()):
        raise BuildError(f"TensorRT {trt.__version__} cannot read {model}: {parser.get_error(0)}")
    config = builder.create_builder_config()
    for flag in builder_flags:
        config.set_flag(getattr(trt.BuilderFlag, flag))
    if precision == "fp32" and hasattr(trt.BuilderFlag, "TF32"):
        config.clear_flag(trt.BuilderFlag.TF32)  # on by default, with FP16's 10-bit mantissa
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise BuildError(f"TensorRT {trt.__version__} could not build an engine from {model}")
    return bytes(plan)


def load_or_build(
    trt: Any, runtime: Any, logger: Any, model: Path, precision: str, gpu: str
) -> Any:
    """The deserialised engine. A cached plan that is damaged or refused is built again."""
    key = repr((sha256_of(model), gpu, trt.__version__, precision, _flags(trt, precision)))
    cached = cache_dir("tensorrt") / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.plan"
    if cached.is_file():
        stored = cached.read_bytes()
        checksum, plan = stored[:32], stored[32:]
        if hashlib.sha256(plan).digest() == checksum:
            engine = runtime.deserialize_cuda_engine(plan)
            if engine is not None:
                return engine
    log.warning(f"building a TensorRT engine for {gpu}. This happens once and can take minutes.")
    plan = build_plan(trt, logger, model, precision)
    engine = runtime.deserialize_cuda_engine(plan)
    if engine is None:
        raise BuildError(f"TensorRT {trt.__version__} cannot load the engine it built on {gpu}")
    try:
        write_atomically(cached, hashlib.sha256(plan).digest() + plan)
    except InputError as error:
        log.warning(f"{error}, so the engine will be built again next time")
    return engine


def _flags(trt: Any, precision: str) -> tuple[list[str], list[str]]:
    """Names of the network's and the builder's flags."""
    version = tuple(int(part) for part in trt.__version__.split(".")[:2])
    # The file carries its own FP16 casts and Q/DQ nodes, which strong typing follows as they are.
    if not hasattr(trt.BuilderFlag, "FP16") or version >= (10, 12):
        return ["STRONGLY_TYPED"], []
    network = ["EXPLICIT_BATCH"] if version < (10, 0) else []
    return network, {"fp32": [], "fp16": ["FP16"], "int8": ["INT8", "FP16"]}[precision]
