"""A run that was imported from ONNX. Torch traces only what stands before and after its graph."""

import io
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from leafedge.formats.model import ModelSpec
from leafedge.runtime.backends import OPSET
from leafedge.training.importing.sources.onnx_graph import joined


class _Normalising(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, image: Tensor) -> Tensor:
        return self.encoder.normalise(image)  # type: ignore[operator]


def join_onnx(model: nn.Module, spec: ModelSpec, input_name: str, out: Path) -> None:
    shape, encoder, head = (
        spec.preprocessing,
        model.get_submodule("encoder"),
        model.get_submodule("head"),
    )
    image = torch.zeros(1, shape.height, shape.width, 3, dtype=torch.uint8)
    features = encoder(image)
    first = _traced(_Normalising(encoder), image, input_name, ["pixels"])
    last = _traced(head, features, "rows", list(head(features)))
    graph = joined(first, onnx.load(str(encoder.get_submodule("backbone").path)), last)
    onnx.checker.check_model(graph)
    onnx.save(graph, out)


def _traced(
    module: nn.Module, example: Tensor, name: str, outputs: Sequence[str]
) -> onnx.ModelProto:
    file = io.BytesIO()
    torch.onnx.export(
        module,
        (example,),
        file,  # type: ignore[arg-type]
        input_names=[name],
        output_names=outputs,
        opset_version=OPSET,
        dynamo=False,
    )
    return onnx.load_from_string(file.getvalue())
