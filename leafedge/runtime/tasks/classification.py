"""Photo to label. The decoder turns named outputs into a prediction, and knows no engine."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from leafedge._support.errors import InputError
from leafedge.formats.model import ModelSpec
from leafedge.formats.taxonomy.labels import HEALTHY, crop_of, disease_of
from leafedge.imaging.decode import ImageSource
from leafedge.runtime.prediction import Prediction, Reason, reason_of, unfamiliar, with_reason
from leafedge.runtime.predictor import Outputs, Predictor, Stopwatch


class Classifier(Predictor):
    @cached_property
    def _decoder(self) -> "ClassDecoder":
        return ClassDecoder(self._model, self._options.min_confidence or 0)

    def predict(
        self, image: ImageSource, *, crop: str | None = None, color: str = "rgb"
    ) -> Prediction:
        crop = self._known_crop(crop)
        watch, preprocessing = Stopwatch(), self._model.preprocessing
        picture = self._decode(image, preprocessing.decoded_side, color)
        watch.lap("decode")
        pixels = preprocessing.apply(picture)
        retake = self._reason_to_retake(pixels)
        prediction = self._decoder.decode(self._run(pixels, watch), crop, retake)
        watch.lap("postprocess")
        prediction.timings_ms.update(watch.timings_ms)
        return prediction

    def combine(self, leaves: Iterable[Prediction], *, crop: str | None = None) -> Prediction:
        return self._decoder.combine(list(leaves), self._known_crop(crop))


class ClassDecoder:
    def __init__(self, model: ModelSpec, min_confidence: float = 0) -> None:
        """`min_confidence` can raise the confidence that `ok` needs, and never lowers it."""
        self._min_confidence = min_confidence
        self._blind_spot_floor = model.postprocessing.blind_spot_floor
        self.labels, self.trust, self.kind = model.labels, model.trust, model.decoder
        self.crops = list(model.tree)
        self._crop_index = np.array([self.crops.index(crop_of(label)) for label in self.labels])
        self._members = self._crop_index == np.arange(len(self.crops))[:, None]
        self.blind_spots = {
            crop: reason for crop in self.crops if (reason := _blind_spot(crop, model.tree[crop]))
        }

    def log_probabilities(self, outputs: Outputs, temperature: float) -> np.ndarray:
        """log P(label), one row per photo. HiLeaD's is log P(crop) + log P(disease | crop)."""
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
        # A model that cannot tell finds every photo familiar.
        familiarity = outputs.get("familiarity", np.full((1, len(scores)), np.inf))[0]
        if crop is not None:
            allowed = self._members[self.crops.index(crop)]
            scores = np.where(allowed, scores, -np.inf)
            scores, familiarity = scores - _log_sum_exp(scores), familiarity[allowed]
        probabilities = np.exp(scores)
        return self.choose(probabilities), probabilities, float(familiarity.max())

    def decode(
        self, outputs: Outputs, crop: str | None = None, retake: Reason | None = None
    ) -> Prediction:
        index, probabilities, familiarity = self.best_guess(outputs, crop)
        if familiarity < self.trust.min_familiarity:
            doubt: Reason | None = unfamiliar(crop)
        else:
            doubt = self._doubt(index, probabilities, crop)
        features = outputs["features"][0] if "features" in outputs else None
        return self._prediction(index, probabilities, retake or doubt, features)

    def combine(self, leaves: Sequence[Prediction], crop: str | None = None) -> Prediction:
        """One diagnosis for several leaves of a plant, from the mean of their probabilities."""
        if not leaves:
            raise InputError("a diagnosis needs at least one photo")
        usable = [leaf for leaf in leaves if leaf.status != "retake"] or leaves
        probabilities = np.mean([list(leaf.probabilities.values()) for leaf in usable], axis=0)
        index = self.choose(probabilities)
        sure_of = sorted({leaf.label for leaf in usable if leaf.status == "ok"})
        if not sure_of:
            doubt = reason_of(usable[0])
        elif sure_of != [self.labels[index]]:  # healthy leaves must not outvote a sick one
            labels = sure_of if len(sure_of) > 1 else [*sure_of, self.labels[index]]
            doubt = Reason("leaves_disagree", f"the leaves disagree: {', '.join(labels)}")
        else:
            doubt = self._doubt(index, probabilities, crop)
        sites = {leaf.site for leaf in leaves}
        site = "new" if "new" in sites else "known" if sites == {"known"} else "unchecked"
        return self._prediction(index, probabilities, doubt).at_site(site)

    def choose(self, probabilities: np.ndarray) -> int:
        if self.kind == "hilead_greedy":
            probabilities = probabilities * self._members[(self._members @ probabilities).argmax()]
        return int(probabilities.argmax())

    def _doubt(self, index: int, probabilities: np.ndarray, crop: str | None) -> Reason | None:
        threshold = self.trust.min_confidence_known_crop if crop else self.trust.min_confidence
        predicted_crop = self.crops[self._crop_index[index]]
        threshold = self.trust.min_confidence_by_crop.get(predicted_crop, threshold)
        threshold = max(threshold, self._min_confidence)
        is_likely = probabilities[index] >= min(threshold, self._blind_spot_floor)
        if predicted_crop in self.blind_spots and is_likely:
            return self.blind_spots[predicted_crop]
        if threshold > 1:
            text = "no confidence met the target accuracy on this model's validation photos"
            if self.trust.target_accuracy is None:
                text = "the model was never calibrated: import it again with --data"
            return Reason("never_sure", text)
        if disease_of(self.labels[index]) == HEALTHY:
            threshold = max(threshold, self.trust.min_confidence_healthy.get(predicted_crop, 0))
        if threshold > 1:
            text = "the model's photos do not show that it tells sick leaves from healthy ones"
            return Reason("healthy_unproven", text)
        if probabilities[index] < threshold:
            return Reason("low_confidence", f"the confidence is below {threshold:.1%}")
        return None

    def _prediction(
        self,
        index: int,
        probabilities: np.ndarray,
        reason: Reason | None,
        features: np.ndarray | None = None,
    ) -> Prediction:
        prediction = Prediction(
            status="ok",
            label=self.labels[index],
            confidence=float(probabilities[index]),
            probabilities=dict(zip(self.labels, probabilities.tolist(), strict=True)),
            features=features,
        )
        return with_reason(prediction, reason)


def _blind_spot(crop: str, diseases: Sequence[str]) -> Reason | None:
    if len(diseases) == 1:
        text = f"{crop} was trained with one class, {diseases[0]}, so its disease cannot be told"
        return Reason("one_class", text)
    if HEALTHY not in diseases:
        text = f"{crop} was trained with no healthy class, so a healthy leaf would look diseased"
        return Reason("no_healthy_class", text)
    return None


def _log_sum_exp(values: np.ndarray) -> np.ndarray:
    peak = values.max(-1, keepdims=True)
    return peak + np.log(np.exp(values - peak).sum(-1, keepdims=True))
