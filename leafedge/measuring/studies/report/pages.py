"""A study's report: a page, the same tables in Markdown, and every figure in a CSV file."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from leafedge.formats.folders import staged_folder
from leafedge.formats.pages import plain_markdown, render
from leafedge.formats.spreadsheet import write_csv
from leafedge.formats.tables import Cell, Table
from leafedge.measuring.report.page import write_report
from leafedge.measuring.studies.report import data_tables as data
from leafedge.measuring.studies.report import field_tables as field
from leafedge.measuring.studies.report import score_tables as scores
from leafedge.measuring.studies.report.figures import OVERLAP, SEEN
from leafedge.measuring.studies.report.findings import Findings

log = logging.getLogger(__name__)

TABLES: dict[str, Callable[[Findings], Iterator[Table]]] = {
    "datasets": data.datasets,
    "crop_coverage": data.crop_coverage,
    "class_coverage": data.class_coverage,
    "overlap": data.overlap,
    "models": data.models,
    "leave_one_out": field.leave_one_out,
    "regions": scores.regions,
    "per_crop": scores.per_crop,
    "within": scores.within,
    "per_class": scores.per_class,
    "cross": scores.cross,
    "latency": field.latency,
}
_OF_CLASSIFIERS = {"regions", "per_crop", "per_class"}
_OF_SCORES = {"leave_one_out", "within", "cross", *_OF_CLASSIFIERS}
_NUMBERS = ("value", "deviation", "low", "high")
_LEGENDS = {
    SEEN: f"{SEEN}N: the model learned from a copy of N of these test photos.",
    OVERLAP: f"{OVERLAP}N: the two datasets share N photos, so neither tests the other fairly.",
}


def needs_scores(names: Sequence[str]) -> bool:
    """No names stand for every table, here and below."""
    return not names or bool(_OF_SCORES & set(names))


def needs_overlap(names: Sequence[str]) -> bool:
    return not names or bool({"overlap", "cross"} & set(names))


def write_study_report(findings: Findings, names: Sequence[str], out: Path) -> tuple[str, Path]:
    """Returns the Markdown, and the page's path."""
    tables = list(_tables(findings, names))
    cautions = list(_cautions(findings))
    markdown = _markdown(findings.title, cautions, tables)
    results = [  # a study's folders are named by hash
        replace(result, bundle=f"{trial.contender.title} on {findings.source_of(trial)}")
        for trial in findings.trials
        for result in trial.results
    ]
    page = render(
        Path(__file__).with_name("study.html"),
        title=findings.title,
        cautions=cautions,
        tables=tables,
        has_results=bool(results),
    )
    with staged_folder(out, "report") as folder:
        (folder / "study.html").write_bytes(page.encode(errors="replace"))
        (folder / "tables.md").write_bytes(markdown.encode(errors="replace"))
        header = ("table", "protocol", "row", "column", *_NUMBERS, "text", "marks", "paper")
        write_csv(folder / "figures.csv", header, _figures(tables, findings.options.protocol))
        if results:
            write_report(results, folder / "devices.html")
    return markdown, out / "study.html"


def _tables(findings: Findings, names: Sequence[str]) -> Iterator[Table]:
    for name in names or TABLES:
        fits = not findings.kind.finds_boxes or name not in _OF_CLASSIFIERS
        tables = [table for table in TABLES[name](findings) if table.rows] if fits else []
        if names and not tables:
            log.warning(
                f"the table {name} is left out, because this study has no results for it. "
                "docs/studies.md lists what each table needs."
            )
        for table in tables:
            yield replace(table, notes=list(_notes(findings, table, name)))


def _notes(findings: Findings, table: Table, name: str) -> Iterator[str]:
    options, cells = findings.options, [cell for row in table.rows for cell in row]
    yield f"Protocol: {options.protocol}, {options.scheme}, seed {options.seed}."
    if name in _OF_SCORES:
        scored = {fold.scored for trial in findings.trials for fold in trial.folds}
        yield f"Scored: {'; '.join(sorted(scored))}."
    if any("deviation" in cell.numbers for cell in cells):
        yield (
            f"Percentages: mean ± sample standard deviation over {findings.folds} folds. All folds "
            "use the same test photos, so the deviation does not include the uncertainty of a "
            "small test set."
        )
    if any("low" in cell.numbers for cell in cells):
        yield "Percentages, with 95% intervals in brackets."
    yield from table.notes
    if name in _OF_SCORES:
        yield from findings.view.study_notes
    marks = {mark[0] for cell in cells for mark in cell.marks}
    yield from (legend for sign, legend in _LEGENDS.items() if sign in marks)
    if any(cell.paper for cell in cells):
        yield f"“paper” is the {findings.paper} paper's {findings.caption(name)}."


def _cautions(findings: Findings) -> Iterator[str]:
    if drawn := [each.name for each in findings.datasets if each.synthetic]:
        yield (
            "These are synthetic leaves, so their scores say nothing about real photos: "
            f"{', '.join(drawn)}."
        )
    if untrained := {t.contender.title for t in findings.trials if t.origin.random_weights}:
        yield f"These models started from random weights: {', '.join(sorted(untrained))}."
    if findings.options.protocol == "clean":
        for trial in (each for each in findings.trials if each.seen):
            yield (
                f"{len(trial.seen)} test photos are not scored for {trial.contender.title} on "
                f"{findings.source_of(trial)}, because it or the model that it started from had "
                "learned from them."
            )
    for failure in findings.failures:
        first, *rest = failure.splitlines()
        yield f"Failed: {first} {rest[-1]}" if rest else f"Failed: {first}"


def _markdown(title: str, cautions: list[str], tables: list[Table]) -> str:
    parts = [f"# {plain_markdown(title)}", *(f"**{plain_markdown(each)}**" for each in cautions)]
    for table in tables:
        rows = [list(map(_in_words, row)) for row in table.rows]
        lines = [f"| {' | '.join(map(plain_markdown, row))} |" for row in (table.header, *rows)]
        lines.insert(1, "|---" * len(table.header) + "|")
        parts += [f"## {plain_markdown(table.title)}", "\n".join(lines), " ".join(table.notes)]
    return "\n\n".join(parts) + "\n"


def _in_words(cell: Cell) -> str:
    return ", ".join([cell.text, *cell.marks, *([f"paper {cell.paper}"] if cell.paper else [])])


def _figures(tables: list[Table], protocol: str) -> Iterator[Sequence[object]]:
    for table in tables:
        for row in table.rows:
            names = ", ".join(cell.text for cell in row[: table.text_columns])
            for heading, cell in list(zip(table.header, row, strict=True))[table.text_columns :]:
                numbers = map(cell.numbers.get, _NUMBERS)
                place = table.title, protocol, names, heading
                yield *place, *numbers, cell.text, ", ".join(cell.marks), cell.paper
