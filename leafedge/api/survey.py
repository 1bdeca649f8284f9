from numbers import Real
from pathlib import Path

from leafedge._support.errors import InputError, os_errors_as_input_errors
from leafedge.api.arguments import (
    Paths,
    StrPath,
    check_number,
    optional_path,
    path_strings,
)
from leafedge.api.results import (
    Survey,
)


@os_errors_as_input_errors()
def survey(
    logs: Paths,
    *,
    plots: StrPath | None = None,
    plot_name: str | None = None,
    plot_crs: str | None = None,
    control: str | None = None,
    cell: float = 2.0,
    lang: str | None = None,
    bundle: StrPath | None = None,
    out: StrPath = "survey",
) -> Survey:
    """Estimate from scouting logs how much of each plot has each disease, and write a map.

    `plots` is a file of outlines, `plot_name` the property that names them, and `plot_crs` their
    coordinate system, such as "EPSG:32636". The other plots are compared with `control`.
    `cell` is the width in metres of the ground that counts as one place.
    The local names and advice come from the logs, or from `bundle`.
    """
    from leafedge.field.survey.changes import find_changes
    from leafedge.field.survey.incidence import survey_logs
    from leafedge.field.survey.plots import PlotsFile
    from leafedge.field.survey.report.files import write_survey
    from leafedge.field.survey.report.tables import change_rows, survey_rows, survey_summary
    from leafedge.formats.folders import check_replaceable
    from leafedge.runtime.resolving import resolve_bundle

    check_number("--cell", cell, Real, 0.1, 100)
    paths, folder = [Path(each) for each in path_strings(logs, required="scouting log")], Path(out)
    check_replaceable(folder, "survey")
    if not (outlines := optional_path(plots)) and (plot_name or plot_crs):
        raise InputError(
            "--plot-name and --plot-crs describe the file of --plots, which is missing"
        )
    plots_file = PlotsFile(outlines, plot_name, plot_crs and str(plot_crs)) if outlines else None
    found = survey_logs(paths, plots_file, float(cell))
    advice = resolve_bundle(bundle).read_advice() if bundle else found.advice
    language = advice.require(lang, bundle or paths[0]) if lang else None
    changes = find_changes(found, None if control is None else str(control))
    write_survey(found, changes, advice, language, folder)
    latest, every_day = (survey_rows(each, advice, language) for each in (found.latest, found.days))
    summary = survey_summary(found, changes, advice, language)
    compared = tuple(change_rows(changes))
    return Survey(folder, summary, tuple(latest), tuple(every_day), found.notes, compared)
