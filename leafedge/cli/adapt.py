from pathlib import Path
from typing import Any

import click

import leafedge
from leafedge.api.adapt import ADAPTED_TASKS
from leafedge.cli.flags import label_flags, shortcuts_flag, threads_flag


@click.command("adapt", short_help="Adapt a bundle to a new farm with a few labelled photos.")
@click.argument("bundle", type=click.Path(path_type=Path))
@click.argument("data", nargs=-1, required=True)
@label_flags
@click.option(
    "--task",
    type=click.Choice(ADAPTED_TASKS),
    default=ADAPTED_TASKS[0],
    help="classify (the default) learns from whole photos, and patches from their boxes.",
)
@click.option("--name", help="What to call the model in logs, reports and `deploy --status`.")
@shortcuts_flag
@threads_flag
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="The new bundle's folder."
)
def command(**flags: Any) -> None:
    """Adapt a classifier to a new farm with about ten labelled photos per class.

    Each DATA holds one folder of photos per class, or is a folder or a scouting log that was
    labelled with `leafedge review`. The classes may be known diseases, new diseases or those of
    a new crop. BUNDLE is not changed, unless it is also --out. The result can be adapted again
    without these photos.
    """
    bundle = leafedge.adapt(**flags)
    *figures, verdict = bundle.summary.splitlines()
    click.echo("\n".join([*figures, f"Bundle: {bundle}"]))
    if bundle.zip:
        click.echo(f"For the app: {bundle.zip}")
    click.echo(verdict)
