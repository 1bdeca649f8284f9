"""The share of each plot that has each disease, day by day."""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np

from leafedge._support.errors import InputError
from leafedge.field.survey.counting import count
from leafedge.field.survey.estimates import Share, Tally
from leafedge.field.survey.field import Field, Plot, groups, lay_out
from leafedge.field.survey.plots import PlotsFile, read_plots
from leafedge.field.survey.sightings import BLIND, SURE, Answer, is_diseased, read_sightings
from leafedge.formats.advice import ADVICE, ADVICE_FILE, Advice
from leafedge.formats.scouting import Confusion, log_folder, read_error_rates
from leafedge.formats.taxonomy.healthy import is_healthy
from leafedge.formats.taxonomy.labels import crop_of

_FULL_WALK = 30  # stops, or else half as many as on the plot's longest walk so far
_NOTHING = Share(0, 0, 1, False, np.zeros(0))


@dataclass(frozen=True)
class PlotDay:
    plot: Plot
    day: date | None = None  # None if the plot was never walked
    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    units: dict[str, float] = field(default_factory=dict)  # of "leaf", "photo" and "scene"
    stops: int = 0
    is_full: bool = True  # False if it has too few findings to replace an earlier walk
    findings: int = 0
    reviewed: int = 0
    checks: int = 0
    more_checks: int | None = None
    sample_factor: float = 1  # `review --check` draws from a whole walk, of which this is a part
    method: str | None = None
    unsure: float | None = None  # a share of the units, as is the next
    not_validated: float | None = None
    diseased: Share = _NOTHING
    labels: dict[str, Share] = field(default_factory=dict)
    seen: frozenset[str] = frozenset()  # the labels of the `ok` and the labelled findings


@dataclass(frozen=True)
class Surveyed:
    field: Field
    cell: float
    histories: dict[str, list[PlotDay]]  # the worst plot first, and each plot's days in order
    advice: Advice
    notes: tuple[str, ...]

    @cached_property
    def days(self) -> list[PlotDay]:
        return [day for history in self.histories.values() for day in history]

    @cached_property
    def latest(self) -> list[PlotDay]:
        return list(map(_latest, self.histories.values()))


def survey_logs(logs: Sequence[Path], plots_file: PlotsFile | None, cell: float) -> Surveyed:
    rates = {model: each for log in logs for model, each in read_error_rates(log).items()}
    sightings = read_sightings(logs, list(rates))
    if not len(sightings.rows):
        raise InputError(f"there are no findings to survey in {', '.join(map(str, logs))}")
    placed = sightings.rows.degrees[~np.isnan(sightings.rows.degrees[:, 0])]
    near = tuple(placed[0].tolist()) if len(placed) else None
    field = lay_out(sightings, read_plots(plots_file, near) if plots_file else {}, cell)
    if plots_file and not any(len(plot.rows) for plot in field.plots):
        raise InputError(_why_no_plot_was_walked(field, plots_file.path))
    histories = sorted(map(_Surveyor(field, rates, cell).history, field.plots), key=_rank)
    advice = Advice()
    for file in (log_folder(log) / ADVICE_FILE for log in logs):
        advice = advice.updated(ADVICE.read(file)) if file.is_file() else advice
    by_name = {history[0].plot.name: history for history in histories}
    return Surveyed(field, cell, by_name, advice, _notes(field, histories))


class _Surveyor:
    def __init__(self, field: Field, rates: dict[str, Confusion], cell: float) -> None:
        self._field, self._rates, self._cell = field, rates, cell
        rows, self._answers = field.sightings.rows, field.sightings.answers
        self._walks = Counter(zip(field.days.tolist(), rows.plot, strict=True))
        named = self._labels_of(rows.answer[rows.is_labelled | (rows.worth != BLIND)])
        self._labels = sorted(named, key=lambda label: (is_healthy(label), label))

    def history(self, plot: Plot) -> list[PlotDay]:
        days, longest = [], 0
        for own in groups(self._field.days[plot.rows]):
            day = self._on_day(plot, plot.rows[own], plot.is_at_border[own])
            longest = max(longest, day.stops)
            days.append(replace(day, is_full=day.stops >= min(_FULL_WALK, longest / 2)))
        return days or [PlotDay(plot, labels=dict.fromkeys(self._labels, _NOTHING))]

    def _on_day(self, plot: Plot, at: np.ndarray, is_at_border: np.ndarray) -> PlotDay:
        rows = self._field.sightings.rows[at].view(np.recarray)
        day = date.fromordinal(self._field.days[at[0]])
        weights, stops = count(rows, self._field.xy[at], self._cell)
        seed = zlib.crc32(f"{plot.name} {day}".encode(errors="replace"))
        confusion = self._confusion(rows)
        tally = Tally(rows, weights, stops, is_at_border, self._answers, confusion, seed)
        diseased = tally.share(is_diseased)
        is_sure = rows.is_labelled | (rows.worth == SURE)
        return PlotDay(
            plot=plot,
            day=day,
            rows=at,
            units={u: float(weights[rows.unit == u].sum()) for u in sorted(set(rows.unit))},
            stops=int(stops.max()) + 1,
            findings=len(np.unique(rows.finding)),
            reviewed=int(rows.is_labelled.sum()),
            checks=tally.checks,
            more_checks=tally.more_checks(diseased, is_diseased),
            sample_factor=max(1, self._walks[day.toordinal(), rows.plot[0]] / len(at)),
            method=tally.method,
            unsure=float(np.average(~is_sure, weights=weights)),
            not_validated=float(np.average(rows.is_new_site & ~is_sure, weights=weights)),
            diseased=diseased,
            labels={label: _share_of(label, tally.share, diseased) for label in self._labels},
            seen=self._labels_of(rows.answer[is_sure]),
        )

    def _confusion(self, rows: np.recarray) -> Confusion | None:
        """For the crops that were seen, if one model saw them and was measured on them all."""
        fair = rows.worth != BLIND
        models = set(rows.model[fair])
        confusion = self._rates.get(models.pop(), {}) if len(models) == 1 else {}
        crops = set(map(crop_of, self._labels_of(rows.guess[fair]))) & set(map(crop_of, confusion))
        is_measured = np.array([set(map(crop_of, each)) <= crops for each in self._answers])
        if not crops or is_measured[rows.guess[fair]].mean() < 0.9:  # a few guesses always stray
            return None
        return {label: row for label, row in confusion.items() if crop_of(label) in crops}

    def _labels_of(self, answers: np.ndarray) -> frozenset[str]:
        return frozenset().union(*(self._answers[each] for each in np.unique(answers)))


def _share_of(
    label: str, share: Callable[[Callable[[Answer], bool]], Share], diseased: Share
) -> Share:
    """A disease is never more widespread than all of them together."""
    own, most = share(lambda answer: label in answer), _NOTHING if is_healthy(label) else diseased
    value = own.value if is_healthy(label) else min(own.value, most.value)
    high = max(value, min(own.high, most.high))
    return Share(value, min(own.low, value), high, diseased.is_known, _NOTHING.draws)


def _latest(history: Sequence[PlotDay]) -> PlotDay:
    return next(each for each in reversed(history) if each.is_full)


def _rank(history: Sequence[PlotDay]) -> tuple[bool, bool, float, str]:
    latest = _latest(history)
    share = latest.diseased.value if latest.diseased.is_known else 0
    return latest.day is None, not latest.diseased.is_known, -share, latest.plot.name


def _why_no_plot_was_walked(field: Field, plots_file: Path) -> str:
    if not field.is_placed.any():
        return (
            f"no finding has a position, so none can be put in a plot of {plots_file}. Leave out "
            "--plots, or log the walk again with `camera --gps` or `camera --plot NAME`."
        )
    walk, plot = field.projection, field.plots[0]
    x, y = plot.outline.bounds[:2] if plot.outline else (0, 0)
    return (
        f"no finding lies in a plot of {plots_file}. The walk is near longitude "
        f"{walk.longitude:.5f}, latitude {walk.latitude:.5f}, and {plot.name} near {x:.5f}, "
        f"{y:.5f}. Check that the file is for this farm, with longitude first, and check any "
        "--plot-crs."
    )


def _notes(field: Field, histories: Sequence[Sequence[PlotDay]]) -> tuple[str, ...]:
    rows, notes = field.sightings.rows, []

    def findings(chosen: np.ndarray) -> int:
        return len(np.unique(rows.finding[chosen]))

    if number := findings(~field.has_plot & field.is_placed):
        notes.append(f"Findings outside every plot (not counted): {number:,}.")
    if number := findings(~field.has_plot & ~field.is_placed):
        notes.append(f"Findings with neither a position nor a plot (not counted): {number:,}.")
    if number := findings(rows.is_new_site & ~rows.is_labelled):
        notes.append(
            f"Findings from a site where the model is not validated: {number:,}. Their answers "
            "are not used until you check some with `leafedge review --check`."
        )
    if rows.is_thinned.any():
        notes.append(
            "An earlier version of leafedge logged a video without --gps or --plot, and left out "
            "plants that look alike. The incidence may be too high, so log that video again."
        )
    if frozenset() in field.sightings.answers:
        notes.append(
            "This detector has no healthy class. A frame in which it found nothing counts as "
            "free of disease, even if it shows no plant."
        )
    for last in (history[-1] for history in histories if not history[-1].is_full):
        notes.append(
            f"{last.plot.name} has too few findings on {last.day} to replace its earlier walk. "
            "They are in its trend."
        )
    return tuple(notes)
