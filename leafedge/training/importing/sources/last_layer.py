"""Splits a torch classifier into a body and the layer that makes its logits."""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from leafedge._support.errors import InputError, first_line
from leafedge.training.importing.inputs import Input
from leafedge.training.importing.network import MAX_FEATURES


class Body(nn.Module):
    """Gives the input of the network's layer of that name, or without one, the logits."""

    def __init__(self, network: nn.Module, last_layer: str | None) -> None:
        super().__init__()
        self.network, self.last_layer = network.float().eval(), last_layer

    def forward(self, pixels: Tensor) -> Tensor:
        if not self.last_layer:
            output = self.network(pixels)
            # Ultralytics gives probabilities and logits, and Hugging Face a record.
            return output[-1] if isinstance(output, tuple) else getattr(output, "logits", output)
        layer, inputs = self.network.get_submodule(self.last_layer), []
        with layer.register_forward_pre_hook(lambda _, given: inputs.append(given[0])):
            self.network(pixels)
        return inputs[-1].flatten(1)


@torch.no_grad()
def split(model: str, network: nn.Module, feed: Input) -> tuple[Body, nn.Linear | None]:
    """The last layer to run counts only if its output is the logits. DeiT, for one, adds two."""
    whole, shape = Body(network, None), feed.preprocessing
    noise = torch.randn(1, 3, shape.height, shape.width, generator=torch.Generator().manual_seed(0))
    calls: list[tuple[Any, Tensor]] = []
    names = {m: name for name, m in network.named_modules() if isinstance(m, nn.Linear | nn.Conv2d)}
    with ExitStack() as hooks:
        for module in names:
            hooks.enter_context(
                module.register_forward_pre_hook(lambda m, given: calls.append((m, given[0])))
            )
        try:
            logits = whole(noise)
        except Exception as error:  # each library has its own kinds
            raise InputError(
                f"{model} cannot run on {shape.width}x{shape.height} RGB pixels "
                f"({first_line(error)}). Give the --size that it was trained at."
            ) from error
    last, features = calls[-1][0], calls[-1][1].flatten(1)
    weight = last.weight.flatten(1)
    if weight.shape != (logits.shape[1], features.shape[1]) or weight.shape[1] > MAX_FEATURES:
        return whole, None
    layer = linear_layer(weight, 0 if last.bias is None else last.bias)
    if not torch.allclose(layer(features), logits, 1e-4, 1e-4):
        return whole, None
    return Body(network, names[last]), layer


@torch.no_grad()
def linear_layer(weight: Tensor, bias: Tensor | float) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], len(weight))
    layer.weight[:], layer.bias[:] = weight, bias
    return layer
