"""The flags that several commands share, for reading DATA and for changing a recipe."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from leafedge.data.files.yaml_text import load_yaml
from leafedge.data.options import FOLDS, FORMATS, SCHEMES, TASKS, VISITS, DataOptions
from leafedge.errors import InputError

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def combined(*flags: Decorator) -> Decorator:
    """One decorator that adds the flags, in this order."""

    def decorate(command: Command) -> Command:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return decorate


def _parse_setting(assignment: str) -> tuple[str, Any]:
    name, equals, text = assignment.partition("=")
    with suppress(InputError):
        if equals:
            return name.strip().replace("-", "_"), load_yaml(text, name, typed=True)
    raise InputError(f"--set {assignment}: write NAME=VALUE, as in --set batch_size=16")


def set_flag(help: str) -> Decorator:
    return click.option(
        "--set",
        metavar="NAME=VALUE",
        multiple=True,
        callback=lambda _, __, assignments: dict(map(_parse_setting, assignments)),
        help=help,
    )


_task = click.option(
    "--task",
    type=click.Choice(TASKS),
    default=DataOptions.task,
    help="Classify whole photos (the default), classify the boxes' contents, or find boxes.",
)
_crop = click.option("--crop", metavar="NAME", help="The crop, for labels that name none.")
_labels = click.option(
    "--labels",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A YAML file that renames, merges or drops labels.",
)
_healthy = click.option(
    "--healthy",
    metavar="NAME",
    multiple=True,
    help="The class of healthy leaves, if its name is not a usual one. May be repeated.",
)
_group_by = click.option(
    "--group-by", type=click.Choice(VISITS), help="Hold out whole days or folders."
)
_scheme = click.option(
    "--scheme",
    type=click.Choice(SCHEMES),
    help="Train/validation/test (the default), or five folds and test.",
)
_fold = click.option(
    "--fold",
    type=click.IntRange(0, FOLDS - 1),
    default=DataOptions.fold,
    help="Under 80/20, the fold that is validation (default 0).",
)
_seed = click.option(
    "--seed", default=DataOptions.seed, help="Seeds every random choice (default 42)."
)


def _format(*names: str) -> Decorator:
    return click.option(
        *names,
        type=click.Choice(FORMATS),
        help="DATA's format, instead of telling it from the content.",
    )


_files = combined(
    click.option("--image-column", metavar="HEADING", help="A table's column of photo names."),
    click.option("--label-column", metavar="HEADING", help="A table's column of labels."),
    click.option("--crop-column", metavar="HEADING", help="A table's column of crops."),
    click.option(
        "--encoding",
        metavar="NAME",
        help="Of text files and names in zips that are not Unicode, such as gbk or cp1251.",
    ),
)
_naming = combined(_crop, _healthy, _labels)
label_flags = combined(_naming, _format("--format"), _files)  # where the task is the model's own
export_data_flags = combined(_naming, _format("--data-format"), _files)  # --format is the model's
reading_flags = combined(_task, label_flags)
data_flags = combined(reading_flags, _group_by, _scheme, _fold, _seed)  # to read and to split
added_data_flags = combined(label_flags, _group_by, _seed)  # for photos that join a run's

recipe_flags = combined(
    click.option(
        "--model",
        metavar="NAME",
        help="Any timm backbone, such as resnet18. With --task detect: yolov8n, "
        "yolo11n (the default), yolo26n, yolo26s or rfdetr-nano.",
    ),
    click.option(
        "--head",
        type=click.Choice(["flat", "hilead"]),
        help="One list of labels, or crop first and then that crop's diseases.",
    ),
    click.option(
        "--weights",
        metavar="FILE|none",
        help="Starting weights from a file, or random ones, instead of the pretrained ones. "
        "RF-DETR also takes dinov2.",
    ),
    click.option("--size", type=int, help="The input's side in pixels."),
    click.option("--epochs", type=int, help="The most epochs to train for."),
    set_flag("Any other setting of the recipe, such as target_accuracy=0.95 or batch_size=16."),
)
trust_checkpoint_flag = click.option(
    "--trust-checkpoint",
    is_flag=True,
    help="Open a checkpoint even though doing so may run code in it.",
)
