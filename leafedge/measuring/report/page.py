"""The report: one page that needs no network, or the same as Markdown or CSV."""

import contextlib
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from markupsafe import Markup

from leafedge._support.errors import InputError
from leafedge._support.optional import require
from leafedge.formats.files import check_output, start_of, write_atomically
from leafedge.formats.pages import plain_markdown, render
from leafedge.formats.result import Result
from leafedge.imaging.draw import jpeg_url
from leafedge.measuring.report import overview, plots
from leafedge.measuring.report.breakdown import Breakdown
from leafedge.measuring.report.comparison import Comparison, compare
from leafedge.measuring.report.results_csv import FIRST_COLUMNS, write_results_csv
from leafedge.measuring.report.verdicts import Verdict, judge

log = logging.getLogger(__name__)

_SUFFIXES = (".html", ".htm", ".md", ".csv")
_MARKDOWN_TITLES = (b"# Benchmark report", b"# Which bundle to ship")  # current and earlier title
_FOOTER = re.compile(rb"Made by leafedge (\S+\s*$|.*</footer>)")


def write_report(
    results: Sequence[Result], out: Path, budget_ms: float | None = None
) -> list[tuple[Comparison, Verdict]]:
    """The suffix of `out` chooses the form. Returns the answer for each task and device."""
    suffix = out.suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"{out} must end in .html, .md or .csv")
    check_output(out, "a report that leafedge wrote", _is_report, "--out")
    log.info("comparing the results")
    comparisons = compare(results)
    verdicts = [(c, judge(c, device, budget_ms)) for c in comparisons for device in c.devices]
    context = {
        "comparisons": comparisons,
        "verdicts": verdicts,
        "chosen": [verdict.best for _, verdict in verdicts if verdict.best],
        "budget_ms": budget_ms,
        "overview": overview,
        "Breakdown": Breakdown,
    }
    if suffix == ".csv":
        write_results_csv(comparisons, [verdict for _, verdict in verdicts], out)
        return verdicts
    if suffix == ".md":
        text = render(Path(__file__).with_name("results.md"), plain=plain_markdown, **context)
    else:
        plotly = require("plotly.offline", "report")  # a device's kit leaves it out
        library, previews = Markup(plotly.get_plotlyjs()), dict(_previews(results))
        text = render(
            Path(__file__).with_name("results.html"),
            plots=plots,
            plotly=library,
            previews=previews,
            **context,
        )
    write_atomically(out, text.encode(errors="replace"))
    return verdicts


def _is_report(path: Path) -> bool:
    """False for a user's document that quotes a report, and for leafedge's other pages."""
    start = start_of(path, 400).lstrip()
    if start.startswith(",".join(FIRST_COLUMNS).encode()):
        return True
    has_title = start.startswith(_MARKDOWN_TITLES) or b"<title>leafedge report<" in start
    return has_title and bool(_FOOTER.search(path.read_bytes()[-400:]))


def _previews(results: Sequence[Result]) -> Iterator[tuple[str, str]]:
    """Results that were copied without their previews still make a report."""
    for file in sorted({mistake.preview for result in results for mistake in result.mistakes}):
        with contextlib.suppress(OSError):
            yield file.stem, jpeg_url(file.read_bytes())
