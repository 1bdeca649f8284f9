"""What separates `ok` from `unsure` and `retake`, as a run and its bundles store it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from leafedge.formats.taxonomy.labels import HEALTHY
from leafedge.imaging.quality import Quality

Limit = float | str  # the confidence that `ok` needs, or the code of the reason why none is enough


@dataclass(frozen=True)
class Rule:
    """For the answers with one label."""

    min_confidence: Limit
    min_confidence_known_crop: Limit  # if the user names the crop
    needs_known_site: bool = False  # the label was learned from public photos alone


@dataclass(frozen=True)
class Resemblance:
    """A photo resembles the user's own if its features, times the weights, reach the limit."""

    weights: tuple[float, ...]
    limit: float
    # It was not fitted against public photos, so a photo that passes still needs a known site.
    needs_batch: bool = field(default=False, metadata={"omit_default": True})

    @cached_property
    def array(self) -> np.ndarray:
        return np.array(self.weights)

    def is_passed_by(self, features: np.ndarray) -> bool:
        return bool(features @ self.array >= self.limit)


@dataclass(frozen=True)
class SiteSettings:
    """The constants of the site check, which `trust/site.py` explains."""

    min_photos: int = 20
    min_views: int = 10  # distinct ones
    max_photos: int = 200  # of a batch
    recent_views: int = 60  # of a stream
    pause_seconds: float = 3600  # after which a stream may be somewhere else
    shrinkage: float = 0.1
    neighbours: int = 30
    ridge: float = 0.3
    same_view_cosine: float = 0.65
    same_view_distance: float = 1.1  # squared, in units of the variance within a class
    agreeing_base: float = 2  # this many photos must agree, and this share of them all
    agreeing_share: float = 0.3
    adapted_allowance: float = 3.2


@dataclass(frozen=True)
class Trust:
    """Chosen on held-out photos."""

    temperature: float = 1.0
    min_confidence: float = 0.0  # for a label without a rule, and to show a detector's box at all
    min_familiarity: float = -1.0
    min_quality: Quality = field(default_factory=lambda: Quality(0, 0, 0))
    target_accuracy: float | None = None  # of the `ok` answers, in the worst region
    rules: dict[str, Rule] = field(default_factory=dict)  # by label
    resemblance: dict[str, Resemblance] = field(default_factory=dict)  # by crop
    # The same for found leaves, which look less like whole photos than those do like each other.
    leaf_resemblance: dict[str, Resemblance] | None = field(
        default=None, metadata={"omit_default": True}
    )
    # For a crop without that test, `ok` needs a known site.
    needs_site_evidence: bool = False
    # By label, where found leaves need more confidence than whole photos to be right as often.
    leaf_rules: dict[str, Rule] | None = field(default=None, metadata={"omit_default": True})
    site: SiteSettings = SiteSettings()
    # The held-out photos of `adapt`, by true label and then by best guess.
    confusion: dict[str, dict[str, int]] = field(default_factory=dict)

    def rule_of(self, label: str) -> Rule:
        return self.rules.get(label) or Rule(self.min_confidence, self.min_confidence)

    @property
    def is_public(self) -> bool:
        """Whether it is a starter's, or adapted from one."""
        return any(rule.needs_known_site for rule in self.rules.values())

    def needs_batch(self, crop: str) -> bool:
        """Whether one photo of it cannot show the site."""
        test = self.resemblance.get(crop)
        return self.needs_site_evidence and (not test or test.needs_batch)


def blind_spot(diseases: Sequence[str]) -> str | None:
    """The code of the reason why a classifier's crop with these classes is never `ok`."""
    if len(diseases) == 1:
        return "one_class"
    return None if HEALTHY in diseases else "no_healthy_class"


def stricter(first: Limit, second: Limit) -> Limit:
    if isinstance(first, str):
        return first
    return second if isinstance(second, str) else max(first, second)
