"""The flags that change a recipe. They reach a command as one `settings` argument."""

import functools
from collections.abc import Callable
from typing import Any

import click
import yaml

from leafedge.errors import InputError

_FLAGS = {
    "model": click.option(
        "--model",
        metavar="NAME",
        help="Any timm backbone, such as resnet18. With --task detect: yolov8n, "
        "yolo11n (the default), yolo26n, yolo26s or rfdetr-nano.",
    ),
    "head": click.option(
        "--head",
        type=click.Choice(["flat", "hilead"]),
        help="One list of labels, or crop first and then that crop's diseases.",
    ),
    "weights": click.option(
        "--weights",
        metavar="FILE|none",
        help="Starting weights from a file, or random ones, instead of the pretrained ones. "
        "RF-DETR also takes dinov2.",
    ),
    "size": click.option("--size", type=int, help="The input's side in pixels."),
    "epochs": click.option("--epochs", type=int, help="The most epochs to train for."),
}

trust_checkpoint_option = click.option(
    "--trust-checkpoint",
    is_flag=True,
    help="Open a detector's checkpoint even though doing so may run code in it.",
)


def recipe_options(command: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(command)
    def with_settings(assignments: tuple[str, ...], **arguments: Any) -> Any:
        flags = {name: value for name in _FLAGS if (value := arguments.pop(name)) is not None}
        return command(settings=dict(map(_parse, assignments)) | flags, **arguments)

    decorated = click.option(
        "--set",
        "assignments",
        metavar="NAME=VALUE",
        multiple=True,
        help="Any other setting of the recipe, such as target_accuracy=0.95 or batch_size=16.",
    )(with_settings)
    for flag in reversed(_FLAGS.values()):
        decorated = flag(decorated)
    return decorated


def _parse(assignment: str) -> tuple[str, Any]:
    name, equals, text = assignment.partition("=")
    try:
        if equals:
            return name.strip().replace("-", "_"), yaml.safe_load(text)
    except yaml.YAMLError:
        pass
    raise InputError(f"--set {assignment}: write NAME=VALUE, as in --set batch_size=16")
