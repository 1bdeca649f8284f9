"""The `leafedge` command."""

import importlib
import logging
import sys
from typing import Any

import click

from leafedge import __version__
from leafedge.errors import InputError, LeafedgeError

# Each is a module of this package with a `command`, imported only when it is used.
COMMANDS = [
    "demo",
    "data",
    "train",
    "distill",
    "export",
    "predict",
    "camera",
    "log",
    "bench",
    "report",
    "study",
    "explain",
    "doctor",
]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"leafedge.cli.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except LeafedgeError as error:
            click.echo(f"error: {error}", err=True)
            ctx.exit(error.exit_code)
        except OSError as error:
            if error.filename is None:
                raise
            click.echo(f"error: {error.filename}: {error.strerror}", err=True)
            ctx.exit(InputError.exit_code)


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="leafedge")
def main() -> None:
    """Turn leaf photos into a crop-disease model, export it to a device and measure it there.

    \b
    With photos in one folder a class:
      leafedge train photos/ --crop coffee
      leafedge export --target cpu --out bundle
      leafedge predict bundle leaf.jpg
      leafedge bench bundle
      leafedge report results
    """
    log = logging.getLogger("leafedge")
    log.handlers = [_Stderr()]
    log.setLevel(logging.INFO)
    log.propagate = False
