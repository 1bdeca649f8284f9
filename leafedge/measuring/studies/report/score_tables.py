"""The tables of how well a study's models do, as the two papers lay them out."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from leafedge.formats.tables import Cell, Table
from leafedge.formats.taxonomy.crops import multi_crop_paper_labels
from leafedge.formats.taxonomy.labels import crop_of
from leafedge.measuring.studies.report.figures import (
    OVERLAP,
    among,
    count,
    figure,
    over_classes,
    photos_in,
)
from leafedge.measuring.studies.report.findings import Findings, Trial, grouped
from leafedge.metrics.answers import METRICS, of_labels
from leafedge.metrics.classification import macro_f1, macro_f1_all, macro_f1_union


def regions(findings: Findings) -> Iterator[Table]:
    form = macro_f1_union if findings.paper == "multi-crop" else macro_f1
    metrics = {"crop": of_labels(form, crop_of), "disease": of_labels(form)}
    for label, trials in grouped(findings.scored, lambda trial: trial.contender.label).items():
        heads = list(dict.fromkeys(trial.contender.head for trial in trials))
        rows = []
        for source in dict.fromkeys(map(findings.source_of, trials)):
            by_head = {t.contender.head: t for t in trials if findings.source_of(t) == source}
            first = next(iter(by_head.values()))
            for region in (each for each in findings.regions if first.labels & first.truths(each)):
                cells = [
                    figure(findings, by_head.get(head), region, metric).beside(
                        findings.published("regions", source, region, head, level)
                    )
                    for head in heads
                    for level, metric in metrics.items()
                ]
                rows.append([Cell(source), Cell(region), count(photos_in(first, region)), *cells])
        columns = [f"{head} {level} F1" for head in heads for level in metrics]
        note = (
            f"F1 is `{form.__name__}`. A class that the model lacks counts as wrong, and a "
            "region that shares no class with it has no row."
        )
        header = ["trained on", "tested on", "photos", *columns]
        yield Table(header, rows, 2, f"F1 by region: {label}", [note])


def per_crop(findings: Findings) -> Iterator[Table]:
    form = "`macro_f1`"
    if findings.paper == "multi-crop":
        form = "`macro_f1_all`: each of the paper's classes that a region lacks counts 0"
    for trial in (each for each in findings.scored if findings.is_pooled(each)):
        rows = [
            [Cell(crop), Cell(region), *cells]
            for crop in sorted(set(map(crop_of, trial.labels)))
            for region in findings.regions
            if (cells := _crop_cells(findings, trial, crop, region))
        ]
        header = ["crop", "tested on", "photos", "crop F1", "disease F1"]
        title = f"F1 by crop: {trial.contender.title}, trained on {findings.source_of(trial)}"
        note = f"Disease F1 is over the crop's own photos, as {form}."
        yield Table(header, rows, 2, title, [note])


def _crop_cells(findings: Findings, trial: Trial, crop: str, region: str) -> list[Cell]:
    labels = {*trial.labels, *multi_crop_paper_labels(), *trial.truths(region)}
    of_crop = among({label for label in labels if crop_of(label) == crop})
    if not (photos := photos_in(trial, region, of_crop)):
        return []
    disease = of_labels(macro_f1)
    if findings.paper == "multi-crop":
        disease = of_labels(
            macro_f1_all, classes=[each for each in labels if crop_of(each) == crop]
        )
    disease_f1 = figure(findings, trial, region, disease, of_crop)
    one_crop = of_labels(macro_f1_all, crop_of, classes=[crop])
    crop_f1 = figure(findings, trial, region, one_crop)
    cells = {"crop": replace(crop_f1, marks=disease_f1.marks), "disease": disease_f1}
    return [
        count(photos),
        *(
            cell.beside(findings.published("per_crop", crop, region, trial.contender.head, level))
            for level, cell in cells.items()
        ),
    ]


def within(findings: Findings) -> Iterator[Table]:
    names, rows = findings.view.study_metrics, []
    for trial in findings.single_source:
        (region,), model = trial.trained_on, trial.contender
        published = partial(findings.published, "within", model.architecture, region)
        cells = [figure(findings, trial, region, METRICS[n]).beside(published(n)) for n in names]
        rows.append([Cell(region), Cell(model.title), count(photos_in(trial, region)), *cells])
    yield Table(["dataset", "model", "photos", *names], rows, 2, "Within each dataset")


def per_class(findings: Findings) -> Iterator[Table]:
    for region, trials in grouped(findings.single_source, findings.source_of).items():
        published, rows = partial(findings.published, "per_class", region), []
        for label in sorted(trials[0].truths(region)):
            of_class = among({label})
            cells = [
                figure(findings, trial, region, METRICS["accuracy"], of_class).beside(
                    published(trial.contender.architecture, label, "accuracy")
                )
                for trial in trials
            ]
            rows.append([Cell(label), count(photos_in(trials[0], region, of_class)), *cells])
        header = ["class", "photos", *(trial.contender.title for trial in trials)]
        yield Table(header, rows, title=f"Accuracy by class: {region}")


def cross(findings: Findings) -> Iterator[Table]:
    crossing = [trial for trial in findings.single_source if len(trial.answers) > 1]
    header = ["trained on", *findings.regions]
    note = "Each column is a test split, scored on the classes that the two datasets share."
    for title, trials in grouped(crossing, lambda trial: trial.contender.title).items():
        for name in findings.view.study_metrics:
            rows = []
            for trial in trials:
                cells = [_cross_cell(findings, trial, target, name) for target in findings.regions]
                rows.append([Cell(trial.trained_on[0]), *cells])
            rows += _test_set_rows(findings, trials[0])
            yield Table(header, rows, title=f"Across datasets: {title}, {name}", notes=[note])


def _test_set_rows(findings: Findings, trial: Trial) -> Iterator[list[Cell]]:
    tested = {region: trial.answers.get(region, [[]])[0] for region in findings.regions}
    sizes = {"photos": {region: len(answers) for region, answers in tested.items()}}
    if findings.kind.finds_boxes:
        sizes["boxes"] = {r: sum(len(a.true_boxes or ()) for a in tested[r]) for r in tested}
    for what, counts in sizes.items():
        cells = [count(n).beside(findings.published("cross", r, what)) for r, n in counts.items()]
        yield [Cell(f"(test {what})"), *cells]


def _cross_cell(findings: Findings, trial: Trial, target: str, metric: str) -> Cell:
    (source,), known = trial.trained_on, among(trial.labels)
    cell = figure(findings, trial, target, over_classes(metric, trial.labels), known)
    scored, tested = photos_in(trial, target, known), photos_in(trial, target)
    if 0 < scored < tested:
        cell = cell.marked(f"{scored} of {tested} photos")
    for both in findings.overlap:
        if source != target and {both.first, both.second} == {source, target}:
            cell = cell.marked(f"{OVERLAP}{both.with_near}")
    model = trial.contender.architecture
    return cell.beside(findings.published("cross", model, source, target, metric))
