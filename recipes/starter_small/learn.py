"""Trains the student against the teacher's fixed targets, the labels, and its own clean views."""

import copy
import logging
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from leafedge.formats.manifest import Photo
from leafedge.runtime import starters
from leafedge.training.classify.features import open_photo
from leafedge.training.classify.model import Classifier, averaged
from leafedge.training.classify.recipes import STUDENT
from leafedge.training.classify.tuning.checkpoint import Checkpoint
from leafedge.training.classify.tuning.objectives import UNLABELLED

from .photos import NOT_LEAVES
from .teach import FEATURE_WIDTH, TOKEN_WIDTH, Targets
from .views import degraded, random_window, relit, tinted_green

log = logging.getLogger(__name__)

RECIPE = replace(
    STUDENT,
    weights=starters.SMALL,
    frozen=(*STUDENT.frozen, "blocks.2"),
    min_crop_area=0.3,
    cpu_bfloat16=True,
)
SIDE = 160  # of a training view. It is zoomed in, so its leaf is as large as a photo's at 192 px.
# A batch holds leaves, a degraded twin of each of the first few, and pictures that are no leaves.
LEAVES, TWINS, NEGATIVES = 23, 8, 1
SHARES = {
    "plantdoc": 0.48,
    "plantvillage": 0.16,
    "groundnut": 0.11,
    "cashew": 0.10,
    "ibean": 0.10,
    "bean-boxes": 0.05,
}
TEMPERATURE = 2.0


@dataclass(frozen=True)
class Stage:
    steps: range  # each step's number seeds its batch
    rate: float  # times the recipe's learning rates
    weights: dict[str, float]  # of the losses


_WEIGHTS = {"labels": 0.3, "features": 4, "tokens": 8, "no leaf": 1}
FIRST = Stage(range(5000), 1, _WEIGHTS | {"answers": 2, "twin answers": 4, "twin features": 2})
SECOND = Stage(
    range(5000, 6200), 0.4, _WEIGHTS | {"answers": 3, "twin answers": 1, "twin features": 0.25}
)


@dataclass(frozen=True)
class Batch:
    pixels: Tensor
    photos: Tensor  # the index of each leaf's and twin's photo
    grids: Tensor  # where each cell of their stride-16 maps lies in that photo


class Batches:
    def __init__(self, photos: Sequence[Photo], is_taught: Tensor) -> None:
        self._photos = photos
        self._images = [open_photo(photo, None).pixels for photo in photos]
        self._negatives = [at for at, photo in enumerate(photos) if photo.region == NOT_LEAVES]
        self._chances = _chances(photos, is_taught.tolist()).cumsum().tolist()

    def draw(self, rng: random.Random) -> Batch:
        chosen = rng.choices(range(len(self._photos)), cum_weights=self._chances, k=LEAVES)
        shown = chosen + rng.sample(self._negatives, NEGATIVES)
        windows = [random_window(self._photos[at], self._images[at].size, rng) for at in shown]
        parts = [each.cut(self._images[at], SIDE) for each, at in zip(windows, shown, strict=True)]
        twins = [degraded(part, rng) for part in parts[:TWINS]]
        negatives = [tinted_green(p, rng) if rng.random() < 0.4 else p for p in parts[LEAVES:]]
        negatives = [degraded(p, rng) if rng.random() < 0.3 else p for p in negatives]
        views = [relit(each, rng) for each in (*parts[:LEAVES], *twins, *negatives)]
        grids = [each.grid(SIDE // 16) for each in (*windows[:LEAVES], *windows[:TWINS])]
        return Batch(
            pixels=torch.from_numpy(np.stack(views)),
            photos=torch.tensor(chosen + chosen[:TWINS]),
            grids=torch.from_numpy(np.stack(grids)).float(),
        )


def _chances(photos: Sequence[Photo], is_taught: Sequence[bool]) -> np.ndarray:
    """Each dataset gets its share. In it, rare classes and the teacher's photos come more often."""
    sizes = Counter((photo.region, photo.label) for photo in photos)
    chances = np.array([sizes[photo.region, photo.label] ** -0.5 for photo in photos])
    chances *= np.where(is_taught, 4, 1)
    regions = np.array([photo.region for photo in photos])
    for region in np.unique(regions):
        chances[regions == region] *= SHARES.get(region, 0) / chances[regions == region].sum()
    return chances


class Objective(nn.Module):
    def __init__(self, model: Classifier, labels: Tensor, targets: Targets) -> None:
        super().__init__()
        self.model, self.labels, self.targets = model, labels, targets
        backbone = model.encoder.backbone
        self.early = _frozen(backbone.conv_stem, backbone.bn1, backbone.act1, *backbone.blocks[:3])
        _avoid_slow_gradients(backbone)
        fine, coarse = backbone.feature_info.channels()
        self.to_features = nn.Linear(model.encoder.width, FEATURE_WIDTH)
        self.to_tokens = nn.ModuleList(nn.Conv2d(each, TOKEN_WIDTH, 1) for each in (fine, coarse))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        encoder = self.model.encoder
        with torch.autocast("cpu"):
            maps = [encoder.backbone.blocks[3:5](self.early(encoder.normalise(batch.pixels)))]
            maps.append(encoder.backbone.blocks[5:](maps[0]))
            fine, coarse = (f(x[:-NEGATIVES]) for f, x in zip(self.to_tokens, maps, strict=True))
        features = averaged([each.float() for each in maps])
        logits = self.model.head.label(features)
        leaves, twins = slice(-NEGATIVES), slice(LEAVES, -NEGATIVES)
        tokens = fine.float() + functional.interpolate(coarse.float(), scale_factor=2)
        centred = features - features[leaves].mean(0).detach()
        return {
            **self._teacher_losses(batch, logits[leaves], features[leaves], tokens),
            "labels": self._label_loss(batch, logits[leaves]),
            "twin answers": _divergence(logits[twins], logits[:TWINS].detach()).mean(),
            "twin features": _distance(centred[twins], centred[:TWINS].detach()).mean(),
            "no leaf": _likeness(features[-NEGATIVES:], features[leaves].detach())
            + _divergence(logits[-NEGATIVES:], torch.zeros_like(logits[-NEGATIVES:])).mean(),
        }

    def _teacher_losses(
        self, batch: Batch, logits: Tensor, features: Tensor, tokens: Tensor
    ) -> dict[str, Tensor]:
        targets, photos = self.targets, batch.photos
        wanted_tokens = functional.grid_sample(
            targets.tokens[photos].float(), batch.grids, padding_mode="border", align_corners=False
        )
        losses = {
            "answers": _divergence(logits, targets.logits[photos]),
            "features": _distance(self.to_features(features), targets.features[photos]),
            "tokens": _distance(tokens, wanted_tokens).mean((1, 2)),
        }
        return {name: (each * targets.is_taught[photos]).mean() for name, each in losses.items()}

    def _label_loss(self, batch: Batch, logits: Tensor) -> Tensor:
        labels = self.labels[batch.photos]
        losses = functional.cross_entropy(logits, labels, ignore_index=UNLABELLED, reduction="none")
        return losses.mean()


def _distance(rows: Tensor, others: Tensor) -> Tensor:
    return 1 - torch.cosine_similarity(rows, others)


def _divergence(logits: Tensor, wanted: Tensor) -> Tensor:
    scores, wanted = ((each / TEMPERATURE).log_softmax(1) for each in (logits, wanted))
    return functional.kl_div(scores, wanted, reduction="none", log_target=True).sum(1)


def _likeness(negatives: Tensor, leaves: Tensor) -> Tensor:
    """The cosine to the nearest leaf. With that at zero, a picture's familiarity is low too."""
    cosines = functional.normalize(negatives) @ functional.normalize(leaves).T
    return cosines.amax(1).relu().mean()


def learn(objective: Objective, batches: Batches, stage: Stage, checkpoint: Checkpoint) -> None:
    objective.to(memory_format=torch.channels_last).train()
    groups = {RECIPE.backbone_lr: [], RECIPE.head_lr: []}
    for name, value in objective.named_parameters():
        groups[RECIPE.backbone_lr if "backbone" in name else RECIPE.head_lr].append(value)
    optimiser = torch.optim.AdamW(
        [{"params": each} for each in groups.values()], weight_decay=RECIPE.weight_decay, fused=True
    )
    peaks = [stage.rate * rate for rate in groups]
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, peaks, len(stage.steps), pct_start=0.08
    )
    parts = {"weights": objective, "optimiser": optimiser, "schedule": schedule}
    for name, state in (checkpoint.load() or {}).items():
        parts[name].load_state_dict(state)

    recent = defaultdict(list)
    for step in stage.steps[schedule.last_epoch :]:
        losses = objective(batches.draw(random.Random(step)))
        optimiser.zero_grad()
        sum(stage.weights[name] * loss for name, loss in losses.items()).backward()
        optimiser.step()
        schedule.step()
        for name, loss in losses.items():
            recent[name].append(loss.item())
        if (step + 1) % 200 == 0:
            means = ", ".join(f"{name} {np.mean(recent.pop(name)):.3f}" for name in losses)
            log.info(f"step {step + 1}: {means}")
            checkpoint.save({name: part.state_dict() for name, part in parts.items()})
    objective.eval()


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
