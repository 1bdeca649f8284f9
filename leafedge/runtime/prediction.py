"""What a user gets back."""

from dataclasses import dataclass, field
from typing import Any

from leafedge.taxonomy.labels import crop_of, disease_of


@dataclass(frozen=True, kw_only=True)
class Detection:
    """A box, in pixels of the upright photo.

    When a classifier has named it, `status`, `confidence` and `reason` are that classifier's.
    """

    label: str
    score: float
    xyxy: tuple[float, float, float, float]
    status: str = "ok"
    confidence: float | None = None
    reason: str | None = None

    def to_dict(self) -> dict[str, Any]:
        box = {"label": self.label, "score": round(self.score, 4)}
        box["xyxy"] = [round(value, 1) for value in self.xyxy]
        if self.confidence is not None:
            box |= {"status": self.status, "confidence": round(self.confidence, 4)}
        return box | ({"reason": self.reason} if self.reason else {})


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """The answer for one photo. Act on it only when `status` is "ok".

    With "unsure" or "retake", `label` is the best guess and `reason` says what is wrong.
    A detector's `boxes` come best first. Its `label` is the first one's, or empty if it has none.
    """

    status: str
    label: str
    confidence: float
    reason: str | None = None
    boxes: tuple[Detection, ...] | None = None  # None from a classifier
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
        reason = {"reason": self.reason} if self.reason else {}
        if self.boxes is not None:
            return {"status": self.status, "boxes": [box.to_dict() for box in self.boxes], **reason}
        return {
            "status": self.status,
            "label": self.label,
            "crop": self.crop,
            "disease": self.disease,
            "confidence": round(self.confidence, 4),
            **reason,
        }
