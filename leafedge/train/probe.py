"""Fits a head on fixed features."""

from collections import Counter
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from leafedge.train.heads import Head


def balanced_weights(keys: Sequence[Hashable]) -> Tensor:
    """Inverse-frequency weights with mean 1: each key gets the same total."""
    counts = Counter(keys)
    return torch.tensor([len(keys) / (len(counts) * counts[key]) for key in keys])


def fit_head(
    head: Head, features: Tensor, targets: Tensor, weights: Tensor, penalty: float, steps: int = 100
) -> None:
    """Weighted logistic regression with an L2 penalty. It is convex, so no seed matters."""
    spread = features.std(0, correction=0)
    head.centre.copy_(features.mean(0))
    head.scale.copy_(1 / (spread + 0.01 * spread.mean() + 1e-6))
    standard = head.standardise(features)
    shares = weights / weights.sum()
    for parameter in head.parameters():
        torch.nn.init.zeros_(parameter)
    optimiser = torch.optim.LBFGS(
        head.parameters(), max_iter=steps, history_size=10, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        optimiser.zero_grad()
        size = sum(matrix.square().sum() for matrix in head.parameters() if matrix.ndim > 1)
        loss = head.losses(head.logits(standard), targets) @ shares + penalty / 2 * size
        loss.backward()
        return loss

    optimiser.step(objective)
