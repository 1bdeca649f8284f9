"""Trains the student against the teacher's fixed targets, the labels, and its own clean views."""

import copy
import logging
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from leafedge.runtime import starters
from leafedge.training.classify.model import Classifier
from leafedge.training.classify.recipes import STUDENT
from leafedge.training.classify.tuning.checkpoint import Checkpoint

from .batches import LEAVES, NEGATIVES, TWINS, Batch, Batches
from .teach import FEATURE_WIDTH, TEMPERATURE, TOKEN_WIDTH

log = logging.getLogger(__name__)

RECIPE = replace(
    STUDENT,
    weights=starters.SMALL,
    model_args={"features_only": True, "out_indices": [2, 3, 4]},
    taps=("mean:-3", "spread:-3", "mean:-2", "spread:-2", "root:-1"),
    frozen=(*STUDENT.frozen, "blocks.2"),
    min_crop_area=0.3,
    head_lr=6e-4,
    backbone_lr=1.5e-3,
    weight_decay=0.02,
    cpu_bfloat16=True,
)
STEPS, WARM_UP = 12_000, 300
UNLIKE = 0.35  # a cosine. Most features are never negative, so it cannot reach zero.
WEIGHTS = {
    "labels": 0.2,
    "answers": 2,
    "features": 3,
    "tokens": 16,
    "mean token": 24,
    "twin answers": 2.5,
    "twin features": 0.25,
    "no leaf": 0.7,
}


class Objective(nn.Module):
    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.model = model
        backbone = model.encoder.backbone
        self.early = _frozen(backbone.conv_stem, backbone.bn1, backbone.act1, *backbone.blocks[:3])
        _avoid_slow_gradients(backbone)
        self.to_features = nn.Linear(model.encoder.width, FEATURE_WIDTH)
        self.to_tokens = nn.ModuleList(
            nn.Sequential(nn.BatchNorm2d(each, affine=False), nn.Conv2d(each, TOKEN_WIDTH, 1))
            for each in backbone.feature_info.channels()[1:]
        )
        for layer in (model.head.label, *(last for _, last in self.to_tokens)):
            nn.init.zeros_(layer.weight)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        encoder, wanted = self.model.encoder, batch.wanted
        leaves, twins, negatives = (
            slice(-NEGATIVES),
            slice(LEAVES, -NEGATIVES),
            slice(-NEGATIVES, None),
        )
        with torch.autocast("cpu"):
            maps = [self.early(encoder.normalise(batch.pixels))]
            maps.append(encoder.backbone.blocks[3:5](maps[0]))
            maps.append(encoder.backbone.blocks[5:](maps[1]))
            fine, coarse = (f(x[leaves]) for f, x in zip(self.to_tokens, maps[1:], strict=True))
        pooled = encoder.pool_maps([each.float() for each in maps])
        features, scaled = self.model.head.standardise(pooled), pooled * self.model.head.scale
        logits = self.model.head.label(features)
        tokens = (fine + functional.interpolate(coarse, scale_factor=2)).float()
        errors = (tokens - wanted.tokens) * (wanted.tokens[:, :1] != 0)
        guessed = functional.normalize(self.to_features(features[leaves]))
        centred = features - features[leaves].mean(0).detach()
        soft = logits / TEMPERATURE
        return {
            "labels": functional.cross_entropy(logits[leaves], wanted.labels),
            "answers": _divergence(soft[leaves], wanted.answers),
            "features": 1 - (guessed * wanted.features).sum(1).mean(),
            "tokens": errors.square().mean(),
            "mean token": errors.mean((2, 3)).square().mean(),
            "twin answers": _divergence(soft[twins], soft[:TWINS].detach().softmax(1)),
            "twin features": 1
            - torch.cosine_similarity(centred[twins], centred[:TWINS].detach()).mean(),
            "no leaf": _likeness(scaled[negatives], scaled[leaves].detach())
            + _divergence(soft[negatives], torch.zeros_like(soft[negatives]).softmax(1)),
        }


def _divergence(logits: Tensor, wanted: Tensor) -> Tensor:
    return functional.kl_div(logits.log_softmax(1), wanted, reduction="batchmean")


def _likeness(negatives: Tensor, leaves: Tensor) -> Tensor:
    """The cosine to the nearest leaf. With that low, a picture's familiarity is low too."""
    cosines = functional.normalize(negatives) @ functional.normalize(leaves).T
    return (cosines.amax(1) - UNLIKE).relu().mean()


def learn(objective: Objective, batches: Batches, checkpoint: Checkpoint) -> None:
    objective.to(memory_format=torch.channels_last).train()
    pointwise, others, heads = [], [], []
    for name, value in objective.named_parameters():
        is_pointwise = value.ndim == 4 and value.shape[1] > 1 and ".se." not in name
        (heads if "backbone" not in name else pointwise if is_pointwise else others).append(value)
    # Muon learns more than AdamW in the same steps. It takes only matrices, so it is given views.
    matrices = [value.detach()[:, :, 0, 0] for value in pointwise]
    rate, decay = RECIPE.backbone_lr, RECIPE.weight_decay
    groups = [{"params": others, "lr": rate / 2}, {"params": heads, "lr": RECIPE.head_lr}]
    optimisers = (
        torch.optim.Muon(matrices, rate, decay, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=decay, fused=True),
    )
    schedules = [torch.optim.lr_scheduler.LambdaLR(each, _share_of_rate) for each in optimisers]
    parts = {str(at): part for at, part in enumerate((objective, *optimisers, *schedules))}
    for at, state in (checkpoint.load() or {}).items():
        parts[str(at)].load_state_dict(state)

    recent = defaultdict(list)
    for step in range(schedules[0].last_epoch, STEPS):
        losses = objective(batches.draw(random.Random(step)))
        objective.zero_grad()
        sum(WEIGHTS[name] * loss for name, loss in losses.items()).backward()
        for matrix, value in zip(matrices, pointwise, strict=True):
            matrix.grad = None if value.grad is None else value.grad[:, :, 0, 0]
        for each in (*optimisers, *schedules):
            each.step()
        for name, loss in losses.items():
            recent[name].append(loss.item())
        if (step + 1) % 200 == 0:
            means = ", ".join(f"{name} {np.mean(recent.pop(name)):.3f}" for name in losses)
            log.info(f"step {step + 1}: {means}")
            checkpoint.save({at: part.state_dict() for at, part in parts.items()})
    objective.eval()


def _share_of_rate(step: int) -> float:
    return min((step + 1) / WARM_UP, 1, 2 * (1 - step / STEPS))


def _frozen(*layers: nn.Module) -> nn.Module:
    """A copy that does not learn, and is quicker with its batch norms folded in."""
    frozen = copy.deepcopy(nn.Sequential(*layers)).eval()
    for parent in list(frozen.modules()):
        for (name, layer), (next_name, following) in pairwise(list(parent.named_children())):
            if isinstance(following, nn.BatchNorm2d):
                setattr(parent, name, fuse_conv_bn_eval(layer, following))
                setattr(parent, next_name, getattr(following, "act", nn.Identity()))
    return frozen.requires_grad_(False)


def _avoid_slow_gradients(backbone: nn.Module) -> None:
    """On a CPU, these gradients of depthwise convolutions would triple the time in bfloat16."""
    for layer in backbone.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:
            if layer.kernel_size == (5, 5):
                layer.requires_grad_(False)
            if layer.stride == (2, 2):
                layer.forward = _in_float32(layer.forward)


def _in_float32(forward: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    def run(maps: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return forward(maps.float()).to(maps.dtype)

    return run
