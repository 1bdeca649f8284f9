"""Photo to label. The decoder turns named outputs into a prediction, and knows no engine."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from leafedge._support.errors import ImageError, InputError
from leafedge.formats.model import ModelSpec
from leafedge.formats.taxonomy.labels import HEALTHY, crop_of
from leafedge.imaging.decode import ImageSource
from leafedge.runtime.prediction import Prediction, reason_of, with_reason
from leafedge.runtime.predictor import Outputs, Predictor, Stopwatch
from leafedge.trust.decision import Rules, crops_unlike_site, decide
from leafedge.trust.reasons import Reason, reason


class Classifier(Predictor):
    @cached_property
    def _decoder(self) -> "ClassDecoder":
        return ClassDecoder(self._model, self._rules)

    def predict(
        self, image: ImageSource, *, crop: str | None = None, color: str = "rgb"
    ) -> Prediction:
        crop = self._known_crop(crop)
        watch, preprocessing = Stopwatch(), self._model.preprocessing
        picture = self._decode(image, preprocessing.decoded_side, color)
        watch.lap("decode")
        pixels = preprocessing.apply(picture)
        fault = self._quality_fault(pixels)
        prediction = self._decoder.decode(self._run(pixels, watch), crop, fault)
        watch.lap("postprocess")
        prediction.timings_ms.update(watch.timings_ms)
        return self._with_fallback(prediction)

    def combine(
        self, leaves: Iterable[Prediction | ImageError], *, crop: str | None = None
    ) -> Prediction:
        return self._with_fallback(self._decoder.combine(list(leaves), self._known_crop(crop)))

    def _with_fallback(self, answer: Prediction) -> Prediction:
        return replace(answer, fallback=self.fallback) if self.fallback else answer


class ClassDecoder:
    def __init__(self, model: ModelSpec, rules: Rules | None = None) -> None:
        self._rules = rules or Rules(model.trust)
        self.labels, self.trust, self.kind = model.labels, model.trust, model.decoder
        self.crops = list(model.tree)
        self._crop_index = np.array([self.crops.index(crop_of(label)) for label in self.labels])
        self._members = self._crop_index == np.arange(len(self.crops))[:, None]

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
        self, outputs: Outputs, crop: str | None = None, retake: str | None = None
    ) -> Prediction:
        index, probabilities, familiarity = self.best_guess(outputs, crop)
        guess = self._guess(index, probabilities)
        seen = self._rules.observe(
            guess.label,
            guess.confidence,
            has_crop=bool(crop),
            retake=retake,
            familiarity=familiarity,
            features=outputs["features"][0] if "features" in outputs else None,
        )
        return replace(guess, features=seen.features, seen=(seen,)).at_site("unchecked")

    def combine(
        self, photos: Sequence[Prediction | ImageError], crop: str | None = None
    ) -> Prediction:
        """One diagnosis for several leaves of a plant, from the mean of their probabilities."""
        leaves = [each for each in photos if isinstance(each, Prediction)]
        if not leaves:
            raise InputError("a diagnosis needs at least one photo")
        usable = [leaf for leaf in leaves if leaf.status != "retake"] or leaves
        guess = self._mean_guess(usable)
        if guess.disease == HEALTHY and (sick := [e for e in usable if e.disease != HEALTHY]):
            guess = self._mean_guess(sick)
        doubt = self._doubt_of_plant(guess, leaves, usable, crop)
        if guess.disease == HEALTHY and len(leaves) < len(photos):
            doubt = doubt or reason("leaf_unread")
        left_out = {
            place: str(each.reason if isinstance(each, Prediction) else each)
            for place, each in enumerate(photos)
            if not any(each is leaf for leaf in usable)
        }
        sites = {leaf.site for leaf in leaves}
        site = "new" if "new" in sites else "known" if sites == {"known"} else "unchecked"
        return with_reason(replace(guess, left_out=left_out), doubt).at_site(site)

    def choose(self, probabilities: np.ndarray) -> int:
        if self.kind == "hilead_greedy":
            probabilities = probabilities * self._members[(self._members @ probabilities).argmax()]
        return int(probabilities.argmax())

    def _doubt_of_plant(
        self,
        guess: Prediction,
        leaves: Sequence[Prediction],
        usable: Sequence[Prediction],
        crop: str | None,
    ) -> Reason | None:
        """A leaf that looks sick is never outvoted, however unsure or blurred it is."""
        if all(leaf.status != "ok" for leaf in leaves):
            return reason_of(usable[0])
        voters = (leaf for leaf in leaves if leaf.status == "ok" or leaf.disease != HEALTHY)
        if len(labels := {guess.label, *(leaf.label for leaf in voters)}) > 1:
            return reason("leaves_disagree", labels=", ".join(sorted(labels)))
        if guess.crop in crops_unlike_site((seen, 1) for leaf in leaves for seen in leaf.seen):
            return reason("unlike_site", crop=guess.crop)
        # A leaf with this label is `ok`, so the site is in order.
        return decide(
            self._rules.observe(guess.label, guess.confidence, has_crop=bool(crop)), "known"
        )

    def _mean_guess(self, leaves: Sequence[Prediction]) -> Prediction:
        probabilities = np.mean([list(leaf.probabilities.values()) for leaf in leaves], axis=0)
        return self._guess(self.choose(probabilities), probabilities)

    def _guess(self, index: int, probabilities: np.ndarray) -> Prediction:
        return Prediction(
            status="ok",
            label=self.labels[index],
            confidence=float(probabilities[index]),
            probabilities=dict(zip(self.labels, probabilities.tolist(), strict=True)),
        )


def _log_sum_exp(values: np.ndarray) -> np.ndarray:
    peak = values.max(-1, keepdims=True)
    return peak + np.log(np.exp(values - peak).sum(-1, keepdims=True))
