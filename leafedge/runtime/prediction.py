"""What a user gets back."""

from dataclasses import dataclass, field
from typing import Any

from leafedge.taxonomy.labels import crop_of, disease_of


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """The answer for one photo. Act on it only when `status` is "ok".

    With "unsure" or "retake", `label` is the best guess and `reason` says what is wrong.
    """

    status: str
    label: str
    confidence: float
    reason: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict, repr=False)
    timings_ms: dict[str, float] = field(default_factory=dict, repr=False, compare=False)

    @property
    def crop(self) -> str:
        return crop_of(self.label)

    @property
    def disease(self) -> str:
        return disease_of(self.label)

    def to_dict(self) -> dict[str, Any]:
        """The keys that `predict --json` prints."""
        return {
            "status": self.status,
            "label": self.label,
            "crop": self.crop,
            "disease": self.disease,
            "confidence": round(self.confidence, 4),
        } | ({"reason": self.reason} if self.reason else {})
