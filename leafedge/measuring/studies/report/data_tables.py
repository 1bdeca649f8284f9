"""The tables that describe a study's datasets and models."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations_with_replacement

from leafedge.data.dataset import Dataset
from leafedge.data.options import DataOptions
from leafedge.data.summary import summarise
from leafedge.formats.tables import Cell, Table
from leafedge.formats.taxonomy.catalogue import catalogue
from leafedge.formats.taxonomy.labels import crop_of
from leafedge.measuring.studies.report.figures import NOTHING, amount, count
from leafedge.measuring.studies.report.findings import Findings, grouped

_YES = Cell("✓")


def datasets(findings: Findings) -> Iterator[Table]:
    columns = ["photos", "crops", "classes", "boxes", "size", "splits"]
    if not findings.options.needs_boxes:
        columns.remove("boxes")
    groups = {each.name: [each] for each in findings.datasets}
    rows = []
    for name, members in (groups | ({"all": findings.datasets} if len(groups) > 1 else {})).items():
        facts = _facts(members, findings.options)
        country = catalogue()[name].country if name in catalogue() else "unconfirmed"
        cells = [facts[each].beside(findings.published("datasets", name, each)) for each in columns]
        rows.append([Cell(name), NOTHING if country == "unconfirmed" else Cell(country), *cells])
    note = (
        "Counted before splitting, over the study's classes. `splits` says whether the dataset "
        "comes with its own splits."
    )
    yield Table(["dataset", "origin", *columns], rows, 2, "Datasets", [note])


def crop_coverage(findings: Findings) -> Iterator[Table]:
    classes = Counter(map(crop_of, _labels(findings.datasets, findings.options)))
    rows = []
    for crop, cells in _coverage(findings, "crop_coverage", crop_of).items():
        paper = findings.published("crop_coverage", crop, "classes")
        rows.append([Cell(crop), count(classes[crop]).beside(paper), *cells])
    yield Table(["crop", "classes", *findings.regions], rows, title="Crop coverage")


def class_coverage(findings: Findings) -> Iterator[Table]:
    held = _coverage(findings, "class_coverage", str)
    rows = [[Cell(label), *cells] for label, cells in held.items()]
    yield Table(["class", *findings.regions], rows, title="Class coverage")


def overlap(findings: Findings) -> Iterator[Table]:
    found = {(each.first, each.second): each for each in findings.overlap}
    rows = []
    for first, second in combinations_with_replacement(findings.regions, 2):
        both = found.get((first, second))
        paper = findings.published("overlap", first, second, "exact")
        paper = paper or findings.published("overlap", second, first, "exact")
        exact, with_near = (both.exact, both.with_near) if both else (0, 0)
        if both or paper or first == second:
            other = "itself" if first == second else second
            rows.append([Cell(first), Cell(other), count(exact).beside(paper), count(with_near)])
    notes = [
        "Exact copies have the same decoded pixels. Within one dataset, each copy after the first "
        "is counted.",
        "A pair that is not listed shares no photo.",
    ]
    header = ["dataset", "shares with", "exact copies", "with near copies"]
    yield Table(header, rows, 2, "Overlap", notes)


def models(findings: Findings) -> Iterator[Table]:
    unit, per_gmac = findings.view.operations
    rows = []
    for title, (trial, *_) in grouped(findings.trials, lambda t: t.contender.title).items():
        published = partial(findings.published, "models", trial.contender.architecture)
        parameters = amount(trial.origin.parameters / 1e6, 1).beside(published("parameters"))
        work = amount(trial.origin.gmacs * per_gmac, 2).beside(published(unit))
        rows.append([Cell(title), parameters, work])
    note = "As trained on the study's first training set, with its head and input size."
    yield Table(["model", "million parameters", unit], rows, title="Models", notes=[note])


def _facts(members: list[Dataset], options: DataOptions) -> dict[str, Cell]:
    samples = [sample for each in members for sample in each.samples]
    if options.needs_boxes:
        samples = [each for each in samples if each.boxes is not None or each.source]
    labels, sizes = _labels(members, options), {sample.scan.size for sample in samples}
    is_official = any(sample.split in ("val", "test") for sample in samples)
    return {
        "photos": count(len(samples)),
        "crops": count(len(set(map(crop_of, labels)))),
        "classes": count(len(labels)),
        "boxes": count(sum(len(sample.boxes or ()) for sample in samples)),
        "size": Cell("{}x{}".format(*min(sizes)) if len(sizes) == 1 else "varying"),
        "splits": Cell("yes" if is_official else "no") if len(members) == 1 else NOTHING,
    }


def _labels(members: list[Dataset], options: DataOptions) -> set[str]:
    return {label for each in members for label in summarise(each, options).classes}


def _coverage(findings: Findings, table: str, name: Callable[[str], str]) -> dict[str, list[Cell]]:
    held = {d.name: set(map(name, _labels([d], findings.options))) for d in findings.datasets}
    rows = {}
    for item in sorted(set().union(*held.values())):
        rows[item] = [
            (_YES if item in items else NOTHING).beside(findings.published(table, item, region))
            for region, items in held.items()
        ]
    return rows
