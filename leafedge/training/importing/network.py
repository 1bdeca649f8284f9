"""A foreign network in the shape of leafedge's own: an encoder, and its last layer as the head."""

import importlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from leafedge._support.errors import InputError, first_line
from leafedge.formats.run import Run
from leafedge.training.classify.heads import Head, Outputs
from leafedge.training.classify.model import Classifier, Encoder
from leafedge.training.importing.inputs import Input

NETWORK_FOLDER = "network"  # in the run, as its library stores it
MAX_FEATURES = 8192  # more are a flattened map, and no description of a photo


@dataclass(frozen=True)
class Foreign:
    """What a source read. Its files are already in the folder that it was given."""

    name: str
    class_names: Sequence[str]
    input: Input
    licence: str | None
    body: nn.Module  # from normalised NCHW pixels to what `last_layer` takes
    last_layer: nn.Linear | None  # None if no one layer makes the logits, so `body` gives them
    arguments: dict[str, Any] = field(default_factory=dict)  # for the source's `open_body`
    cost: tuple[int, float] | None = None  # parameters and GMACs, where torch cannot count them


def source_module(source: str) -> ModuleType:
    """Each has `read` and `open_body`, and imports its own extra."""
    return importlib.import_module(f"leafedge.training.importing.sources.{source}_model")


class ImportedEncoder(Encoder):
    def __init__(self, body: nn.Module, feed: Input) -> None:
        order = slice(None, None, -1 if feed.bgr else 1)
        super().__init__(body, feed.mean[order], feed.std[order])
        self.bgr, shape = feed.bgr, feed.preprocessing
        with torch.no_grad():
            blank = torch.zeros(1, shape.height, shape.width, 3, dtype=torch.uint8)
            self._width = self.eval()(blank).shape[1]

    def normalise(self, image: Tensor) -> Tensor:
        pixels = super().normalise(image)
        return torch.cat([pixels[:, 2:], pixels[:, 1:2], pixels[:, :1]], 1) if self.bgr else pixels

    @property
    def gives_maps(self) -> bool:
        return False

    @property
    def width(self) -> int:
        return self._width


class ImportedHead(Head):
    """It leaves out the outputs that would mean nothing for its model."""

    def __init__(self, width: int, labels: Sequence[str], outputs: Collection[str]) -> None:
        super().__init__(width, labels, "flat")
        self.outputs = tuple(outputs)

    def forward(self, features: Tensor) -> Outputs:
        return {name: v for name, v in super().forward(features).items() if name in self.outputs}

    @torch.no_grad()
    def copy(self, layer: nn.Linear | None) -> None:
        """Without a layer the features are the logits. One logit is the second of two classes'."""
        width = len(self.scale)
        weight, bias = (layer.weight, layer.bias) if layer else (torch.eye(width), 0)
        self.label.weight.zero_()[-len(weight) :] = weight
        self.label.bias.zero_()[-len(weight) :] = bias

    @torch.no_grad()
    def learn_familiarity(self, features: Tensor, targets: Tensor) -> None:
        """It standardises the features as a trained head does, and the logits stay the same."""
        spread = features.std(0, correction=0)
        self.centre.copy_(features.mean(0))
        self.scale.copy_(1 / (spread + 0.01 * spread.mean() + 1e-3))
        self.label.bias.add_(self.label.weight @ self.centre)
        self.label.weight.div_(self.scale)
        self.remember_classes(features, targets)


class ImportedClassifier(Classifier):
    head: ImportedHead

    def __init__(self, encoder: Encoder, labels: Sequence[str], outputs: Collection[str]) -> None:
        super().__init__(encoder, labels, "flat")
        self.head = ImportedHead(encoder.width, labels, outputs)
        self.eval()


def open_imported(folder: Path, run: Run, trust_checkpoint: bool) -> Classifier:
    """The run's model, without its head's weights."""
    shape, network = run.architecture, folder / NETWORK_FOLDER
    source = source_module(str(shape.source))
    try:
        body = source.open_body(network, shape.backbone_args, trust_checkpoint)
        feed = Input(run.model.preprocessing, shape.mean, shape.std, shape.bgr)
        return ImportedClassifier(ImportedEncoder(body, feed), run.model.labels, run.model.outputs)
    except InputError:
        raise
    except Exception as error:  # each library has its own kinds
        raise InputError(
            f"{network} does not open ({first_line(error)}). Import the model again."
        ) from error
