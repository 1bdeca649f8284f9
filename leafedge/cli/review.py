from pathlib import Path

import click

from leafedge._support.processes import sigterm_as_interrupt
from leafedge.field.server import REVIEW_ADDRESS


@click.command("review", short_help="Label a scouting log or a folder of photos, on a web page.")
@click.argument("folder", type=click.Path(path_type=Path), metavar="DIR")
@click.option(
    "--bundle",
    type=click.Path(path_type=Path),
    help="The model that you will adapt. It sorts the photos and proposes labels "
    "(default starter-small).",
)
@click.option("--crop", metavar="NAME", help="Offer this crop's classes. It may be a new crop.")
@click.option(
    "--check",
    type=click.IntRange(min=1),
    metavar="N",
    help="Label N random findings of each walk without seeing the model's answers, so that "
    "`survey` can correct for its mistakes.",
)
@click.option(
    "--listen",
    metavar="[HOST:]PORT",
    default=REVIEW_ADDRESS,
    help=f"The page's address (default {REVIEW_ADDRESS}). Use 0.0.0.0:8001 to reach it from a "
    "phone.",
)
def command(
    folder: Path, bundle: Path | None, crop: str | None, check: int | None, listen: str
) -> None:
    """Label a scouting log or a folder of photos, on a page that works on a phone.

    Each label is saved at once, and no photo is changed. `adapt BUNDLE DIR` and `train DIR` then
    read the labels. DIR may be the zip of a log, such as the history that the browser app exports.
    """
    from leafedge.field.review.session import run_review

    with sigterm_as_interrupt():
        click.echo(run_review(folder, bundle, crop, check, listen))
