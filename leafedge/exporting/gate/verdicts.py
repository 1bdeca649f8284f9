"""Turns the answers of the trained and the exported model into a verdict, for every task."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leafedge._support.errors import ExportError
from leafedge.formats.gate import FP16_GAP, Gate, RegionGate, Verdict

FP32_GAP = 0.001
_INT8_GAP = 0.2  # with no photos, to see that a starter's model is not broken
_SMALLEST_LIMIT = 0.001  # below this, an estimate of the loss is rounding
_MAX_CHANGED_SHARE, _MIN_CHANGED_GROUPS = 0.05, 3
_OK_FALL, _RELATIVE_OK_FALL = 0.1, 0.2

# Numbers of groups.
_UNSEEN_TO_PASS = 20
_TO_FAIL_BY_INTERVAL = 30
_TO_ESTIMATE = 100
_MAX_GROWTH = 25  # a forecast of more than this many times the present groups is unreliable

# z-scores of a sign test. Five, three and two changes, all for the worse, reach them.
_CLEAR, _LIKELY, _POSSIBLE = 2.2, 1.7, 1.4


class Loss(NamedTuple):
    """Of the task's metric, with its 90% interval and the number of groups behind it."""

    value: float
    low: float
    high: float
    groups: int


class Outcomes(NamedTuple):
    """One model's answers, with a flag per photo. A photo without a label is never wrong."""

    ok: np.ndarray
    wrong: np.ndarray
    healthy: np.ndarray  # the answer is that the leaf is healthy


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """One region's comparison. Each array has an entry per photo."""

    groups: np.ndarray
    unseen: np.ndarray  # not trained on
    sick: np.ndarray
    trained: Outcomes
    exported: Outcomes
    confident: np.ndarray  # answers or boxes of which the trained model was sure
    changed: np.ndarray  # of those
    scored: int  # validation photos
    scores: tuple[float, float] | None  # on those, before and after
    loss: Loss | None
    is_exact: bool  # the export matches to FP32's rounding
    covers_classes: bool = True

    @property
    def unseen_groups(self) -> int:
        return _count(self.groups[self.unseen])


class Finding(NamedTuple):
    gate: RegionGate
    faults: list[str]  # why it failed


def too_many_changes(changed: int, confident: int, changed_groups: int) -> bool:
    return changed_groups >= _MIN_CHANGED_GROUPS and changed > _MAX_CHANGED_SHARE * confident


def judge(evidence: Evidence, max_drop: float, things: str = "answers") -> Finding:
    """Clear harm fails on any number of photos. A pass needs enough photos and no sign of harm."""
    limit = max(max_drop, _SMALLEST_LIMIT)
    confident, changed = int(evidence.confident.sum()), int(evidence.changed.sum())
    harms = _harms(evidence, limit)
    faults = [harm.text for harm in harms if harm.is_clear] + _loss_faults(evidence, limit)
    if too_many_changes(changed, confident, _count(evidence.groups[evidence.changed > 0])):
        faults.insert(0, f"{changed} of {confident} confident {things} changed")

    verdict: Verdict = "inconclusive"
    if faults:
        verdict = "failed"
    elif confident and not harms and _is_within(evidence, limit):
        verdict = "passed"

    # The interval from a few photos is too narrow to show.
    loss = evidence.loss if verdict == "passed" or _can_estimate(evidence) else None
    shown = evidence.unseen if evidence.unseen.any() else ~evidence.unseen
    trained, exported = evidence.scores or (None, None)
    gate = RegionGate(
        photos=evidence.scored,
        trained=trained,
        exported=exported,
        loss_interval=(loss.low, loss.high) if loss else None,
        confident=confident,
        changed=changed,
        verdict=verdict,
        trained_ok_share=float(evidence.trained.ok[shown].mean()),
        exported_ok_share=float(evidence.exported.ok[shown].mean()),
        photos_needed=_photos_needed(evidence, limit) if verdict == "inconclusive" else None,
        loss=loss.value if loss else None,
        compared=len(evidence.groups),
    )
    return Finding(gate, faults)


def _can_estimate(evidence: Evidence) -> bool:
    has_groups = evidence.loss is not None and evidence.loss.groups >= _TO_ESTIMATE
    return has_groups and evidence.unseen_groups >= _UNSEEN_TO_PASS


def _is_within(evidence: Evidence, limit: float) -> bool:
    if evidence.is_exact:
        return evidence.unseen_groups >= _UNSEEN_TO_PASS
    is_small = evidence.loss is not None and evidence.loss.high <= limit
    return is_small and _can_estimate(evidence) and evidence.covers_classes


def _loss_faults(evidence: Evidence, limit: float) -> list[str]:
    """With many photos the estimate must be over the limit, and with few its whole interval."""
    loss = evidence.loss
    if loss is None or evidence.is_exact or loss.groups < _TO_FAIL_BY_INTERVAL:
        return []
    if (loss.value if _can_estimate(evidence) else loss.low) <= limit:
        return []
    return [
        f"the estimated loss is {100 * loss.value:.1f} points (90% interval {100 * loss.low:.1f} "
        f"to {100 * loss.high:.1f}), where --max-drop allows {100 * limit:.1f} points"
    ]


class _Harm(NamedTuple):
    text: str
    is_clear: bool  # otherwise it may be chance, and only stands in the way of a pass


def _harms(evidence: Evidence, limit: float) -> list[_Harm]:
    """Harms that the loss cannot show, as it counts all mistakes alike and ignores the status."""
    before, after, everyone = evidence.trained, evidence.exported, np.ones_like(evidence.unseen)
    lost_ok = _Change(evidence, before.ok, after.ok, everyone, sign=-1)
    missed = _Change(evidence, before.ok & before.healthy, after.ok & after.healthy, evidence.sick)
    wrong_ok = _Change(evidence, before.ok & before.wrong, after.ok & after.wrong, everyone)

    def ok_limit(share: float) -> float:
        return max(limit, min(_OK_FALL, _RELATIVE_OK_FALL * share))

    harms = []
    for what, change, allowed, to_doubt, to_fail in (
        ("sick leaves answered `ok: healthy`", missed, lambda _: limit, -math.inf, _LIKELY),
        ("`ok` answers", lost_ok, ok_limit, -math.inf, _CLEAR),
        ("wrong `ok` answers", wrong_ok, lambda _: limit, _POSSIBLE, _CLEAR),
    ):
        for old, new in change.shares:
            if change.sign * (new - old) > allowed(old) and change.sureness >= to_doubt:
                text = f"the share of {what} went from {old:.1%} to {new:.1%}"
                harms.append(_Harm(text, change.sureness >= to_fail))
                break
    return harms


class _Change:
    """A share of the photos in `among`, before and after. `sign` is -1 if less is worse."""

    def __init__(
        self,
        evidence: Evidence,
        before: np.ndarray,
        after: np.ndarray,
        among: np.ndarray,
        sign: int = 1,
    ) -> None:
        self.sign = sign
        # Training photos add to the evidence, but must not dilute harm to unseen ones.
        subsets = (among & evidence.unseen, among)
        self.shares = [(before[each].mean(), after[each].mean()) for each in subsets if each.any()]
        _, group_of = np.unique(evidence.groups, return_inverse=True)
        votes = np.sign(np.bincount(group_of, sign * (after.astype(int) - before) * among))
        self.sureness = votes.sum() / math.sqrt(np.count_nonzero(votes) or 1)


def _photos_needed(evidence: Evidence, limit: float) -> int | None:
    """How many unrelated validation photos a verdict needs. None if more would not help."""
    if _is_within(evidence, limit) and not evidence.confident.any():
        return None
    loss = evidence.loss
    needed = _UNSEEN_TO_PASS if evidence.is_exact else _TO_ESTIMATE
    if evidence.unseen_groups >= _UNSEEN_TO_PASS:  # what is left is a doubt, or a rare class
        needed = max(needed, math.ceil(1.5 * evidence.unseen_groups))
    if loss and loss.groups >= _TO_FAIL_BY_INTERVAL and not evidence.is_exact:
        # An interval narrows with the square root of the count, until it clears the limit.
        room = max(abs(limit - loss.value), limit / 4)
        growth = ((loss.high - loss.value) / room) ** 2
        needed = max(needed, math.ceil(loss.groups * min(growth, _MAX_GROWTH)))
    step = 10 if needed <= 200 else 100
    return step * math.ceil(needed / step)


def _count(groups: np.ndarray) -> int:
    return len(set(groups))


def conclude(
    findings: dict[str, Finding],
    metric: str,
    max_drop: float,
    gap: float,
    precision: str,
    skipped: int = 0,
) -> Gate:
    """The worst region decides. Raises ExportError unless the export may ship.

    `skipped` counts the photos that were not run because the export had already failed.
    """
    for name, (region, faults) in findings.items():
        if faults:
            detail = _scores(region, metric)
            if skipped:  # scores on the first few photos would mislead
                compared = sum(each.gate.compared or 0 for each in findings.values())
                detail = f" (the check stopped after {compared} of {compared + skipped} photos)"
            raise ExportError(f"in {name}, {', and '.join(faults[:2])}{detail}")
    limit = {"fp32": FP32_GAP, "fp16": FP16_GAP, "int8": _INT8_GAP}[precision]
    if findings and precision != "fp32":
        limit = math.inf
    if gap > limit:
        raise ExportError(
            f"its probabilities differ from the trained model's by up to {gap:.4f}, "
            f"and the limit is {limit}"
        )
    regions = {name: findings[name].gate for name in sorted(findings)}
    if not regions:
        return Gate("numerical agreement only", metric, max_drop, gap)
    has_passed = all(region.verdict == "passed" for region in regions.values())
    return Gate("passed" if has_passed else "inconclusive", metric, max_drop, gap, regions)


def _scores(region: RegionGate, metric: str) -> str:
    if region.trained is None or region.exported is None:
        return ""
    return (
        f" ({metric} went from {region.trained:.1%} to {region.exported:.1%} "
        f"on {region.photos} validation photos)"
    )
