"""A classifier's named outputs to a prediction. Knows nothing of engines."""

from collections.abc import Sequence

import numpy as np

from leafedge.errors import InputError
from leafedge.formats.model import ModelSpec
from leafedge.runtime.prediction import Prediction
from leafedge.taxonomy.labels import HEALTHY, crop_of

Outputs = dict[str, np.ndarray]


class ClassDecoder:
    def __init__(self, model: ModelSpec) -> None:
        self.labels, self.trust, self.kind = model.labels, model.trust, model.decoder
        self.crops = list(model.tree)
        self._crop_index = np.array([self.crops.index(crop_of(label)) for label in self.labels])
        self._members = self._crop_index == np.arange(len(self.crops))[:, None]
        self.blind_spots = {
            crop: reason for crop in self.crops if (reason := _blind_spot(crop, model.tree[crop]))
        }

    def log_probabilities(self, outputs: Outputs, temperature: float) -> np.ndarray:
        """log P(label), a row a photo. HiLeaD's is log P(crop) + log P(disease | crop)."""
        logits = outputs["logits"].astype(np.float64) / temperature
        if self.kind == "flat":
            return logits - _log_sum_exp(logits)
        crop = outputs["crop_logits"].astype(np.float64) / temperature
        per_crop = _log_sum_exp(np.where(self._members, logits[:, None], -np.inf))[..., 0]
        return logits + (crop - _log_sum_exp(crop) - per_crop)[:, self._crop_index]

    def best_guess(
        self, outputs: Outputs, crop: str | None = None
    ) -> tuple[int, np.ndarray, float]:
        """The chosen label's index, all probabilities, and how familiar the photo looks."""
        scores = self.log_probabilities(outputs, self.trust.temperature)[0]
        familiarity = outputs["familiarity"][0]
        if crop is not None:
            allowed = self._members[self.crops.index(crop)]
            scores = np.where(allowed, scores, -np.inf)
            scores, familiarity = scores - _log_sum_exp(scores), familiarity[allowed]
        probabilities = np.exp(scores)
        return self._choose(probabilities), probabilities, float(familiarity.max())

    def decode(
        self, outputs: Outputs, crop: str | None = None, retake: str | None = None
    ) -> Prediction:
        index, probabilities, familiarity = self.best_guess(outputs, crop)
        if retake:
            return self._prediction(index, probabilities, "retake", retake)
        if familiarity < self.trust.min_familiarity:
            doubt: str | None = unfamiliar(crop)
        else:
            doubt = self._doubt(index, probabilities, crop)
        return self._prediction(index, probabilities, "unsure" if doubt else "ok", doubt)

    def combine(self, leaves: Sequence[Prediction], crop: str | None = None) -> Prediction:
        """One diagnosis for several leaves of a plant, from the mean of their probabilities."""
        if not leaves:
            raise InputError("a diagnosis needs at least one photo")
        usable = [leaf for leaf in leaves if leaf.status != "retake"]
        rows = [list(leaf.probabilities.values()) for leaf in usable or leaves]
        probabilities = np.mean(rows, axis=0)
        index = self._choose(probabilities)
        if not usable:
            return self._prediction(index, probabilities, "retake", leaves[0].reason)
        sure_of = sorted({leaf.label for leaf in usable if leaf.status == "ok"})
        # Healthy leaves must not outvote a sick one.
        if len(sure_of) > 1:
            doubt: str | None = f"the leaves disagree: {', '.join(sure_of)}"
        elif not sure_of:
            doubt = usable[0].reason
        elif sure_of != [self.labels[index]]:
            doubt = f"the leaves disagree: {sure_of[0]}, {self.labels[index]}"
        else:
            doubt = self._doubt(index, probabilities, crop)
        return self._prediction(index, probabilities, "unsure" if doubt else "ok", doubt)

    def known_crop(self, name: str) -> str:
        """The model's name for the crop that a user calls `name`."""
        if name in self.crops:
            return name
        from leafedge.taxonomy.resolve import canonical_crop

        if (crop := canonical_crop(name)) not in self.crops:
            raise InputError(f"the model does not know {name}. Its crops: {', '.join(self.crops)}")
        return crop

    def _choose(self, probabilities: np.ndarray) -> int:
        if self.kind == "hilead_greedy":
            probabilities = probabilities * self._members[(self._members @ probabilities).argmax()]
        return int(probabilities.argmax())

    def _doubt(self, index: int, probabilities: np.ndarray, crop: str | None) -> str | None:
        least = self.trust.min_confidence_known_crop if crop else self.trust.min_confidence
        guessed_crop = self.crops[self._crop_index[index]]
        if guessed_crop in self.blind_spots and probabilities[index] >= min(least, 0.5):
            return self.blind_spots[guessed_crop]
        if least > 1:
            return "no confidence met the target accuracy on this model's validation photos"
        if probabilities[index] < least:
            return f"the confidence is below {least:.1%}"
        return None

    def _prediction(
        self, index: int, probabilities: np.ndarray, status: str, reason: str | None
    ) -> Prediction:
        return Prediction(
            status=status,
            label=self.labels[index],
            confidence=float(probabilities[index]),
            reason=reason,
            probabilities=dict(zip(self.labels, probabilities.tolist(), strict=True)),
        )


def unfamiliar(crop: str | None = None) -> str:
    return f"this looks unlike the {crop or 'leaf'} photos it was trained on"


def _blind_spot(crop: str, diseases: Sequence[str]) -> str | None:
    if len(diseases) == 1:
        return f"{crop} was trained with one class, {diseases[0]}, so its disease cannot be told"
    if HEALTHY not in diseases:
        return f"{crop} was trained with no healthy class, so a healthy leaf would look diseased"
    return None


def _log_sum_exp(values: np.ndarray) -> np.ndarray:
    peak = values.max(-1, keepdims=True)
    return peak + np.log(np.exp(values - peak).sum(-1, keepdims=True))
