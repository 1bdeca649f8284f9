"""What a starter's folder says beyond its run and its bundle."""

from dataclasses import dataclass, field
from pathlib import Path

from leafedge.formats.documents import DocumentFormat
from leafedge.formats.gate import Gate

STARTER_FILE = "starter.json"
GRAPH_FILE, GRAPH_WEIGHTS_FILE = "model.onnx", "model.weights"


@dataclass(frozen=True)
class Starter:
    tensors: tuple[str, ...]  # that the graph expects in its file of weights, as float32, in order
    weights_size: int  # of that file, in bytes
    int8: dict[str, Gate]  # by format, for those in which INT8 is offered without photos
    # The same for FP16, whose bfloat16 arithmetic can be too coarse to pass on agreement alone.
    fp16: dict[str, Gate] = field(default_factory=dict)


STARTER = DocumentFormat("starter", 1, Starter)


def read_starter(folder: Path) -> Starter:
    return STARTER.read(folder / STARTER_FILE)
