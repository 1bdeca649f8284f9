"""The share of each plot that has each disease, with its interval."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np

from leafedge._support.errors import InputError
from leafedge.field.survey.field import Field, Plot, lay_out
from leafedge.field.survey.ground import without_revisits
from leafedge.field.survey.plots import PlotsFile, read_plots
from leafedge.field.survey.sightings import Answer, Sighting, read_sightings
from leafedge.formats.advice import ADVICE, ADVICE_FILE, Advice
from leafedge.formats.result import Estimate
from leafedge.formats.scouting import log_folder
from leafedge.formats.taxonomy.healthy import is_healthy
from leafedge.metrics.intervals import wilson


@dataclass(frozen=True)
class PlotDay:
    """One plot on one day. An estimate is None if no answer there was sure."""

    plot: Plot
    day: date | None  # None if the plot was never walked
    units: dict[str, float]  # how many were counted, of "patch", "photo" and "scene"
    findings: int
    reviewed: int
    unsure: float | None  # a share of the units, as is the next
    not_validated: float | None
    diseased: Estimate | None
    labels: dict[str, Estimate | None]


@dataclass(frozen=True)
class Surveyed:
    field: Field
    cell: float
    days: list[PlotDay]  # the worst plot first, and each plot's in order
    advice: Advice
    notes: tuple[str, ...]

    @cached_property
    def latest(self) -> list[PlotDay]:
        return list({each.plot.name: each for each in self.days}.values())


def survey_logs(logs: Sequence[Path], plots_file: PlotsFile | None, cell: float) -> Surveyed:
    if not (sightings := read_sightings(logs)):
        raise InputError(f"there are no findings to survey in {', '.join(map(str, logs))}")
    near = next((each.position for each in sightings if each.position), None)
    outlines = read_plots(plots_file, near) if plots_file else {}
    field = lay_out(sightings, outlines, cell)
    if plots_file and not any(len(plot.rows) for plot in field.plots):
        raise InputError(_why_no_plot_was_walked(field, plots_file.path))
    counter = _Counter(field, cell)
    histories = sorted(map(counter.history, field.plots), key=lambda days: _rank(days[-1]))
    advice = Advice()
    for file in (log_folder(log) / ADVICE_FILE for log in logs):
        advice = advice.updated(ADVICE.read(file)) if file.is_file() else advice
    return Surveyed(field, cell, [day for days in histories for day in days], advice, _notes(field))


class _Counter:
    def __init__(self, field: Field, cell: float) -> None:
        self._field, self._cell, self._is_placed = field, cell, field.is_placed
        numbers: dict[Answer, int] = {None: 0}
        self._numbers = np.array(
            [numbers.setdefault(s.answer, len(numbers)) for s in field.sightings]
        )
        self._answers = [answer or frozenset() for answer in numbers]
        labels = sorted(frozenset().union(*self._answers), key=lambda a: (is_healthy(a), a))
        # For any disease and then for each label, the answers that show it.
        self._diseased = np.array([not all(map(is_healthy, each)) for each in self._answers])
        self._showing = {a: np.array([a in each for each in self._answers]) for a in labels}

    def history(self, plot: Plot) -> list[PlotDay]:
        days = self._field.days[plot.rows]
        never = PlotDay(plot, None, {}, 0, 0, None, None, None, dict.fromkeys(self._showing))
        return [self._on_day(plot, days == day, int(day)) for day in np.unique(days)] or [never]

    def _on_day(self, plot: Plot, is_that_day: np.ndarray, day: int) -> PlotDay:
        rows, is_inner = plot.rows[is_that_day], ~plot.is_at_border[is_that_day]
        sightings = [self._field.sightings[row] for row in rows]
        weights, units = self._weights(rows, sightings)
        numbers, size = self._numbers[rows], len(self._answers)
        everywhere, inner = (np.bincount(numbers, w, size) for w in (weights, weights * is_inner))
        is_unvalidated = [each.is_new_site and not each.reviewed for each in sightings]
        return PlotDay(
            plot=plot,
            day=date.fromordinal(day),
            units=units,
            findings=len(rows),
            reviewed=sum(each.reviewed is not None for each in sightings),
            unsure=float(everywhere[0] / weights.sum()),
            not_validated=float(weights[is_unvalidated].sum() / weights.sum()),
            diseased=_estimate(self._diseased, everywhere, inner),
            labels={a: _estimate(shows, everywhere, inner) for a, shows in self._showing.items()},
        )

    def _weights(
        self, rows: np.ndarray, sightings: list[Sighting]
    ) -> tuple[np.ndarray, dict[str, float]]:
        """What each sighting is worth, and the number of each kind of unit."""
        ground, is_placed = self._field.coverage, self._is_placed[rows]
        weights, units = np.zeros(len(rows)), defaultdict[str, float](float)
        if len(placed := rows[is_placed]):
            noise_m = float(np.median(ground.noise_m[placed]))
            weights[is_placed] = without_revisits(
                ground.xy[placed],
                ground.patches[placed],
                ground.along_m[placed],
                noise_m,
                self._cell,
            )
            units["patch"] = float(weights.sum())
        scenes = defaultdict(list)
        for at in np.flatnonzero(~is_placed):
            each = sightings[at]
            scenes[("photo", at) if each.video is None else ("scene", each.scene)].append(at)
        for (unit, _), members in scenes.items():
            weights[max(reversed(members), key=lambda at: _precedence(sightings[at]))] = 1
            units[unit] += 1
        return weights, dict(units)


def _precedence(sighting: Sighting) -> tuple[bool, bool, bool]:
    """Of the findings of one scene, a person's label counts, then a disease, then any sure one."""
    answer = sighting.answer
    return bool(sighting.reviewed), not all(map(is_healthy, answer or ())), answer is not None


def _estimate(shows: np.ndarray, everywhere: np.ndarray, inner: np.ndarray) -> Estimate | None:
    """The share of the sure units. Each array has a value per answer, of which the first is unsure.

    Wilson's interval is widened to hold if all or none of the unsure units have the label, and if
    the findings beside another plot are left out.
    """
    if not (sure := everywhere[1:].sum()):
        return None
    value = float(min(1, everywhere[shows].sum() / sure))
    intervals = [wilson(value, sure)]
    for counts in (each for each in (everywhere, inner) if each.sum() >= 1):
        fewest, most = counts[shows].sum(), counts[shows].sum() + counts[0]
        intervals += [wilson(count / counts.sum(), everywhere.sum()) for count in (fewest, most)]
    return Estimate(value, float(np.min(intervals)), float(np.max(intervals)))


def _rank(latest: PlotDay) -> tuple[bool, float, float, str]:
    """A plot with no sure answer comes before those where no disease was found."""
    share = latest.diseased.value if latest.diseased else 0
    return latest.day is None, -share, -(latest.unsure or 0), latest.plot.name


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


def _notes(field: Field) -> tuple[str, ...]:
    sightings, notes = field.sightings, []
    has_plot = np.zeros(len(sightings), bool)
    for plot in field.plots:
        has_plot[plot.rows] = True
    if count := int((~has_plot & field.is_placed).sum()):
        notes.append(f"Findings outside every plot (not counted): {count:,}.")
    if count := int((~has_plot & ~field.is_placed).sum()):
        notes.append(f"Findings with neither a position nor a plot (not counted): {count:,}.")
    if count := sum(each.is_new_site and not each.reviewed for each in sightings):
        notes.append(
            f"Findings from a site where the model is not validated: {count:,}. They count as "
            "unsure until you label them with `leafedge review`."
        )
    detected = {each.predicted for each in sightings if each.is_detection} - {None}
    if frozenset() in detected:
        notes.append(
            "This detector has no healthy class. A frame in which it found nothing counts as "
            "free of disease, even if it shows no plant."
        )
    elif detected and not any(is_healthy(label) for each in detected for label in each or ()):
        notes.append(
            "Every ok finding of this detector is a disease. If the walk was logged without "
            "--gps or --plot, the frames in which it found nothing are missing, and the incidence "
            "is too high."
        )
    return tuple(notes)
