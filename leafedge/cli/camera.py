import logging
import math
import os
import re
from contextlib import suppress
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any

import click

from leafedge._support.errors import InputError
from leafedge._support.processes import sigterm_as_interrupt
from leafedge.cli.answer_options import answer_options, engine_flags
from leafedge.field.camera.positions.placing import Walk
from leafedge.field.camera.positions.timeline import Clock, parse_zone
from leafedge.field.camera.recorder import LIMIT_MB
from leafedge.field.camera.session import run_camera, save_model_input
from leafedge.field.camera.sources.addresses import parse_source
from leafedge.field.camera.sources.capture import Capture
from leafedge.field.server import LIVE_ADDRESS
from leafedge.formats.camera_settings import (
    ROTATIONS,
    SETTINGS_FILE,
    described,
    read_settings,
    size_of,
)

log = logging.getLogger(__name__)

_POSITIVE = click.FloatRange(0.001, 10**6)
_MAX_OFFSET_S = 2 * 10**9  # a board's clock may start in 1970


def _take_settings(ctx: click.Context, _: click.Parameter, bundle: Path) -> Path:
    """Makes the bundle's settings the defaults. Eager options that were given are read by now."""
    source = ctx.params.get("source") or os.environ.get("LEAFEDGE_SOURCE")
    # A recording may be of another plot or crop than the device's own camera sees.
    if bundle.is_dir() and (not source or parse_source(source).is_live):
        settings = {name: text for name, text in read_settings(bundle).items() if text}
        if not ctx.params.get("log_folder"):
            settings.pop("plot", None)
        if settings:
            log.info(f"The defaults in {bundle / SETTINGS_FILE}: {described(settings)}")
        ctx.default_map = settings
    return bundle


@click.command("camera", short_help="Diagnose leaves from a camera, a stream or a video.")
@click.argument("bundle", type=click.Path(path_type=Path), is_eager=True, callback=_take_settings)
@click.option(
    "--source",
    is_eager=True,
    envvar="LEAFEDGE_SOURCE",
    show_envvar=True,
    help="pi, jetson, a USB camera's number or device, an rtsp:// or http:// address, a video or "
    "a folder. Default: the board's own camera, else the first USB camera.",
)
@click.option(
    "--resolution",
    metavar="WxH",
    help="The resolution to request from a camera (default 1280x720).",
)
@click.option(
    "--rotate",
    type=click.Choice(ROTATIONS),
    default="0",
    help="Rotate each frame clockwise by this many degrees.",
)
@click.option(
    "--timeout",
    type=_POSITIVE,
    default=Capture.timeout_s,
    metavar="SECONDS",
    help=f"Reconnect after this long without a new frame (default {Capture.timeout_s}).",
)
@click.option(
    "--max-fps", type=_POSITIVE, metavar="RATE", help="Maximum number of frames per second."
)
@click.option(
    "--every",
    type=_POSITIVE,
    metavar="SECONDS",
    help="Take one frame per interval. At 10 seconds or more, the camera is switched off "
    "between frames.",
)
@click.option("--frames", "max_frames", type=click.IntRange(1), help="Stop after this many frames.")
@click.option("--crop", metavar="NAME", help="Answer only with this crop's diseases.")
@answer_options
@click.option(
    "--no-smooth", is_flag=True, help="Answer each frame separately, without averaging over time."
)
@click.option("--no-retake", is_flag=True, help="Diagnose blurred frames too.")
@click.option("--no-skip", is_flag=True, help="Run the model even while the scene does not change.")
@engine_flags
@click.option(
    "--log",
    "log_folder",
    is_eager=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a scouting log, with findings and snapshots, to this folder.",
)
@click.option(
    "--log-max-mb",
    type=_POSITIVE,
    default=LIMIT_MB,
    metavar="MB",
    help=f"Maximum size of the log (default {LIMIT_MB}). The oldest snapshots are deleted first.",
)
@click.option(
    "--gps",
    metavar="FILE|gpsd",
    help="Take positions from a GPX track, a GoPro's video, a DJI drone's .SRT file, or a live "
    "receiver through gpsd (or gpsd:HOST:PORT).",
)
@click.option(
    "--start-time",
    metavar="TIME",
    help="When a video began, such as 2026-05-04T09:30:00+03:00. Default: read from the file.",
)
@click.option(
    "--gps-offset",
    type=click.FloatRange(-_MAX_OFFSET_S, _MAX_OFFSET_S),
    default=0,
    metavar="SECONDS",
    help="Seconds to add to the camera's clock so that it matches GPS time.",
)
@click.option(
    "--time-zone",
    metavar="ZONE",
    help="The zone of times that name none, such as +03:00, UTC or Africa/Nairobi.",
)
@click.option(
    "--speed",
    type=_POSITIVE,
    metavar="FACTOR",
    help="How many times faster than real time a video plays. Default: read from the file.",
)
@click.option("--plot", metavar="NAME", help="The plot that this walk is in, for `survey`.")
@click.option("--view", is_flag=True, help=f"Serve a live page at {LIVE_ADDRESS}.")
@click.option(
    "--listen",
    metavar="[HOST:]PORT",
    help="Serve the live page at this address. Use 0.0.0.0:8000 to reach it from a phone.",
)
@click.option(
    "--snapshot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save one frame as the model sees it, and stop.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object per frame.")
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
    gps: str | None,
    start_time: str | None,
    gps_offset: float,
    time_zone: str | None,
    speed: float | None,
    plot: str | None,
    view: bool,
    listen: str | None,
    snapshot: Path | None,
    **more: Any,
) -> None:
    """Diagnose what a camera, a stream or a video shows. Act only on answers marked ok.

    A camera.conf in BUNDLE gives defaults, unless --source names a video or photos.
    """
    period_s = max(every or 0, 1 / max_fps if max_fps else 0)
    size = Capture.size if resolution is None else size_of(resolution, "--resolution")
    capture = Capture(parse_source(source), period_s, int(rotate), size, timeout)
    if snapshot:
        save_model_input(bundle, capture, snapshot)
        click.echo(snapshot)
        return
    if plot is not None and not (plot.strip() and more["log_folder"]):
        raise InputError("--plot needs a name, and --log DIR to record it in")
    if math.isnan(gps_offset) or math.isnan(speed or 0):
        raise InputError("--gps-offset and --speed need a number")
    zone = parse_zone(time_zone) if time_zone else None
    clock = Clock(_time(start_time, zone), gps_offset, zone, speed)
    walk = Walk(gps, clock, plot and plot.strip())
    listen = listen or (LIVE_ADDRESS if view else None)
    with sigterm_as_interrupt():
        is_whole = run_camera(
            bundle,
            capture,
            smooth=not no_smooth,
            retake=not no_retake,
            skip=not no_skip,
            listen=listen,
            walk=walk,
            **more,
        )
    if not is_whole:
        raise SystemExit(1)


def _time(text: str | None, zone: tzinfo | None) -> datetime | None:
    """If it names no time zone, it is in `zone`, or else in this machine's."""
    if text is None:
        return None
    # Before 3.11, Python reads neither Z nor a zone without its colon.
    iso = re.sub(r" ?([+-]\d\d):?(\d\d)$", r"\1:\2", re.sub(" ?(Z|UTC)$", "+0000", text.strip()))
    if re.match(r"(19|2[01])\d\d-\d\d-\d\d[T ]\d\d:\d\d", iso):
        with suppress(ValueError):
            time = datetime.fromisoformat(iso)
            return time.replace(tzinfo=time.tzinfo or zone).astimezone()
    raise InputError(
        f"--start-time takes a date and a time, such as 2026-05-04T09:30:00+03:00, not {text}"
    )
