"""One result in one region, taken apart by crop, class and confidence."""

from collections import Counter
from functools import cached_property
from statistics import fmean

import numpy as np

from leafedge.formats.result import Estimate, Mistake
from leafedge.formats.tables import EMPTY, Cell, Table, percent, share_cell
from leafedge.formats.taxonomy.labels import crop_of
from leafedge.measuring.report.comparison import Entry
from leafedge.metrics.intervals import wilson
from leafedge.metrics.outcomes import Outcome, outcomes_of
from leafedge.metrics.views import VIEWS, has_several_crops

_MAX_CONFUSIONS = 8
_CURVE_POINTS = 200


class Breakdown:
    def __init__(self, entry: Entry, region: str) -> None:
        self.entry, self.region = entry, region
        self.scores, self.view = entry.scores[region], VIEWS[entry.result.kind]
        self._outcomes = self._outcomes_from(entry.result.min_score)
        self._true = Counter(each.truth for each in self._outcomes if each.truth)
        self._predicted = Counter(each.predicted for each in self._outcomes)
        self._right = Counter(each.truth for each in self._outcomes if each.is_right)

    @property
    def figures(self) -> Table:
        metrics = self.view.metrics_for(self._true | self._predicted)
        cells = [share_cell(self.scores.get(metric)) for metric in metrics]
        return Table(list(metrics.values()), [cells], text_columns=0)

    @property
    def has_several_crops(self) -> bool:
        return has_several_crops(self._true | self._predicted)

    @property
    def classes(self) -> Table:
        """The worst first."""
        unknown = self.entry.result.regions[self.region].unknown_classes
        titles, rows = self.view.class_metrics, []
        for label in sorted(self._true, key=lambda label: (self._merit(label), label)):
            merit = self._merit(label)
            stored = [share_cell(self.scores[f"{name}:{label}"]) for name in titles]
            rows.append(
                [
                    Cell(label, "not in the model" if label in unknown else ""),
                    Cell(str(self._true[label])),
                    *(stored or [Cell(percent(merit), share=merit)]),
                    _share_right([each for each in self._outcomes if each.truth == label]),
                    _share_right([each for each in self._outcomes if each.predicted == label]),
                ]
            )
        merits = titles.values() or ["F1"]
        return Table(["Class", self.view.unit, *merits, "Recall", "Precision"], rows)

    @property
    def crops(self) -> Table:
        rows = []
        for crop in sorted({crop_of(label) for label in self._true}):
            merit = fmean(self._merit(label) for label in self._true if crop_of(label) == crop)
            own = [each for each in self._outcomes if each.truth and crop_of(each.truth) == crop]
            named = sum(crop_of(each.predicted) == crop for each in own if each.predicted)
            rows.append(
                [
                    Cell(crop),
                    Cell(str(len(own))),
                    Cell(percent(merit), share=merit),
                    _share_right(own),
                    _share(named, own),
                ]
            )
        merit_name = self.view.metrics[self.entry.result.kind.metric]
        header = ["Crop", self.view.unit, merit_name, "Correct class", "Correct crop"]
        return Table(header, sorted(rows, key=lambda row: row[2].share or 0))

    @cached_property
    def confusion(self) -> Counter[tuple[str, str]]:
        """Counts by what is true and what was predicted."""
        nothing = self.view.no_answer
        return Counter((e.truth or "(no label)", e.predicted or nothing) for e in self._outcomes)

    @property
    def commonest_confusions(self) -> Table:
        wrong = [(pair, n) for pair, n in self.confusion.most_common() if pair[0] != pair[1]]
        rows = [[*map(Cell, pair), Cell(str(n))] for pair, n in wrong[:_MAX_CONFUSIONS]]
        return Table(["True label", "Predicted", self.view.unit], rows, text_columns=2)

    @property
    def curve(self) -> list[tuple[float, float, float]]:
        """The minimum confidence, the coverage and the share that is right, from the surest down.

        For a detector the last two are recall and precision.
        """
        predicted = sorted(
            (e for e in self._outcomes_from(0) if e.predicted), key=lambda e: -e.confidence
        )
        confidence = np.array([each.confidence for each in predicted])
        right = np.cumsum([each.is_right for each in predicted])
        count = np.arange(len(predicted)) + 1
        finds_boxes = self.entry.result.kind.finds_boxes
        coverage = (right if finds_boxes else count) / self._true.total()
        ends = np.flatnonzero(np.diff(confidence, append=-1))  # no threshold splits a tie
        if len(ends) > _CURVE_POINTS:
            spread = np.geomspace if finds_boxes else np.linspace  # its tail is long and flat
            ends = ends[np.unique(spread(1, len(ends), _CURVE_POINTS).round().astype(int)) - 1]
        return [(float(confidence[i]), float(coverage[i]), right[i] / count[i]) for i in ends]

    @property
    def working_point(self) -> tuple[float, float] | None:
        """The same two shares at the bundle's own thresholds."""
        if self.entry.result.kind.finds_boxes:
            right, shown = self._right.total(), self._predicted.total() - self._predicted[None]
            return (right / self._true.total(), right / shown) if shown else None
        if "ok_accuracy" not in self.scores:
            return None
        return self.scores["ok_share"].value, self.scores["ok_accuracy"].value

    @property
    def mistakes(self) -> list[Mistake]:
        return [each for each in self.entry.result.mistakes if each.region == self.region]

    def _outcomes_from(self, min_score: float) -> list[Outcome]:
        answers = self.entry.answers[self.region]
        return [outcome for answer in answers for outcome in outcomes_of(answer, min_score)]

    def _merit(self, label: str) -> float:
        """AP@50 where a class has one, and otherwise F1."""
        if stored := self.scores.get(f"ap50:{label}"):
            return stored.value
        return 2 * self._right[label] / (self._true[label] + self._predicted[label])


def _share_right(outcomes: list[Outcome]) -> Cell:
    return _share(sum(each.is_right for each in outcomes), outcomes)


def _share(part: int, outcomes: list[Outcome]) -> Cell:
    if not outcomes:
        return EMPTY
    share, groups = part / len(outcomes), len({each.group for each in outcomes})
    return share_cell(Estimate(share, *wilson(share, groups)))
