"""The cells of a study's tables, and the figures in them."""

from collections.abc import Callable, Collection
from statistics import mean, stdev

from leafedge.formats.result import Answer, Estimate
from leafedge.formats.tables import Cell
from leafedge.measuring.studies.report.findings import Findings, Trial
from leafedge.metrics.answers import IOU_THRESHOLDS, METRICS, Metric, of_boxes
from leafedge.metrics.intervals import point_value

SEEN, OVERLAP = "†", "‡"
NOTHING = Cell("\N{EN DASH}")
Choice = Callable[[Answer], bool]


def figure(
    findings: Findings,
    trial: Trial | None,
    region: str,
    metric: Metric,
    keep: Choice = bool,
) -> Cell:
    """One fold gives a figure with its interval, and several their mean and deviation."""
    every = trial.answers.get(region, []) if trial else []
    folds = [kept for each in every if (kept := sorted(filter(keep, each), key=lambda a: a.id))]
    if not trial or not folds or not any(each.true_labels for each in folds[0]):
        return NOTHING
    if len(folds) == 1:
        cell = percentage(metric.measure(folds[0]))
    else:
        values = [100 * point_value(metric.statistic(each), len(each)) for each in folds]
        value, deviation = round(mean(values), 4), round(stdev(values), 4)
        numbers = {"value": value, "deviation": deviation}
        cell = Cell(f"{value:.1f} ± {deviation:.1f}", numbers=numbers)
    if seen := sum(answer.id in trial.seen for answer in folds[0]):
        cell = cell.marked(f"{SEEN}{seen}")
    if len(folds) < findings.folds:
        cell = cell.marked(f"{len(folds)} of {findings.folds} folds")
    return cell


def photos_in(trial: Trial, region: str, keep: Choice = bool) -> int:
    return sum(map(keep, trial.answers.get(region, [[]])[0]))


def among(labels: Collection[str]) -> Choice:
    """Photos of these classes. For a detector, those with such a box, and background."""
    return lambda answer: not answer.true_labels or not answer.true_labels.isdisjoint(labels)


def over_classes(name: str, labels: Collection[str]) -> Metric:
    """A photo can hold boxes of other classes too, so mAP has to be told which ones count."""
    return of_boxes(IOU_THRESHOLDS[name], labels) if name in IOU_THRESHOLDS else METRICS[name]


def count(value: int) -> Cell:
    return Cell(f"{value:,}", numbers={"value": value})


def amount(value: float, decimals: int) -> Cell:
    return Cell(f"{value:.{decimals}f}", numbers={"value": round(value, decimals + 2)})


def percentage(share: Estimate) -> Cell:
    numbers = {name: round(100 * value, 4) for name, value in vars(share).items()}
    return Cell("{value:.1f} ({low:.1f}-{high:.1f})".format(**numbers), numbers=numbers)
