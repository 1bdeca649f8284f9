"""What a user gets back, and its wording in the terminal, on pages and on pictures."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from leafedge.formats.taxonomy.labels import crop_of, disease_of
from leafedge.imaging.boxes import Box
from leafedge.imaging.quality import RETAKE_CODES


class Reason(NamedTuple):
    """Why an answer is not `ok`."""

    code: str
    text: str

    @property
    def status(self) -> str:
        return "retake" if self.code in RETAKE_CODES else "unsure"


NEW_SITE = Reason("new_site", "the model has not been validated at this site")


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """The answer for one photo. Act on it only when `status` is "ok".

    With "unsure" or "retake", `label` is the best guess and `reason` says what is wrong.
    `reason_code` names the same cause in a form that stays the same between releases.
    A detector's `boxes` come best first. Its `label` is the first one's, or empty if it has none.
    """

    status: str
    label: str
    confidence: float
    reason: str | None = None
    reason_code: str | None = None
    boxes: tuple[Box, ...] | None = None  # None from a classifier
    probabilities: dict[str, float] = field(default_factory=dict, repr=False)
    timings_ms: dict[str, float] = field(default_factory=dict, repr=False, compare=False)
    site: str = "unchecked"  # or "known" or "new", from `at_site`
    features: np.ndarray | None = field(default=None, repr=False, compare=False)
    multi_label_boxes: tuple[Box, ...] = field(default=(), repr=False, compare=False)  # for mAP

    @property
    def crop(self) -> str:
        return crop_of(self.label)

    @property
    def disease(self) -> str:
        return disease_of(self.label)

    def at_site(self, site: str) -> "Prediction":
        """This answer under a verdict of `Predictor.check_site`. A new site makes it `unsure`."""
        is_doubted = site == "new" and self.status != "retake"
        return with_reason(replace(self, site=site), NEW_SITE if is_doubted else None)

    def to_dict(self) -> dict[str, Any]:
        """The keys that `predict --json` prints."""
        if self.boxes is None:
            found: dict[str, Any] = {
                "label": self.label,
                "crop": self.crop,
                "disease": self.disease,
            }
            found["confidence"] = round(self.confidence, 4)
        else:
            found = {"boxes": [box.to_dict() for box in self.boxes]}
        reason = {"reason": self.reason, "reason_code": self.reason_code} if self.reason else {}
        return {"status": self.status, **found, **reason, "site": self.site}


T = TypeVar("T", Prediction, Box)


def with_reason(answer: T, reason: Reason | None) -> T:
    """The same best guess, but not `ok`. Without a reason, the answer stays as it is."""
    if reason is None:
        return answer
    return replace(answer, status=reason.status, reason=reason.text, reason_code=reason.code)


def reason_of(answer: Prediction | Box) -> Reason | None:
    return Reason(answer.reason_code or "", answer.reason) if answer.reason else None


def unfamiliar(crop: str | None = None) -> Reason:
    return Reason("unfamiliar", f"this looks unlike the {crop or 'leaf'} photos it was trained on")


def sureness(share: float) -> str:
    """Rounded down, so that it never claims more than the model does."""
    return f"{min(99, math.floor(100 * share + 1e-9))}%"


def box_name(box: Box) -> str:
    """A box that is not `ok` is never counted as a disease."""
    return box.label if box.status == "ok" else box.status


def box_counts(boxes: Iterable[Box]) -> str:
    counts = Counter(map(box_name, boxes))
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))


def box_caption(box: Box) -> str:
    doubt = "" if box.status == "ok" else f"{box.status}: "
    return f"{doubt}{box.label} {sureness(box.confidence or box.score)}"
