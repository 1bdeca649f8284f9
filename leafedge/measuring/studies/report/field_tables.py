"""The tables that neither paper has: a new region, and a device."""

from collections.abc import Iterator

from leafedge.formats.result import Result
from leafedge.formats.tables import Cell, Table
from leafedge.measuring.report.comparison import device_of, how_it_ran
from leafedge.measuring.studies.report.figures import (
    NOTHING,
    among,
    amount,
    count,
    figure,
    over_classes,
    percentage,
    photos_in,
)
from leafedge.measuring.studies.report.findings import Findings, Trial
from leafedge.metrics.answers import METRICS, is_sick


def leave_one_out(findings: Findings) -> Iterator[Table]:
    name, judges_ok = findings.kind.metric, "ok_accuracy" in findings.view.metrics
    pooled = {each.contender: each for each in findings.scored if findings.is_pooled(each)}
    rows = []
    for trial in findings.scored:
        region, *others = [r for r in findings.regions if r not in trial.trained_on] or [""]
        if others or region not in trial.answers:
            continue
        known, metric = among(trial.labels), over_classes(name, trial.labels)
        cells = [
            count(photos_in(trial, region)),
            count(photos_in(trial, region, known)),
            figure(findings, trial, region, metric, known),
            figure(findings, pooled.get(trial.contender), region, metric, known),
        ]
        if judges_ok:
            cells += [
                figure(findings, trial, region, METRICS["ok_share"]),
                figure(findings, trial, region, METRICS["accuracy"], lambda a: a.status == "ok"),
                figure(findings, trial, region, METRICS["sick_ok_healthy"], is_sick),
            ]
        rows.append([Cell(region), Cell(trial.contender.title), *cells])
    rows.sort(key=lambda row: findings.regions.index(row[0].text))
    columns = ["photos", "of known classes", f"{name}, left out", f"{name}, trained on"]
    notes = [
        "What to expect in a new region. `left out` is the score of a model trained on every "
        "other region, and `trained on` that of a model trained on all of them. Both count only "
        "the photos whose class occurs in the other regions."
    ]
    if judges_ok:
        columns += ["answered ok", "right when ok", "sick called healthy"]
        notes.append(
            "The last three columns count every photo, so an `ok` for a class that the model "
            "never learned counts as wrong. They are without the site check."
        )
    yield Table(["region", "model", *columns], rows, 2, "Leave one region out", notes)


def latency(findings: Findings) -> Iterator[Table]:
    measured = [(trial, result) for trial in findings.trials for result in trial.results]
    for device in sorted({device_of(result) for _, result in measured}):
        here = [pair for pair in measured if device_of(pair[1]) == device]
        here.sort(key=lambda pair: pair[1].latency.percentile(50))
        rows = [_latency_row(findings, *pair) for pair in here]
        columns = ["p50 ms", "p90 ms", "MB", "worst region", findings.kind.metric, "gate"]
        notes = [
            "From photo to answer, with the first fold's export. `leafedge bench` never scores a "
            "photo that the model has seen, whatever the protocol.",
            *sorted({flag for _, result in here for flag in result.flags}),
        ]
        yield Table(
            ["model", "trained on", "export", *columns], rows, 3, f"Latency: {device}", notes
        )


def _latency_row(findings: Findings, trial: Trial, result: Result) -> list[Cell]:
    metric = findings.kind.metric
    scores = {name: r.metrics[metric] for name, r in result.regions.items() if metric in r.metrics}
    worst = min(scores, key=lambda region: scores[region].value, default=None)
    median = amount(result.latency.percentile(50), 1)
    return [
        Cell(trial.contender.title),
        Cell(findings.source_of(trial)),
        Cell(f"{result.target}, {how_it_ran(result)}"),
        median.marked("flagged") if result.flags else median,
        amount(result.latency.percentile(90), 1),
        amount(result.model_bytes / 1e6, 1),
        *([Cell(worst), percentage(scores[worst])] if worst else [NOTHING, NOTHING]),
        Cell(result.gate),
    ]
