"""The flags that `predict`, `bench`, `camera` and `serve` share."""

import functools
from pathlib import Path
from typing import Any

import click

from leafedge.api import arguments
from leafedge.cli.flags import Command, combined
from leafedge.runtime.options import IOU, MAX_BOXES, SMALLEST_TILE

answer_flags = combined(
    click.option(
        "--min-score",
        type=click.FloatRange(0, 1),
        help="The minimum score of a box. A classifier is also unsure below it.",
    ),
    click.option(
        "--iou",
        type=click.FloatRange(0, 1),
        help=f"Boxes that overlap by more are one (default {IOU}).",
    ),
    click.option(
        "--max-boxes", type=click.IntRange(1), help=f"For a photo (default {MAX_BOXES} a pass)."
    ),
    click.option(
        "--tile/--no-tile",
        default=None,
        help="Also search overlapping tiles, for small lesions (default: as it was trained).",
    ),
    click.option(
        "--tile-size",
        type=click.IntRange(SMALLEST_TILE),
        metavar="PIXELS",
        help="Tiles of this side, instead of the model's own.",
    ),
    click.option(
        "--then",
        type=click.Path(path_type=Path),
        metavar="CLASSIFIER_BUNDLE",
        help="Name each box with a classifier.",
    ),
)


def answer_options(command: Command) -> Command:
    """The flags, which reach the command as one `answering` argument."""

    @functools.wraps(command)
    def with_options(**flags: Any) -> Any:
        names = "min_score", "iou", "max_boxes", "tile", "tile_size", "then"
        answering = arguments.answer_options(**{name: flags.pop(name) for name in names})
        return command(answering=answering, **flags)

    return answer_flags(with_options)
