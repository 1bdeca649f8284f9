"""The flags that `predict`, `bench` and `camera` share. They arrive as one `answering` argument."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from leafedge.errors import InputError
from leafedge.runtime.options import IOU, MAX_BOXES, SMALLEST_TILE, AnswerOptions

_FLAGS = [
    click.option(
        "--min-score",
        type=click.FloatRange(0, 1),
        help="The least score of a box. A classifier is also unsure below it.",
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
]


def answer_options(command: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(command)
    def with_options(tile: bool | None, tile_size: int | None, **arguments: Any) -> Any:
        if tile is False and tile_size:
            raise InputError("--no-tile and --tile-size contradict each other")
        given = {name: arguments.pop(name) for name in ("min_score", "iou", "max_boxes", "then")}
        return command(answering=AnswerOptions(tile=tile_size or tile, **given), **arguments)

    decorated: Callable[..., Any] = with_options
    for flag in reversed(_FLAGS):
        decorated = flag(decorated)
    return decorated
