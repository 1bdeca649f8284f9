"""Every command line that a release accepted still is, unless the changelog names its removal.

The lists were made from the releases: never edit them.
"""

import json
from pathlib import Path

import click
import pytest

from leafedge.cli.main import main

RELEASED = [
    pytest.param(line, accepted, id=f"{file.stem} {line}")
    for file in sorted((Path(__file__).parent / "fixtures").glob("commands-*.json"))
    for line, accepted in json.loads(file.read_text()).items()
]
CHANGELOG = (Path(__file__).parents[1] / "CHANGELOG.md").read_text()


def is_removal_named(line, text):
    """One row of the changelog's upgrade table names both the command and what it lost."""
    command = line.split(maxsplit=1)[-1]
    rows = [row.split("|")[1] for row in CHANGELOG.splitlines() if row.startswith("|")]
    return any(f"`{command}`" in row and f"`{text}`" in row for row in rows)


def parameters_of(line, kind):
    command = main
    for name in line.split()[1:]:
        command = command.get_command(click.Context(command), name)
        assert command, f"{line} is gone"
    return [each for each in command.params if isinstance(each, kind)]


@pytest.mark.parametrize(("line", "accepted"), RELEASED)
def test_released_arguments_are_still_accepted(line, accepted):
    arguments, released = parameters_of(line, click.Argument), accepted["arguments"]
    assert len(arguments) >= len(released)
    for argument, was in zip(arguments, released, strict=False):
        assert argument.nargs in (was["count"], -1)
        assert was["required"] or not argument.required
    assert not any(added.required for added in arguments[len(released) :])


@pytest.mark.parametrize(("line", "accepted"), RELEASED)
def test_released_flags_and_choices_are_still_accepted(line, accepted):
    options, released = parameters_of(line, click.Option), accepted["flags"]
    flags = {name: each for each in options for name in (*each.opts, *each.secondary_opts)}
    for name, was in released.items():
        if name not in flags:
            assert is_removal_named(line, name), name
            continue
        assert flags[name].is_flag != was["takes_value"], name
        assert flags[name].multiple or not was.get("repeats"), name
        for choice in was.get("choices", []):
            if not is_removal_named(line, f"{name} {choice}"):
                flags[name].type.convert(choice, flags[name], None)  # raises if it is refused
    for option in options:
        assert not option.required or released.get(option.opts[0], {}).get("required"), option.name
