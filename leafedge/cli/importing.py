"""`leafedge import`."""

from pathlib import Path
from typing import Any

import click

import leafedge
from leafedge.api.arguments import INTERPOLATIONS
from leafedge.cli.flags import added_data_flags, set_flag, trust_checkpoint_flag


@click.command("import", short_help="Import a model that was trained elsewhere.")
@click.argument("source", metavar="MODEL")
@click.option(
    "--data",
    multiple=True,
    metavar="DATA",
    help="Labelled photos for scoring the model and setting its `ok` thresholds. May be repeated.",
)
@click.option(
    "--classes",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file with the class names, one per line, in the order of the model's outputs.",
)
@click.option(
    "--model", metavar="NAME", help="The architecture, by its name in timm or torchvision."
)
@click.option("--size", metavar="SIDE|WxH", help="The size of the model's input, in pixels.")
@click.option(
    "--mean",
    metavar="R,G,B",
    help="The normalisation mean, for pixel values from 0 to 1. Give one number or three.",
)
@click.option(
    "--std",
    metavar="R,G,B",
    help="The normalisation standard deviation. Use 1/255 for a model that takes 0 to 255.",
)
@click.option("--bgr/--rgb", default=None, help="The order of the channels that the model takes.")
@click.option(
    "--resize",
    metavar="stretch|crop|SIDE",
    help="How a photo is fitted to the input: stretched, cropped at its centre, or scaled to a "
    "short side of SIDE pixels and then cropped.",
)
@click.option(
    "--interpolation", type=click.Choice(INTERPOLATIONS), help="The filter used for resizing."
)
@click.option(
    "--first-slot",
    type=click.IntRange(0, 1),
    help="For a checkpoint of RF-DETR 1.5 or older, the output index of its first class.",
)
@set_flag("Set target_accuracy=0.95, or pass arguments to timm: 'model_args={img_size: 192}'.")
@trust_checkpoint_flag
@added_data_flags
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The run's folder.")
def command(**flags: Any) -> None:
    """Import a model that was trained elsewhere as a run, for `export` or `distill`.

    MODEL is a timm checkpoint, a timm or Hugging Face folder or hub id, an ONNX classifier, an
    Ultralytics classifier or detector, or an RF-DETR.

    The classes and the preprocessing come from the model's own metadata, and the options
    supply whatever is missing. Without --data, a classifier never answers `ok`.
    """
    run = leafedge.import_model(**flags)
    click.echo(f"{run.summary}\nRun: {run}")
