"""Steps of gradient descent on the finder's network, which can be saved and taken up again."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from leafedge.formats.files import write_atomically
from leafedge.training.detect.finder.loss import detection_loss
from leafedge.training.detect.finder.mosaics import Example
from leafedge.training.detect.finder.network import FinderNetwork

_WARM_UP = 50  # steps
_DECAY_SHARE = 0.5  # of the steps, at the end, over which the rate falls to nothing
# Small batches differ, and a network comes to lean on their statistics. So it ends on fixed ones.
_FIXED_NORM_SHARE = 0.35


class Learner:
    def __init__(
        self,
        network: FinderNetwork,
        lr: float,
        steps: int,
        device: torch.device,
        rates: dict[str, float],
        optimiser: Callable[..., Any] = torch.optim.AdamW,
    ) -> None:
        """`rates` multiply `lr` for the layers whose names start with their keys."""
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.done, self._lr, self._steps, self._device = 0, lr, steps, device
        self._norms = [each for each in network.modules() if isinstance(each, nn.BatchNorm2d)]
        for norm in self._norms:
            norm.momentum = 0.03
        groups: dict[tuple[float, float], list[torch.Tensor]] = {}
        for name, parameter in network.named_parameters():
            share = next((rate for start, rate in rates.items() if name.startswith(start)), 1.0)
            groups.setdefault((share, 0.05 if parameter.ndim > 1 else 0.0), []).append(parameter)
        self._optimiser = optimiser(
            [
                {"params": parameters, "share": share, "weight_decay": decay}
                for (share, decay), parameters in groups.items()
            ],
            betas=(0.9, 0.99),
            fused=True,
        )

    def step(self, batch: Sequence[Example]) -> float:
        """Returns the loss."""
        left = 1 - self.done / self._steps
        rate = self._lr * min((self.done + 1) / _WARM_UP, 1, left / _DECAY_SHARE)
        for group in self._optimiser.param_groups:
            group["lr"] = rate * group["share"]
        for norm in self._norms:
            norm.train(left > _FIXED_NORM_SHARE)
        pixels = torch.tensor(np.array([each.image for each in batch]), device=self._device)
        truths = [torch.from_numpy(each.boxes).float().to(self._device) for each in batch]
        with torch.autocast(self._device.type, torch.bfloat16, _has_bfloat16(self._device)):
            outputs = self.network(pixels)
        loss = detection_loss(outputs, truths, batch[0].image.size)
        self.network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 10.0, foreach=True)
        self._optimiser.step()
        self.done += 1
        return loss.item()

    def save(self, path: Path) -> None:
        state = self.network.state_dict(), self._optimiser.state_dict(), self.done
        torch.save(state, file := io.BytesIO())
        write_atomically(path, file.getvalue())

    def resume(self, path: Path) -> None:
        network, optimiser, self.done = torch.load(path, self._device, weights_only=True)
        self.network.load_state_dict(network)
        self._optimiser.load_state_dict(optimiser)


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware. Where it is emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
