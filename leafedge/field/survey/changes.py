"""Whether the disease has risen or fallen: since the walk before, and against a control plot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from leafedge._support.errors import InputError
from leafedge.field.survey.estimates import difference
from leafedge.field.survey.incidence import PlotDay, Surveyed
from leafedge.formats.result import Estimate

_DAYS_APART = 3  # at most, between a plot's walk and the control's


@dataclass(frozen=True)
class Change:
    """In the share with any disease. With `before` and `control`, it is beyond the control's."""

    after: PlotDay
    before: PlotDay | None
    control: str | None
    estimate: Estimate

    @property
    def verdict(self) -> str:
        return (
            "lower" if self.estimate.high < 0 else "higher" if self.estimate.low > 0 else "unclear"
        )


def find_changes(survey: Surveyed, control: str | None) -> list[Change]:
    names = {name.casefold(): name for name in survey.histories}
    if control is not None and control not in survey.histories:
        if control.casefold() not in names:
            known = ", ".join(sorted(survey.histories)[:20])
            raise InputError(f"--control names no plot: {control}. The plots are: {known}")
        control = names[control.casefold()]
    return [change for day in survey.latest for change in _changes(survey, day, control)]


def _changes(survey: Surveyed, after: PlotDay, control: str | None) -> Iterator[Change]:
    walks = _comparable(survey.histories[after.plot.name])
    if not walks or walks[-1] is not after:
        return
    before = walks[-2] if len(walks) > 1 else None
    if before:
        yield Change(after, before, None, difference((1, after.diseased), (-1, before.diseased)))
    if control is None or control == after.plot.name:
        return
    controls = _comparable(survey.histories[control])
    if not (now := _nearest(controls, after)):
        return
    terms, then = [(1, after.diseased), (-1, now.diseased)], before and _nearest(controls, before)
    if before and then and then is not now:
        terms += [(-1, before.diseased), (1, then.diseased)]
    yield Change(after, before if len(terms) > 2 else None, control, difference(*terms))


def _comparable(days: Sequence[PlotDay]) -> list[PlotDay]:
    return [each for each in days if each.is_full and each.diseased.is_known]


def _nearest(days: Sequence[PlotDay], to: PlotDay) -> PlotDay | None:
    gaps = [(abs((each.day - to.day).days), each) for each in days if each.day and to.day]
    gap, nearest = min(gaps, key=lambda pair: pair[0], default=(0, None))
    return nearest if gap <= _DAYS_APART else None
