"""What gradient descent minimises."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from leafedge.training.classify.model import Classifier

UNLABELLED = -1


class LabelObjective(nn.Module):
    """Weighted cross-entropy against the labels of the training photos."""

    targets: Tensor
    weights: Tensor

    def __init__(
        self, model: Classifier, targets: Tensor, weights: Tensor, smoothing: float
    ) -> None:
        super().__init__()
        self.model, self.smoothing = model, smoothing
        self.register_buffer("targets", targets, persistent=False)
        self.register_buffer("weights", weights, persistent=False)  # one per class

    def forward(self, pixels: Tensor, indices: Tensor) -> Tensor:
        return self.label_loss(self.model(pixels), self.targets[indices])

    def label_loss(self, outputs: dict[str, Tensor], targets: Tensor) -> Tensor:
        known = targets.clamp(min=0)
        shares = self.weights[known] * (targets != UNLABELLED)
        if self.model.head.crop is None:
            # As in the grape paper, the weights also scale the smoothed part of the target.
            losses = functional.cross_entropy(
                outputs["logits"].float(),
                targets,
                self.weights,
                ignore_index=UNLABELLED,
                reduction="none",
                label_smoothing=self.smoothing,
            )
        else:
            losses = self.model.head.losses(outputs, known, self.smoothing) * shares
        return losses.sum() / shares.sum().clamp(min=1e-6)


class TeacherObjective(LabelObjective):
    """The labels, plus a teacher's softened answers and features, which need no label."""

    TEMPERATURE = 2.0
    LABEL_WEIGHT, FEATURE_WEIGHT = 0.3, 4.0
    teacher_scores: Tensor
    teacher_features: Tensor

    def __init__(self, labelled: LabelObjective, scores: Tensor, features: Tensor) -> None:
        super().__init__(labelled.model, labelled.targets, labelled.weights, labelled.smoothing)
        self.register_buffer("teacher_scores", scores, persistent=False)
        self.register_buffer("teacher_features", features, persistent=False)
        self.projection = nn.Linear(self.model.encoder.width, features.shape[1])

    def forward(self, pixels: Tensor, indices: Tensor) -> Tensor:
        features = self.model.encoder(pixels)
        outputs = self.model.head(features)
        softened = self.model.head.log_probabilities(outputs, self.TEMPERATURE)
        answers = functional.kl_div(
            softened, self.teacher_scores[indices], reduction="batchmean", log_target=True
        )
        likeness = torch.cosine_similarity(
            self.projection(features).float(), self.teacher_features[indices]
        )
        return (
            self.LABEL_WEIGHT * self.label_loss(outputs, self.targets[indices])
            + self.TEMPERATURE**2 * answers
            + self.FEATURE_WEIGHT * (1 - likeness.mean())
        )
