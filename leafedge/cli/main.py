"""The `leafedge` command."""

import logging
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from leafedge import __version__
from leafedge._support.errors import LeafedgeError, cannot_write, os_errors_as_input_errors
from leafedge._support.progress import heartbeat

# Where each command is in this package, by job. A module is imported only when it is used.
JOBS = {
    "Get started": {"predict": "predict:command", "demo": "demo:command"},
    "Make a model": {
        "data": "data:command",
        "train": "training:train",
        "import": "importing:command",
        "distill": "training:distill",
        "explain": "training:explain",
    },
    "Put it on a device": {
        "export": "training:export",
        "deploy": "deploy:command",
        "doctor": "doctor:command",
    },
    "Use it in the field": {
        "camera": "camera:command",
        "serve": "serve:command",
        "log": "log:command",
        "survey": "survey:command",
    },
    "Learn a new farm": {"review": "review:command", "adapt": "adapt:command"},
    "Measure and compare": {
        "bench": "measuring:bench",
        "report": "measuring:report",
        "study": "study:command",
    },
}
COMMANDS = {name: place for commands in JOBS.values() for name, place in commands.items()}
_RUN_UNTIL_STOPPED = ("camera", "serve", "review")  # silence is normal for these


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for job, names in JOBS.items():
            rows = [(name.ljust(width), _command(name).get_short_help_str(80)) for name in names]
            with formatter.section(job):
                formatter.write_dl(rows)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _errors_as_messages(ctx):  # --help and --version print here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _errors_as_messages(ctx):
            return super().invoke(ctx)


def _command(name: str) -> click.Command:
    return pkgutil.resolve_name(f"leafedge.cli.{COMMANDS[name]}")


@contextmanager
def _errors_as_messages(ctx: click.Context) -> Iterator[None]:
    try:
        with os_errors_as_input_errors():
            yield
    except LeafedgeError as error:
        fault = _stdout_fault() or error
        click.echo(f"error: {fault}", err=True)
        ctx.exit(fault.exit_code)


def _stdout_fault() -> LeafedgeError | None:
    try:
        print(end="", flush=True)
    except OSError as error:
        # Python flushes again as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return cannot_write("the standard output", error)
    return None


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="leafedge")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Turn leaf photos into a crop-disease model, export it to a device and measure it there.

    \b
    With photos in one folder per class:
      leafedge train photos/ --crop coffee
      leafedge export --target cpu --out bundle
      leafedge predict bundle leaf.jpg
      leafedge bench bundle
      leafedge report results

    A run is the folder that `train` writes. A bundle is the folder that `export` writes, which
    holds a model for one kind of device. The names starter-small, starter and starter-large work
    in place of either.
    """
    log = logging.getLogger("leafedge")
    log.handlers = [_Stderr()]
    log.setLevel(logging.INFO)
    log.propagate = False
    if ctx.invoked_subcommand not in _RUN_UNTIL_STOPPED:
        ctx.with_resource(heartbeat())
