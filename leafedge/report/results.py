"""The report: one page that needs no network."""

from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup
from plotly.offline import get_plotlyjs

from leafedge.errors import InputError
from leafedge.formats.files import write_atomically
from leafedge.formats.result import STAGES, Result
from leafedge.report.comparison import Comparison, compare
from leafedge.report.pages import render
from leafedge.report.plots import tradeoff_plot


def write_report(results: Sequence[Result], out: Path) -> None:
    if out.exists() and not (out.is_file() and b"Made by leafedge" in out.read_bytes()[-400:]):
        raise InputError(f"{out} is not a report that leafedge wrote. Choose another --out.")
    comparisons = compare(results)
    page = render(
        "results.html",
        comparisons=comparisons,
        plots={each.task: _plot(each) for each in comparisons if each.scored},
        plotly=Markup(get_plotlyjs()),
        stages=STAGES,
    )
    write_atomically(out, page.encode(errors="replace"))


def _plot(comparison: Comparison) -> Markup:
    settings = {"displayModeBar": False, "responsive": True}
    return Markup(
        tradeoff_plot(comparison).to_html(
            settings, full_html=False, include_plotlyjs=False, div_id=f"plot-{comparison.task}"
        )
    )
