import re
from pathlib import Path
from typing import Any

import click

from leafedge.camera.sources.addresses import parse_source
from leafedge.camera.sources.capture import Capture
from leafedge.cli.answer_options import answer_options
from leafedge.errors import InputError
from leafedge.formats.bundle import PRECISIONS
from leafedge.processes import sigterm_as_interrupt
from leafedge.scouting.recorder import LIMIT_MB
from leafedge.web import LIVE_ADDRESS
from leafedge.workflows.camera_session import run_camera, save_model_input

_POSITIVE = click.FloatRange(0.001, 10**6)


@click.command("camera")
@click.argument("bundle", type=click.Path(path_type=Path))
@click.option(
    "--source",
    envvar="LEAFEDGE_SOURCE",
    show_envvar=True,
    help="pi, jetson, a USB camera's number or device, an rtsp:// or http:// address, a video or "
    "a folder. Default: the board's own camera, else the first USB camera.",
)
@click.option("--resolution", metavar="WxH", help="Asked of a camera (default 1280x720).")
@click.option(
    "--rotate", type=click.Choice(["0", "90", "180", "270"]), default="0", help="Clockwise."
)
@click.option(
    "--timeout",
    type=_POSITIVE,
    default=Capture.timeout_s,
    metavar="SECONDS",
    help=f"Reconnect after this long without a new frame (default {Capture.timeout_s}).",
)
@click.option(
    "--max-fps", type=_POSITIVE, metavar="RATE", help="At most this many frames per second."
)
@click.option(
    "--every",
    type=_POSITIVE,
    metavar="SECONDS",
    help="One frame in this time. From 10, the camera is off in between.",
)
@click.option(
    "--no-site-check",
    is_flag=True,
    help="Do not check whether the camera is at a site that the model knows.",
)
@click.option("--frames", "max_frames", type=click.IntRange(1), help="Stop after this many.")
@click.option("--crop", metavar="NAME", help="Answer only with this crop's diseases.")
@answer_options
@click.option("--no-smooth", is_flag=True, help="Each frame's own answer.")
@click.option("--no-retake", is_flag=True, help="Diagnose blurred frames too.")
@click.option("--no-skip", is_flag=True, help="Run the model even while the scene does not change.")
@click.option("--precision", type=click.Choice(PRECISIONS), help="One of the bundle's variants.")
@click.option("--threads", type=click.IntRange(1), help="Default: the machine's cores.")
@click.option(
    "--log",
    "log_folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Record findings and snapshots here.",
)
@click.option(
    "--log-max-mb",
    type=_POSITIVE,
    default=LIMIT_MB,
    metavar="MB",
    help=f"The oldest snapshots are deleted to stay within this (default {LIMIT_MB}).",
)
@click.option("--view", is_flag=True, help=f"Serve a live page at {LIVE_ADDRESS}.")
@click.option(
    "--listen", metavar="[HOST:]PORT", help="Serve it here instead: 0.0.0.0:8000 for a phone."
)
@click.option(
    "--snapshot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save one frame as the model sees it, and stop.",
)
@click.option("--json", "as_json", is_flag=True, help="One JSON object per frame.")
def command(
    bundle: Path,
    source: str | None,
    resolution: str | None,
    rotate: str,
    timeout: float,
    max_fps: float | None,
    every: float | None,
    no_smooth: bool,
    no_retake: bool,
    no_skip: bool,
    no_site_check: bool,
    view: bool,
    listen: str | None,
    snapshot: Path | None,
    **more: Any,
) -> None:
    """Diagnose what a camera, a stream or a video shows. Act only on answers marked ok."""
    period_s = max(every or 0, 1 / max_fps if max_fps else 0)
    capture = Capture(parse_source(source), period_s, int(rotate), _size(resolution), timeout)
    if snapshot:
        save_model_input(bundle, capture, snapshot)
        click.echo(snapshot)
        return
    listen = listen or (LIVE_ADDRESS if view else None)
    with sigterm_as_interrupt():
        is_whole = run_camera(
            bundle,
            capture,
            smooth=not no_smooth,
            retake=not no_retake,
            site_check=not no_site_check,
            skip=not no_skip,
            listen=listen,
            **more,
        )
    if not is_whole:
        raise SystemExit(1)


def _size(resolution: str | None) -> tuple[int, int]:
    if resolution is None:
        return Capture.size
    if match := re.fullmatch(r"([1-9][0-9]{1,3})x([1-9][0-9]{1,3})", resolution):
        return int(match[1]), int(match[2])
    raise InputError(f"--resolution takes a width and a height, such as 1280x720, not {resolution}")
