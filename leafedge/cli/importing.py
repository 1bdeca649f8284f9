"""`leafedge import`."""

from pathlib import Path
from typing import Any

import click

from leafedge import api
from leafedge.api.arguments import INTERPOLATIONS
from leafedge.cli.flags import added_data_flags, set_flag, trust_checkpoint_flag


@click.command("import", short_help="Make a run of a model that was trained elsewhere.")
@click.argument("source", metavar="MODEL")
@click.option(
    "--data",
    multiple=True,
    metavar="DATA",
    help="Labelled photos that score the model and calibrate `ok`. May be repeated.",
)
@click.option(
    "--classes",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file with the class names, one per line, in the order of the model's outputs.",
)
@click.option("--model", metavar="NAME", help="The timm architecture, if the file names none.")
@click.option("--size", metavar="SIDE|WxH", help="The input, in pixels.")
@click.option("--mean", metavar="R,G,B", help="Taken off pixels from 0 to 1. One number or three.")
@click.option("--std", metavar="R,G,B", help="Then divides them. 1/255 gives pixels from 0 to 255.")
@click.option("--bgr/--rgb", default=None, help="The order of the channels that the model takes.")
@click.option(
    "--resize",
    metavar="stretch|crop|SIDE",
    help="Stretch the photo to the input, or crop its centre, after scaling its short side to "
    "the input's or to SIDE.",
)
@click.option("--interpolation", type=click.Choice(INTERPOLATIONS), help="The filter of --resize.")
@click.option(
    "--first-slot",
    type=click.IntRange(0, 1),
    help="The output that is an older RF-DETR's first class.",
)
@set_flag("target_accuracy=0.95, or arguments for timm, as in 'model_args={img_size: 192}'.")
@trust_checkpoint_flag
@added_data_flags
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The run's folder.")
def command(**flags: Any) -> None:
    """Make a run of a model that was trained elsewhere, for `export` or `distill`.

    MODEL is a timm checkpoint, a timm or Hugging Face folder or hub id, an ONNX classifier, an
    Ultralytics classifier or detector, or an RF-DETR.

    The classes and the preprocessing come from the model's own metadata, and the flags supply
    what it lacks. Without --data, none of a classifier's answers is `ok`.
    """
    run = api.import_model(**flags)
    click.echo(f"{run.summary}\nRun: {run}")
