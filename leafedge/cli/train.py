from pathlib import Path
from typing import Any

import click

from leafedge.cli.data_options import data_options
from leafedge.cli.recipe_options import recipe_options
from leafedge.data.options import DataOptions


@click.command("train")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--recipe", default="field", metavar="NAME", help="field (the default), finetune, mld or grape."
)
@recipe_options
@data_options
@click.option(
    "--out", type=click.Path(path_type=Path), help="The run's folder (default: under ./runs)."
)
def command(
    data: tuple[str, ...],
    recipe: str,
    settings: dict[str, Any],
    options: DataOptions,
    out: Path | None,
) -> None:
    """Train a classifier on one or more datasets.

    Each DATA is a path or name=path; its name is the region in every table. A training that was
    killed resumes when the same command is run again.
    """
    from leafedge.formats.run import read_run
    from leafedge.report.text import run_summary
    from leafedge.train.classifier import train_from_data
    from leafedge.train.recipes import recipe_named

    if run := train_from_data(data, recipe_named(recipe).with_overrides(settings), options, out):
        click.echo(f"{run_summary(read_run(run))}\nRun: {run}")
