"""Chooses how to reach the device that `--device` names."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from leafedge._support.errors import InputError, LeafedgeError
from leafedge.data.options import DataOptions
from leafedge.devices.adb import Phone
from leafedge.devices.ssh import Address, linked
from leafedge.formats.result import Result
from leafedge.measuring.benchmarking.job import Settings
from leafedge.measuring.benchmarking.local import measure_here
from leafedge.measuring.benchmarking.over_adb import measure_on_phone
from leafedge.measuring.benchmarking.over_ssh import SshDevice
from leafedge.measuring.benchmarking.runner import bench_with

LOCAL = "local"


def ssh_address(device: str) -> Address | None:
    """None for this machine or a phone. Raises InputError for an invalid device."""
    return None if device == LOCAL or device.partition(":")[0] == "adb" else Address.parse(device)


def bench_on(
    device: str,
    bundles: Sequence[Path],
    data: Sequence[str],
    options: DataOptions,
    out: Path,
    settings: Settings,
    setup: bool = False,
) -> Iterator[Result | LeafedgeError]:
    request = bundles, data, options, out, settings
    if address := ssh_address(device):
        with linked(address) as link:
            remote = SshDevice(link, setup)
            for outcome in bench_with(remote.measure, *request):
                if isinstance(outcome, Result):
                    remote.forget_last_job()
                yield outcome
    elif setup:
        raise InputError("--setup only works with --device ssh://USER@HOST")
    elif device == LOCAL:
        yield from bench_with(measure_here, *request)
    elif settings != Settings(settings.quick):
        raise InputError(
            "a phone takes only --quick. Leave out --threads, --sustain and the detector options."
        )
    else:
        phone = Phone.connect(serial=device.partition(":")[2] or None)
        yield from bench_with(partial(measure_on_phone, phone), *request)
