import math
from numbers import Real
from pathlib import Path

from leafedge._support.errors import InputError, os_errors_as_input_errors
from leafedge.api.arguments import (
    Paths,
    StrPath,
    path_strings,
)
from leafedge.api.results import (
    BenchedVariant,
    Report,
    benched_variant,
)


@os_errors_as_input_errors()
def report(
    results: Paths, *, budget_ms: float | None = None, out: StrPath = "report.html"
) -> Report:
    """Compare the results of `bench`, and name the best bundle for each device.

    The suffix of `out` chooses the form: .html, .md or .csv.
    """
    from leafedge.measuring.report.comparison import read_results
    from leafedge.measuring.report.page import write_report
    from leafedge.measuring.report.summary import verdict_summary

    if budget_ms is not None and not (isinstance(budget_ms, Real) and 0 < budget_ms < math.inf):
        raise InputError("--budget-ms needs a number of milliseconds, above 0")
    folders = [Path(each) for each in path_strings(results, required="folder of results")]
    verdicts = write_report(read_results(folders), Path(out), budget_ms)
    best: dict[str, dict[str, BenchedVariant | None]] = {}
    for comparison, verdict in verdicts:
        chosen = benched_variant(verdict.best.result) if verdict.best else None
        best.setdefault(comparison.task, {})[verdict.device] = chosen
    return Report(Path(out), "\n".join(verdict_summary(*pair) for pair in verdicts), best)
