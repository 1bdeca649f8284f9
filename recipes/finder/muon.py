"""Muon for the full convolutions, and AdamW for the other weights."""

from typing import Any

import torch
from torch import Tensor


class MuonAndAdamW:
    """As much of an optimiser as a Learner uses."""

    def __init__(self, groups: list[dict[str, Any]], **settings: Any) -> None:
        self._matrices = {p: _matrix(p) for g in groups for p in g["params"] if _is_full(p)}
        matrices = [
            g | {"params": [self._matrices[p] for p in g["params"] if _is_full(p)]} for g in groups
        ]
        others = [g | {"params": [p for p in g["params"] if not _is_full(p)]} for g in groups]
        self._muon = torch.optim.Muon(matrices, momentum=0.9, adjust_lr_fn="match_rms_adamw")
        self._adamw = torch.optim.AdamW(others, **settings)

    @property
    def param_groups(self) -> list[dict[str, Any]]:
        return self._muon.param_groups + self._adamw.param_groups

    def step(self) -> None:
        for weights, matrix in self._matrices.items():
            matrix.grad = None if weights.grad is None else _matrix(weights.grad)
        self._muon.step()
        self._adamw.step()

    def state_dict(self) -> list[dict[str, Any]]:
        return [self._muon.state_dict(), self._adamw.state_dict()]

    def load_state_dict(self, state: list[dict[str, Any]]) -> None:
        self._muon.load_state_dict(state[0])
        self._adamw.load_state_dict(state[1])


def _is_full(weights: Tensor) -> bool:
    """Neither depthwise, nor one of the last layers, which have at most four outputs."""
    return weights.ndim == 4 and min(weights.shape[:2]) > 4


def _matrix(weights: Tensor) -> Tensor:
    """Muon takes only matrices. The weights lie with their channels last, so this is a view."""
    return weights.detach().permute(0, 2, 3, 1).view(len(weights), -1)
