"""Gradient descent through a backbone, with early stopping and a checkpoint each epoch."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import lr_scheduler

from leafedge._support.errors import InputError, LeafedgeError
from leafedge._support.progress import track
from leafedge.formats.manifest import Photo
from leafedge.formats.model import ModelSpec
from leafedge.training.classify.features import PLAIN
from leafedge.training.classify.model import Classifier
from leafedge.training.classify.recipes import Recipe
from leafedge.training.classify.tuning.batches import Photos, batches, epoch_keys, plain_batches
from leafedge.training.classify.tuning.checkpoint import Checkpoint
from leafedge.training.classify.tuning.objectives import UNLABELLED, LabelObjective
from leafedge.training.classify.tuning.processes import Processes

log = logging.getLogger(__name__)

_WARM_UP = 0.13  # of one cycle's steps


@dataclass(frozen=True)
class Stage:
    epochs: range
    head_only: bool


def stages_of(recipe: Recipe) -> list[Stage]:
    split = min(recipe.head_epochs, recipe.epochs)
    stages = [Stage(range(split), True), Stage(range(split, recipe.epochs), False)]
    return [stage for stage in stages if stage.epochs]


def label_targets(photos: Sequence[Photo], labels: Sequence[str]) -> Tensor:
    index: dict[str | None, int] = {label: number for number, label in enumerate(labels)}
    return torch.tensor([index.get(photo.label, UNLABELLED) for photo in photos])


def class_weights(targets: Tensor, classes: int) -> Tensor:
    """Inverse frequency, as scikit-learn's "balanced"."""
    counts = torch.bincount(targets[targets != UNLABELLED], minlength=classes)
    return counts.sum() / (classes * counts.clamp(min=1))


def label_objective(
    model: Classifier, spec: ModelSpec, photos: Sequence[Photo], recipe: Recipe
) -> LabelObjective:
    targets = label_targets(photos, spec.labels)
    weights = class_weights(targets, len(spec.labels))
    weights = weights if recipe.weighted_loss else torch.ones_like(weights)
    return LabelObjective(model, targets, weights, recipe.label_smoothing)


def frozen_modules(model: Classifier, recipe: Recipe, stage: Stage) -> list[nn.Module]:
    try:
        named = [model.encoder.backbone.get_submodule(name) for name in recipe.frozen]
    except AttributeError as error:
        raise InputError(f"cannot freeze that part of {recipe.model}: {error}") from error
    return [model.encoder] if stage.head_only else named


def make_optimiser(objective: LabelObjective, recipe: Recipe, stage: Stage) -> tuple[Any, Any]:
    """Freezes what the stage leaves alone, and returns its optimiser and schedule."""
    objective.requires_grad_(True)
    for module in frozen_modules(objective.model, recipe, stage):
        module.requires_grad_(False)
    learning = [
        (name, value) for name, value in objective.named_parameters() if value.requires_grad
    ]
    backbone = [value for name, value in learning if name.startswith("model.encoder.")]
    head = [value for name, value in learning if not name.startswith("model.encoder.")]
    groups = [
        {"params": head, "lr": recipe.head_lr},
        {"params": backbone, "lr": recipe.backbone_lr},
    ]
    kind = torch.optim.Adam if recipe.optimiser == "adam" else torch.optim.AdamW
    optimiser = kind(
        [group for group in groups if group["params"]], weight_decay=recipe.weight_decay
    )
    floor = recipe.head_min_lr if stage.head_only else recipe.min_lr
    if recipe.schedule == "plateau":
        return optimiser, lr_scheduler.ReduceLROnPlateau(
            optimiser, factor=0.5, patience=3, min_lr=floor
        )
    if recipe.schedule == "one_cycle":
        steps = len(stage.epochs) * math.ceil(len(objective.targets) / recipe.batch_size)
        peaks = [group["lr"] for group in optimiser.param_groups]
        return optimiser, lr_scheduler.OneCycleLR(optimiser, peaks, steps, pct_start=_WARM_UP)
    return optimiser, lr_scheduler.CosineAnnealingLR(optimiser, len(stage.epochs), floor)


class Tuning:
    def __init__(
        self,
        objective: LabelObjective,
        spec: ModelSpec,
        train: dict[str, list[Photo]],  # by view, in the order of the objective's targets
        val: list[Photo],
        recipe: Recipe,
        seed: int,
        processes: Processes,
    ) -> None:
        self.recipe, self.seed, self.processes = recipe, seed, processes
        self.device = processes.device
        # The pixels arrive channels last, and convolutions are fastest when the weights match.
        self.objective = objective.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.model = objective.model
        self.train = Photos(train, spec.preprocessing, recipe)
        self.val = Photos({PLAIN: val}, spec.preprocessing, recipe)
        self.val_targets = label_targets(val, spec.labels).to(self.device)
        targets = objective.targets.cpu()
        chances = class_weights(targets, len(spec.labels))[targets]
        self.chances = chances.where(targets != UNLABELLED, 1) if recipe.weighted_sampler else None
        on_gpu = self.device.type == "cuda"
        self.mixed = on_gpu or recipe.cpu_bfloat16
        has_bf16 = not on_gpu or torch.cuda.is_bf16_supported(including_emulation=False)
        self.half = torch.bfloat16 if has_bf16 else torch.float16
        self.scaler = torch.amp.GradScaler(enabled=self.half == torch.float16)
        self.history: list[dict[str, float]] = []
        self.best_weights: dict[str, Tensor] = {}
        if len(targets) < 2 * processes.count:
            raise InputError(f"{len(targets)} training photos are too few: add photos")

    def run(self, checkpoint: Checkpoint) -> list[dict[str, float]]:
        """Leaves the model with its best weights, and returns the history."""
        torch.backends.cudnn.deterministic = True
        if saved := checkpoint.load():
            self.objective.load_state_dict(saved["weights"])
            if saved["scaler"]:  # a CPU and a GPU with bfloat16 have none
                self.scaler.load_state_dict(saved["scaler"])
            self.history, self.best_weights = saved["history"], saved["best_weights"]
            log.info(f"resuming after epoch {len(self.history)}")
        for stage in stages_of(self.recipe):
            optimiser, schedule = make_optimiser(self.objective, self.recipe, stage)
            if saved and len(saved["history"]) in stage.epochs[1:]:
                optimiser.load_state_dict(saved["optimiser"])
                schedule.load_state_dict(saved["schedule"])
            step = self._shared_objective()
            for epoch in range(len(self.history), stage.epochs.stop):
                if self._out_of_patience(stage):
                    break
                self._epoch(epoch, stage, step, optimiser, schedule)
                if self.processes.is_first:
                    parts = {"optimiser": optimiser, "schedule": schedule, "scaler": self.scaler}
                    state = {name: part.state_dict() for name, part in parts.items()}
                    state |= {"history": self.history, "best_weights": self.best_weights}
                    checkpoint.save(state | {"weights": self.objective.state_dict()})
        log.info(f"keeping epoch {self.best_epoch + 1}, which has the lowest validation loss")
        self.model.load_state_dict(self.best_weights)
        if self.processes.is_first:
            self._remember_classes()
        return self.history

    @property
    def best_epoch(self) -> int:
        return min(range(len(self.history)), key=lambda epoch: self.history[epoch]["val_loss"])

    def _shared_objective(self) -> nn.Module:
        if self.processes.count == 1:
            return self.objective
        return DistributedDataParallel(self.objective, find_unused_parameters=True)

    def _out_of_patience(self, stage: Stage) -> bool:
        if stage.head_only or not self.history:
            return False
        counted_from = max(self.best_epoch + 1, stage.epochs.start)
        return len(self.history) - counted_from >= self.recipe.patience

    def _epoch(
        self, epoch: int, stage: Stage, step: nn.Module, optimiser: Any, schedule: Any
    ) -> None:
        started = time.monotonic()
        train_loss = self._train(epoch, stage, step, optimiser, schedule)
        val_loss, accuracy = self._validate() if self.processes.is_first else (0.0, 0.0)
        val_loss = self.processes.from_first(val_loss)
        if not math.isfinite(train_loss + val_loss):
            raise LeafedgeError(
                "training diverged: the loss is NaN or infinite. Lower the learning rates with "
                "--set backbone_lr=... and --set head_lr=..."
            )
        self.history.append(
            {
                "epoch": epoch + 1,
                "train_loss": train_loss,
                "val_loss": val_loss,
                "val_accuracy": accuracy,
                "head_lr": optimiser.param_groups[0]["lr"],
            }
        )
        if self.recipe.schedule == "plateau":
            schedule.step(val_loss)
        elif self.recipe.schedule == "cosine":
            schedule.step()
        if self.best_epoch == epoch:
            self.best_weights = {k: v.clone() for k, v in self.model.state_dict().items()}
        left = timedelta(
            seconds=round((time.monotonic() - started) * (self.recipe.epochs - epoch - 1))
        )
        log.info(
            f"epoch {epoch + 1}/{self.recipe.epochs}: loss {train_loss:.3f}, validation loss "
            f"{val_loss:.3f} and accuracy {accuracy:.1%}; at most {left} left"
        )

    def _train(
        self, epoch: int, stage: Stage, step: nn.Module, optimiser: Any, schedule: Any
    ) -> float:
        self.objective.train()
        for module in frozen_modules(self.model, self.recipe, stage):
            module.eval()  # frozen batch norms keep their statistics
        seed, rank = self.seed * 100_003 + epoch, self.processes.rank
        torch.manual_seed(seed * 1009 + rank)
        count, size = len(self.train.photos), self.recipe.batch_size
        keys = epoch_keys(count, self.chances, size, seed, rank, self.processes.count)
        total = torch.zeros((), device=self.device)
        loaded = batches(self.train, keys, self.recipe.workers, self.device)
        for pixels, indices in track(loaded, f"epoch {epoch + 1}", len(keys), "batch"):
            with torch.autocast(self.device.type, self.half, enabled=self.mixed):
                loss = step(pixels, indices)
            optimiser.zero_grad()
            self.scaler.scale(loss).backward()
            self.scaler.step(optimiser)
            self.scaler.update()
            if self.recipe.schedule == "one_cycle":
                schedule.step()
            total += loss.detach()
        return total.item() / len(keys)

    @torch.no_grad()
    def _validate(self) -> tuple[float, float]:
        """The loss is unweighted and unsmoothed, whatever training uses."""
        head = self.model.head
        outputs = head(self._features(self.val))
        right = head.log_probabilities(outputs).argmax(1) == self.val_targets
        return head.losses(outputs, self.val_targets).mean().item(), right.float().mean().item()

    def _remember_classes(self) -> None:
        labelled = self.objective.targets != UNLABELLED
        features = self._features(self.train)[labelled]
        self.model.head.remember_classes(features, self.objective.targets[labelled])

    @torch.no_grad()
    def _features(self, photos: Photos) -> Tensor:
        self.model.eval()
        loaded = plain_batches(photos, self.recipe, self.device)
        count = math.ceil(len(photos.photos) / self.recipe.batch_size)
        tracked = track(loaded, "evaluating", count, "batch")
        return torch.cat([self.model.encoder(pixels) for pixels, _ in tracked])
