"""The flags that `predict`, `bench`, `camera` and `serve` share."""

import functools
from pathlib import Path
from typing import Any

import click

from leafedge.api import arguments
from leafedge.cli.flags import Command, combined, threads_flag
from leafedge.formats.bundle import PRECISIONS
from leafedge.runtime.options import IOU, MAX_BOXES, SMALLEST_TILE

answer_flags = combined(
    click.option(
        "--leaves/--no-leaves",
        default=None,
        help="Find each leaf in the picture, and diagnose it. Default: on if the bundle was "
        "exported with a finder.",
    ),
    click.option(
        "--no-site-check",
        is_flag=True,
        help="Vouch that the model suits this site. Otherwise `ok` needs photos like those that it "
        "learned from.",
    ),
    click.option(
        "--min-confidence",
        type=click.FloatRange(0, 1),
        help="Answer `unsure` below this confidence, even where a classifier's own limit is lower.",
    ),
    click.option(
        "--min-score",
        type=click.FloatRange(0, 1),
        help="Minimum score for a detector's box.",
    ),
    click.option(
        "--iou",
        type=click.FloatRange(0, 1),
        help=f"IoU threshold for non-maximum suppression of boxes (default {IOU}).",
    ),
    click.option(
        "--max-boxes",
        type=click.IntRange(1),
        help=f"Maximum number of boxes per photo (default {MAX_BOXES}, and as many per tile).",
    ),
    click.option(
        "--tile/--no-tile",
        default=None,
        help="Also run a detector on overlapping tiles, to find small lesions. Default: on if it "
        "was trained on tiles.",
    ),
    click.option(
        "--tile-size",
        type=click.IntRange(SMALLEST_TILE),
        metavar="PIXELS",
        help="The width and height of a tile. Default: the model's own tile size.",
    ),
    click.option(
        "--then",
        type=click.Path(path_type=Path),
        metavar="CLASSIFIER_BUNDLE",
        help="Label each of a detector's boxes with this classifier.",
    ),
)
engine_flags = combined(
    click.option(
        "--precision",
        type=click.Choice(PRECISIONS),
        help="Use the bundle's model in this precision. Default: the first that passes its "
        "self-test.",
    ),
    threads_flag,
)


def answer_options(command: Command) -> Command:
    """The flags, which reach the command as one `answering` argument."""

    @functools.wraps(command)
    def with_options(**flags: Any) -> Any:
        names = "min_confidence", "min_score", "iou", "max_boxes", "tile", "tile_size", "then"
        given = {name: flags.pop(name) for name in (*names, "no_site_check", "leaves")}
        answering = arguments.answer_options(**given)
        return command(answering=answering, **flags)

    return answer_flags(with_options)
