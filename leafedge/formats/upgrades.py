"""Turns the parsed JSON of an earlier release's run or bundle into today's, as it is read.

Keys that an earlier release merely lacked need nothing here: their defaults are in the dataclasses.
"""

from collections.abc import Collection
from typing import Any

from leafedge.formats.rules import Limit, blind_spot, stricter
from leafedge.formats.taxonomy.labels import HEALTHY, crop_of, disease_of

_STARTERS = ("starter-small", "starter", "starter-large")


def upgrade_model(document: dict[str, Any]) -> None:
    is_starter = document["origin"]["name"].removesuffix(", adapted") in _STARTERS
    adaptation = document.get("adaptation") or {}
    _upgrade_trust(document["model"], is_starter, adaptation.get("crops", ()))
    if adaptation:  # `adapt` starts from this model's rules again
        _upgrade_trust(adaptation["network"], is_starter, ())


def _upgrade_trust(model: dict[str, Any], is_starter: bool, adapted: Collection[str]) -> None:
    """The thresholds, where 1.01 stood for "never", become a rule for each label."""
    trust = model.setdefault("trust", {})
    if model["task"] == "detect":  # no score was validated for `ok`
        never = dict.fromkeys(("min_confidence", "min_confidence_known_crop"), "never_sure")
        trust.setdefault("rules", dict.fromkeys(model["labels"], never))
    if trust.get("rules") or model["task"] == "detect":
        return
    trust.setdefault("needs_site_evidence", True)
    general = trust.get("min_confidence", 0.0)
    trust["rules"] = {
        label: {
            "min_confidence": _limit(model, label, general),
            "min_confidence_known_crop": _limit(
                model, label, trust.get("min_confidence_known_crop", general)
            ),
            "needs_known_site": is_starter and crop_of(label) not in adapted,
        }
        for label in model["labels"]
    }


def _limit(model: dict[str, Any], label: str, general: float) -> Limit:
    trust, crop = model["trust"], crop_of(label)
    limit = trust.get("min_confidence_by_crop", {}).get(crop, general)
    healthy = trust.get("min_confidence_healthy", {}).get(crop, 0)
    if disease_of(label) != HEALTHY:
        healthy = 0
    return blind_spot(model["tree"][crop]) or stricter(
        limit if limit <= 1 else "never_sure", healthy if healthy <= 1 else "healthy_unproven"
    )
