"""Whether a new model is better or worse than an old one, from their answers to the same photos."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leafedge.formats.result import Answer, Estimate
from leafedge.formats.tables import percent, signed_percent, table
from leafedge.metrics.answers import METRICS, is_ok_and_healthy, is_ok_and_right, is_sick
from leafedge.metrics.intervals import paired_difference, point_value

BETTER, WORSE, TOO_CLOSE = "better", "worse", "too close to tell"
_TITLES = {
    "macro_f1": "macro-F1",
    "map50": "mAP@50",
    "ok_right": "right ok answers",
    "ok_wrong": "wrong ok answers",
    "sick_ok_healthy": "missed disease",
}
# The right `ok` answers that make up for one mistake. Without such a price, a model that never
# answers `ok` could not be beaten, because it makes no mistakes.
_PRICES = {"ok_wrong": 4, "sick_ok_healthy": 10}
_ROUNDING = 1e-9  # an interval that ends at zero holds it
_POOLED = "all regions"


@dataclass(frozen=True)
class Answered:
    """One model's answers."""

    answers: Sequence[Answer]
    shown_from: float | None = 0.0  # as a Result's. With None, only the main score is compared.


@dataclass(frozen=True)
class Change:
    """One figure of both models."""

    region: str
    figure: str
    photos: int
    old: float
    difference: Estimate

    @property
    def direction(self) -> int:
        return direction_of(self.difference)

    @property
    def new(self) -> float:
        return self.old + self.difference.value

    @property
    def interval(self) -> str:
        return f"{signed_percent(self.difference.low)} to {signed_percent(self.difference.high)}"

    def __str__(self) -> str:
        return (
            f"{_TITLES[self.figure]} went from {percent(self.old)}% to {percent(self.new)}% "
            f"(95% interval of the change: {self.interval})"
        )


@dataclass(frozen=True)
class Verdict:
    word: str
    reason: str
    changes: tuple[Change, ...] = ()

    def __str__(self) -> str:
        return f"Verdict: {self.word}. {self.reason}"

    @property
    def table(self) -> str:
        rows = [
            (c.region, _TITLES[c.figure], c.photos, percent(c.old), percent(c.new), c.interval)
            for c in self.changes
        ]
        return table([("region", "figure", "photos", "old", "new", "change, 95% interval"), *rows])


def direction_of(difference: Estimate) -> int:
    """1 for a rise, -1 for a fall, and 0 if chance could explain it."""
    return (difference.low > _ROUNDING) - (difference.high < -_ROUNDING)


def paired_verdict(old: Answered, new: Answered) -> Verdict | None:
    """A loss in any region makes it worse. None if the two have answered no photo in common."""
    later = {(answer.region, answer.question): answer for answer in new.answers}
    regions: dict[str, list[tuple[Answer, Answer]]] = {}
    for answer in old.answers:
        if other := later.get((answer.region, answer.question)):
            regions.setdefault(answer.region, []).append((answer, other))
    pairs = [pair for each in regions.values() for pair in each]
    if len(regions) > 1:  # small regions may show together what none shows alone
        regions[_POOLED] = pairs
    changes, gains, losses = list[Change](), list[Change](), list[Change]()
    for region, each in regions.items():
        before, after = zip(*each, strict=True)
        found = _changes(region, Answered(before, old.shown_from), Answered(after, new.shown_from))
        gained, lost = _gains_and_losses(found)
        changes += found.values()
        gains += gained
        losses += lost
    if not changes:
        return None
    word = WORSE if losses else BETTER if gains else TOO_CLOSE
    region = (losses or gains or changes)[-1].region
    deciding = [change for change in losses or gains if change.region == region]
    main = next(change for change in changes if change.region == region)
    where = f" in {region}," if len(regions) > 1 else ""
    photos = "the one photo" if main.photos == 1 else f"{main.photos} photos"
    reason = (
        f"On {photos} that neither model had learned,{where} "
        f"{', and '.join(map(str, deciding or [main]))}."
    )
    return Verdict(word, reason, tuple(changes))


def _changes(region: str, old: Answered, new: Answered) -> dict[str, Change]:
    """The main score comes first. Boxes have none in a region where nothing is labelled."""
    answers = old.answers
    if not any(answer.true_labels for answer in answers):
        return {}
    name = "macro_f1" if answers[0].true_boxes is None else "map50"
    score = point_value(METRICS[name].statistic(answers), len(answers))
    difference = METRICS[name].change([(answers, new.answers)])
    changes = {name: Change(region, name, len(answers), score, difference)}
    if old.shown_from is None or new.shown_from is None:
        return changes
    before, after = _events(old.answers, old.shown_from), _events(new.answers, new.shown_from)
    for name in before:
        counted = [at for at, a in enumerate(answers) if name != "sick_ok_healthy" or is_sick(a)]
        if counted:
            was, now = before[name][counted], after[name][counted]
            difference = _share_difference(was, now, [answers[at].group for at in counted])
            changes[name] = Change(region, name, len(counted), float(was.mean()), difference)
    return changes


def _events(answers: Sequence[Answer], shown_from: float) -> dict[str, np.ndarray]:
    is_right = np.array([is_ok_and_right(answer, shown_from) for answer in answers])
    return {
        "ok_right": is_right,
        "ok_wrong": np.array([answer.status == "ok" for answer in answers]) & ~is_right,
        "sick_ok_healthy": np.array([is_ok_and_healthy(answer, shown_from) for answer in answers]),
    }


def _share_difference(was: np.ndarray, now: np.ndarray, groups: Sequence[str]) -> Estimate:
    return paired_difference(
        lambda first, second: (first @ was + second @ now) / (first + second).sum(1), groups
    )


def _gains_and_losses(changes: dict[str, Change]) -> tuple[list[Change], list[Change]]:
    """Where right and wrong `ok` answers move together, `_PRICES` says which matter more."""
    scores = list(changes.values())[:1]
    gains = [each for each in scores if each.direction > 0]
    losses = [each for each in scores if each.direction < 0]
    if not (right := changes.get("ok_right")):
        return gains, losses
    mistakes = [changes[name] for name in _PRICES if name in changes]
    balance = {m: _count(right) - _PRICES[m.figure] * _count(m) for m in mistakes}
    fewer = [each for each in mistakes if each.direction < 0]
    if right.direction > 0 and min(balance.values()) > 0:
        gains.append(right)
    if right.direction < 0 and not any(balance[each] > 0 for each in fewer):
        losses.append(right)
    losses += [each for each in mistakes if each.direction > 0 and balance[each] <= 0]
    return gains + fewer, losses


def _count(change: Change) -> int:
    """The change in photos."""
    return round(change.difference.value * change.photos)
