from pathlib import Path
from typing import Any

import click

from leafedge.cli.data_options import data_options
from leafedge.cli.recipe_options import recipe_options
from leafedge.data.options import DataOptions


@click.command("demo")
@click.argument("data", nargs=-1)
@recipe_options
@data_options
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="leafedge-demo",
    show_default=True,
    help="The folder for everything that it makes.",
)
def command(
    data: tuple[str, ...], settings: dict[str, Any], options: DataOptions, out: Path
) -> None:
    """Train, export to all four formats, measure and report.

    Without DATA it draws its own synthetic leaves.
    """
    from leafedge.workflows.demo import run_demo

    report, failures = run_demo(data, options, settings, out, click.echo)
    click.echo(f"Report: {report.resolve()}")
    if failures:
        raise SystemExit(1)
