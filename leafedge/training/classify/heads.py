"""From features to a label: the flat head and HiLeaD."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from leafedge.formats.taxonomy.labels import crop_of
from leafedge.training.heads.head import LinearHead

Outputs = dict[str, Tensor]


class Head(nn.Module):
    """Linear classifiers on standardised features.

    HiLeaD's per-crop disease heads are the rows of `label` that belong to each crop, so the
    exported graph has no branch. `familiarity` is the cosine to each class's mean features.
    """

    centre: Tensor
    scale: Tensor
    prototypes: Tensor
    crop_index: Tensor
    same_crop: Tensor

    def __init__(self, width: int, labels: Sequence[str], kind: str) -> None:
        super().__init__()
        crops = list(dict.fromkeys(crop_of(label) for label in labels))
        self.label = nn.Linear(width, len(labels))
        self.crop = nn.Linear(width, len(crops)) if kind == "hilead" else None
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("prototypes", torch.zeros(len(labels), width))
        crop_index = torch.tensor([crops.index(crop_of(label)) for label in labels])
        self.register_buffer("crop_index", crop_index, persistent=False)
        self.register_buffer("same_crop", crop_index[:, None] == crop_index, persistent=False)

    def forward(self, features: Tensor) -> Outputs:
        familiarity = self._directions(features) @ self.prototypes.T
        logits = self.logits(self.standardise(features))
        return logits | {"familiarity": familiarity, "features": features}

    def standardise(self, features: Tensor) -> Tensor:
        return (features - self.centre) * self.scale

    def logits(self, standard: Tensor) -> Outputs:
        outputs = {"logits": self.label(standard)}
        if self.crop is not None:
            outputs["crop_logits"] = self.crop(standard)
        return outputs

    def log_probabilities(self, outputs: Outputs, temperature: float = 1.0) -> Tensor:
        """log P(label); for HiLeaD, log P(crop) + log P(disease | crop)."""
        logits = outputs["logits"].float() / temperature
        if self.crop is None:
            return logits.log_softmax(1)
        crop = (outputs["crop_logits"].float() / temperature).log_softmax(1)
        per_crop = logits[:, None].masked_fill(~self.same_crop, -torch.inf).logsumexp(2)
        return crop[:, self.crop_index] + logits - per_crop

    def losses(self, outputs: Outputs, targets: Tensor, smoothing: float = 0.0) -> Tensor:
        """Cross-entropy per photo. HiLeaD adds the crop's to that of the true crop's head."""
        if self.crop is None:
            return functional.cross_entropy(
                outputs["logits"].float(), targets, reduction="none", label_smoothing=smoothing
            )
        crop_loss = functional.cross_entropy(
            outputs["crop_logits"].float(),
            self.crop_index[targets],
            reduction="none",
            label_smoothing=smoothing,
        )
        siblings = self.same_crop[targets]
        disease = outputs["logits"].float().masked_fill(~siblings, -1e4).log_softmax(1)
        spread = (disease * siblings).sum(1) / siblings.sum(1)
        true = disease.gather(1, targets[:, None])[:, 0]
        return crop_loss - (1 - smoothing) * true - smoothing * spread

    @torch.no_grad()
    def load(self, fitted: LinearHead) -> None:
        for name in ("centre", "scale", "prototypes"):
            getattr(self, name).copy_(torch.from_numpy(getattr(fitted, name)))
        for name, layer in (("logits", self.label), ("crop_logits", self.crop)):
            if layer is not None:
                weights, bias = map(torch.from_numpy, fitted.layers[name])
                layer.weight.copy_(weights.T)
                layer.bias.copy_(bias)

    @torch.no_grad()
    def remember_classes(self, features: Tensor, targets: Tensor) -> None:
        directions = self._directions(features)
        members = functional.one_hot(targets, len(self.prototypes)).T.to(directions.dtype)
        self.prototypes.copy_(unit(members @ directions))

    def _directions(self, features: Tensor) -> Tensor:
        # Not centred: seen from the middle of a few classes, a far photo lies behind one of them.
        return unit(features * self.scale)


def unit(rows: Tensor) -> Tensor:
    # A mean of squares, not a sum, so that FP16 cannot overflow on wide features.
    return rows * ((rows * rows).mean(1, keepdim=True) + 1e-6).rsqrt() * rows.shape[1] ** -0.5
