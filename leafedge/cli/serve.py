from pathlib import Path
from typing import Any

import click

from leafedge._support.processes import sigterm_as_interrupt
from leafedge.cli.answer_options import answer_options, engine_flags
from leafedge.field.server import API_ADDRESS


@click.command("serve", short_help="Diagnose photos over HTTP, for an app or a chat bot.")
@click.argument("bundle", type=click.Path(path_type=Path))
@click.option(
    "--listen",
    metavar="[HOST:]PORT",
    default=API_ADDRESS,
    help=f"Where to listen (default {API_ADDRESS}). Any address but loopback needs a token.",
)
@click.option(
    "--token",
    envvar="LEAFEDGE_TOKEN",
    show_envvar=True,
    metavar="TOKEN",
    help="The bearer token that clients must send. Default: a random one, if one is needed.",
)
@click.option(
    "--inbox",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Accept the browser app's findings and labels into a scouting log in this folder.",
)
@click.option(
    "--inbox-max-mb",
    type=click.FloatRange(0.001, 10**6),
    default=5000,
    metavar="MB",
    help="Maximum size of the inbox (default 5000). Phones keep what a full one refuses.",
)
@click.option(
    "--lang",
    metavar="CODE",
    help="The language of local names and advice. Default: the one that a browser asks for.",
)
@answer_options
@engine_flags
def command(bundle: Path, **options: Any) -> None:
    """Diagnose photos over HTTP, as `predict --json` does. Act only on answers marked ok.

    \b
    For example:
      curl --data-binary @leaf.jpg "http://127.0.0.1:8002/predict?crop=tomato"

    The page at / lets you try a photo, and /openapi.json describes the API.
    """
    from leafedge.field.serving.session import run_server

    with sigterm_as_interrupt():
        run_server(bundle, **options)
