"""Writes a survey's folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from leafedge.field.survey.changes import Change
from leafedge.field.survey.incidence import PlotDay, Surveyed
from leafedge.field.survey.plots import Outline, polygons_in
from leafedge.field.survey.report.page import survey_page
from leafedge.field.survey.report.tables import change_rows, context, diseases, figures, survey_rows
from leafedge.formats.advice import Advice
from leafedge.formats.folders import staged_folder
from leafedge.formats.spreadsheet import write_csv


def write_survey(
    survey: Surveyed, changes: Sequence[Change], advice: Advice, language: str | None, out: Path
) -> None:
    with staged_folder(out, "survey") as staging:
        page = survey_page(survey, changes, advice, language)
        (staging / "survey.html").write_bytes(page.encode(errors="replace"))
        collection = {"type": "FeatureCollection", "features": list(map(_feature, survey.latest))}
        (staging / "survey.geojson").write_text(json.dumps(collection, allow_nan=False) + "\n")
        tables = {
            "survey.csv": survey_rows(survey.latest, advice, language),
            "trend.csv": survey_rows(survey.days, advice, language),
            "changes.csv": change_rows(changes),
        }
        for name, rows in tables.items():
            if rows:
                write_csv(staging / name, list(rows[0]), (list(row.values()) for row in rows))


def _feature(day: PlotDay) -> dict[str, Any]:
    """Its properties are flat, so that a mapping program can colour by any of them."""
    properties = {"plot": day.plot.name, **figures(day.diseased), **context(day)}
    properties |= {"method": day.method, "checks": day.checks}
    properties["worst_label"] = next(iter(diseases(day)), None)
    for label, estimate in day.labels.items():
        properties |= {f"{key}:{label}": value for key, value in figures(estimate).items()}
    geometry = _multipolygon(day.plot.outline) if day.plot.outline else None
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _multipolygon(outline: Outline) -> dict[str, Any]:
    """One type for every plot, as a layer needs. Outer rings run anticlockwise (RFC 7946)."""

    def corners(ring: Any, is_outer: bool) -> Any:
        return np.round(ring.coords, 8)[:: 1 if ring.is_ccw == is_outer else -1].tolist()

    polygons = [
        [corners(each.exterior, True), *(corners(hole, False) for hole in each.interiors)]
        for each in polygons_in(outline)
    ]
    return {"type": "MultiPolygon", "coordinates": polygons}
