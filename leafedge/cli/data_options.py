"""The flags that every command with DATA shares. They reach it as one `options` argument."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from leafedge.data.options import FOLDS, SCHEMES, TASKS, VISITS, DataOptions

Command = Callable[..., Any]

_FLAGS = {
    "task": click.option(
        "--task",
        type=click.Choice(TASKS),
        help="Classify whole photos (the default), classify the boxes' contents, or find boxes.",
    ),
    "crop": click.option("--crop", metavar="NAME", help="The crop, for labels that name none."),
    "labels": click.option(
        "--labels",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A YAML file that renames, merges or drops labels.",
    ),
    "group_by": click.option(
        "--group-by", type=click.Choice(VISITS), help="Hold out whole days or folders."
    ),
    "scheme": click.option(
        "--scheme",
        type=click.Choice(SCHEMES),
        help="Train/validation/test (the default), or five folds and test.",
    ),
    "fold": click.option(
        "--fold",
        type=click.IntRange(0, FOLDS - 1),
        help="Under 80/20, the fold that is validation (default 0).",
    ),
    "seed": click.option("--seed", type=int, help="Seeds every random choice (default 42)."),
}


def data_options(command: Command) -> Command:
    """For commands that read and split."""
    return _with_flags(command, list(_FLAGS))


def reading_options(command: Command) -> Command:
    """For commands that only read."""
    return _with_flags(command, ["task", "crop", "labels"])


def label_options(command: Command) -> Command:
    """For commands whose task is their model's."""
    return _with_flags(command, ["crop", "labels"])


def added_data_options(command: Command) -> Command:
    """For commands that train on a run's photos and on more."""
    return _with_flags(command, ["crop", "labels", "group_by", "seed"])


def _with_flags(command: Command, names: list[str]) -> Command:
    @functools.wraps(command)
    def with_options(**arguments: Any) -> Any:
        values = {name: arguments.pop(name) for name in names}
        given = {name: value for name, value in values.items() if value is not None}
        return command(options=DataOptions(**given), **arguments)

    decorated: Command = with_options
    for name in reversed(names):
        decorated = _FLAGS[name](decorated)
    return decorated
