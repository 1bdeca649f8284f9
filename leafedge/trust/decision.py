"""The one function that decides whether an answer is `ok`, for every model and every command."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from leafedge.formats.rules import Limit, Trust
from leafedge.formats.taxonomy.labels import crop_of
from leafedge.trust.reasons import Reason, reason


@dataclass(frozen=True)
class Observation:
    """What a model saw in one photo or box, beside what its rules ask of that label."""

    label: str
    confidence: float
    limit: Limit
    retake: str | None = None  # the code of what is wrong with the photo
    is_familiar: bool = True
    resembles_site: bool = True
    needs_known_site: bool = False
    needs_batch: bool = False  # nothing tests whether this one photo resembles the site
    features: np.ndarray | None = field(default=None, repr=False, compare=False)


def decide(seen: Observation, site: str = "unchecked") -> Reason | None:
    """Why the answer is not `ok`, or None if it is. `site` is the site check's verdict."""
    if seen.retake:
        code = seen.retake
    elif not seen.is_familiar:
        code = "unfamiliar"
    elif site == "new":
        code = "new_site"
    elif seen.needs_known_site and site != "known":
        code = "not_adapted"
    elif not seen.resembles_site:
        code = "unlike_site"
    elif isinstance(seen.limit, str):
        code = seen.limit
    elif seen.confidence < seen.limit:
        code = "low_confidence"
    elif seen.needs_batch and site != "known":
        code = "site_unchecked"
    else:
        return None
    return reason(code, crop=crop_of(seen.label), limit=seen.limit)


def crops_unlike_site(votes: Iterable[tuple[Observation, float]]) -> set[str]:
    """Those of which most leaves, by weight, fail the test of resemblance.

    Leaves that were seen together share a site. At another one, a few would pass by chance.
    """
    margins: dict[str, float] = defaultdict(float)
    for seen, weight in votes:
        if not seen.retake:
            margins[crop_of(seen.label)] += weight if seen.resembles_site else -weight
    return {crop for crop, margin in margins.items() if margin < 0}


@dataclass(frozen=True)
class Rules:
    """A model's rules, with the user's choices."""

    trust: Trust
    min_confidence: float = 0  # can raise a limit, and never lowers one
    is_vouched_for: bool = False  # the user answers for the site

    def observe(
        self,
        label: str,
        confidence: float,
        *,
        has_crop: bool = False,
        retake: str | None = None,
        familiarity: float = np.inf,
        features: np.ndarray | None = None,
    ) -> Observation:
        """`has_crop` says that the user named the crop."""
        rule = self.trust.rule_of(label)
        limit = rule.min_confidence_known_crop if has_crop else rule.min_confidence
        seen = Observation(
            label=label,
            confidence=confidence,
            limit=limit if isinstance(limit, str) else max(limit, self.min_confidence),
            retake=retake,
            is_familiar=familiarity >= self.trust.min_familiarity,
            features=features,
        )
        if self.is_vouched_for:
            return seen
        test = self.trust.resemblance.get(crop_of(label))
        return replace(
            seen,
            resembles_site=not test or features is None or test.is_passed_by(features),
            needs_known_site=rule.needs_known_site,
            needs_batch=self.trust.needs_batch(crop_of(label)),
        )
