import logging
from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path

from leafedge._support.errors import InputError, os_errors_as_input_errors
from leafedge.api.arguments import (
    Names,
    StrPath,
    optional_path,
    path_strings,
)
from leafedge.api.results import (
    DeployedDevice,
    Deployment,
)

log = logging.getLogger(__name__)


def _warn_of_failure(device: DeployedDevice) -> None:
    if device.error:
        log.warning(device.error)


@os_errors_as_input_errors()
def deploy(
    bundle: StrPath | None = None,
    *,
    device: Names = (),
    devices: StrPath | None = None,
    rollback: bool = False,
    status: bool = False,
    keep_going: bool = False,
    on_result: Callable[[DeployedDevice], object] = _warn_of_failure,
) -> Deployment:
    """Install a bundle on devices beside what they run, test it there, and then switch to it.

    `device` is one address or several, and `devices` a file of them. As each device finishes,
    `on_result` is called. If no device succeeds, the first failure is raised.
    """
    from leafedge.devices.deploying import fleet
    from leafedge.devices.deploying.addresses import named_devices
    from leafedge.devices.deploying.outgoing import Outgoing

    if rollback and status:
        raise InputError("give either --rollback or --status")
    if not isinstance(devices, str | PathLike | None):
        raise InputError("`devices` takes a file of addresses. Pass a list of them as `device`.")
    named = named_devices(path_strings(device), optional_path(devices))
    outgoing = None if bundle is None else Outgoing.read(Path(bundle))
    if rollback or status:
        action = partial(fleet.roll_back if rollback else fleet.check, outgoing)
    elif outgoing:
        action = partial(fleet.deploy, outgoing)
    else:
        raise InputError("give the bundle to deploy, or --rollback or --status")
    results = []
    for each, outcome in fleet.each_device(named, action, keep_going or status):
        running = outcome.status and outcome.status.running
        results.append(
            DeployedDevice(
                device=each.name,
                outcome=outcome.word,
                folder=running.folder if running else None,
                run_id=running.run_id if running else None,
                service=outcome.status.service if outcome.status else None,
                error=outcome.error,
                summary=f"{each.name}  {outcome.word}: {outcome.detail}",
            )
        )
        on_result(results[-1])
    failures = tuple(result.error for result in results if result.error)
    if all(result.outcome in ("failed", "skipped") for result in results):
        raise failures[0]
    return Deployment(tuple(results), failures, "\n".join(result.summary for result in results))
