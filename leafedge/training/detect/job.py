"""What passes between leafedge and a detector library."""

import json
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from torch import nn

from leafedge._support.errors import InputError
from leafedge._support.progress import track
from leafedge.formats.files import write_atomically
from leafedge.training.detect.recipes import DetectorRecipe

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Learned:
    """A library's detector, with what is needed to build it again."""

    family: str  # "finder", "yolo" or "rfdetr"
    name: str
    network: nn.Module
    arguments: dict[str, Any]
    class_names: tuple[str, ...]
    size: tuple[int, int]  # width and height
    size_step: int
    decoder: str
    is_size_stated: bool = True  # otherwise it was guessed from the weights
    # For an RF-DETR's checkpoint: its class outputs, and the first that is a class, if known.
    slots: int = 0
    first_slot: int | None = 0


@dataclass
class Job:
    recipe: DetectorRecipe
    labels: tuple[str, ...]
    seed: int
    work: Path  # holds the library's checkpoints, so that a killed training resumes
    device: torch.device
    trust_checkpoint: bool = False
    _epoch_started: float = field(default_factory=time.monotonic)
    _batches: Iterator[int] = field(default_factory=lambda: iter(()))

    @property
    def data(self) -> Path:
        return self.work / "data"

    @property
    def history(self) -> list[dict[str, float]]:
        path = self.work / "history.json"
        return json.loads(path.read_text()) if path.exists() else []

    def start_epoch(self, epoch: int, batches: int) -> None:
        """The library runs the loop, so its callbacks step the progress bar."""
        self._batches = iter(track(range(batches), f"epoch {epoch}", unit="batch"))
        next(self._batches, None)

    def finish_batch(self) -> None:
        next(self._batches, None)

    def finish_epoch(self, epoch: int, loss: float, map50: float, map50_95: float) -> None:
        """The mAPs are by the library's own evaluator, which chooses the epoch to keep."""
        row = {"epoch": epoch, "train_loss": loss, "val_map50": map50, "val_map50_95": map50_95}
        rows = [*(each for each in self.history if each["epoch"] < epoch), row]
        write_atomically(self.work / "history.json", json.dumps(rows).encode())
        took, self._epoch_started = time.monotonic() - self._epoch_started, time.monotonic()
        left = timedelta(seconds=round(took * (self.recipe.epochs - epoch)))
        log.info(
            f"epoch {epoch}/{self.recipe.epochs}: loss {loss:.3f}, validation mAP@50 {map50:.3f}; "
            f"at most {left} left"
        )


def other_task(path: Path, kind: str) -> InputError:
    return InputError(f"{path} is a {kind} model, and leafedge takes only plain box detectors")
