import json
from pathlib import Path
from typing import Any

import click

import leafedge


@click.command("survey", short_help="Map a walk, and estimate how much of each plot is diseased.")
@click.argument("logs", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="LOG...")
@click.option(
    "--plots",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The plots' outlines, as GeoJSON, KML, KMZ, GeoPackage or a shapefile, which may be "
    "zipped. Without it, the whole walk is one plot.",
)
@click.option(
    "--plot-name",
    metavar="PROPERTY",
    help="Name the plots after this property. Features with the same value form one plot.",
)
@click.option(
    "--plot-crs",
    metavar="EPSG:CODE",
    help="The coordinate system of the plots, if their file does not name it.",
)
@click.option("--control", metavar="PLOT", help="Compare the other plots with this untreated one.")
@click.option(
    "--cell",
    type=float,
    default=2.0,
    metavar="METRES",
    help="The width of the ground that counts as one place (default 2).",
)
@click.option(
    "--lang",
    metavar="CODE",
    help="The language of local names and advice. Default: the page follows the browser's.",
)
@click.option(
    "--bundle",
    type=click.Path(path_type=Path),
    help="Take the local names and advice from this bundle instead of from the logs.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="survey",
    metavar="DIR",
    help="The folder for the page, the map and the tables (default ./survey).",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
def command(as_json: bool, **flags: Any) -> None:
    """Estimate how much of each plot has each disease, and write a page with a map.

    Each LOG is a folder that `camera --log` recorded, or a history from the browser app.
    """
    survey = leafedge.survey(**flags)
    if as_json:
        keys = "rows", "trend", "changes", "notes"
        click.echo(json.dumps({key: getattr(survey, key) for key in keys}))
    else:
        click.echo(f"{survey.summary}\nSurvey: {survey.path / 'survey.html'}")
