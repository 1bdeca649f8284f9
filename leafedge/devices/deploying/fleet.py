"""Deploys, rolls back or asks each device in turn, and says in one line how that went."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from leafedge._support.errors import InputError, LeafedgeError
from leafedge.devices.deploying.addresses import Device
from leafedge.devices.deploying.outgoing import Outgoing
from leafedge.devices.deploying.remote import Installed, Remote, Status, connected
from leafedge.formats.camera_settings import described
from leafedge.formats.model import known_crop

_SKIPPED = "an earlier device failed. Add --keep-going to continue after a failure."
_SERVICE_STATES = {"active": "is running", "inactive": "is stopped", "failed": "has failed"}


@dataclass(frozen=True)
class Outcome:
    word: str  # deployed, rolled back, unchanged, checked, failed or skipped
    detail: str
    status: Status | None = None
    error: LeafedgeError | None = None


def each_device(
    devices: Sequence[Device], action: Callable[[Remote], Outcome], keep_going: bool
) -> Iterator[tuple[Device, Outcome]]:
    has_failed = False
    for device in devices:
        if has_failed and not keep_going:
            yield device, Outcome("skipped", _SKIPPED)
            continue
        try:
            with connected(device) as remote:
                outcome = action(remote)
        except LeafedgeError as error:
            outcome = Outcome("failed", str(error), error=LeafedgeError(f"{device.name}: {error}"))
            has_failed = True
        yield device, outcome


def deploy(outgoing: Outgoing, camera: dict[str, str], remote: Remote) -> Outcome:
    before = remote.status()
    if before.running and before.running.run_id != outgoing.bundle.origin.run_id:
        _warn_if_adapted(before.running, remote)
    after = remote.deploy(outgoing, camera)
    wanted = outgoing.camera | camera
    if kept := [name for name in wanted if after.camera.get(name) != wanted[name]]:
        remote.warn(
            f"the device keeps its own {' and '.join(kept)}, and not the bundle's. "
            "To change that, give --camera."
        )
    return _changed(before, after)


def configure(camera: dict[str, str], remote: Remote) -> Outcome:
    if not (before := remote.status()).running:
        raise LeafedgeError("it runs no release yet. Give a bundle too.")
    _check_crop(camera, before.running)
    return _changed(before, remote.configure(camera))


def _changed(before: Status, after: Status) -> Outcome:
    is_same = (after.running, after.camera) == (before.running, before.camera)
    word = "unchanged" if is_same and not before.is_switching else "deployed"
    return Outcome(word, _described(after), after)


def roll_back(outgoing: Outgoing | None, camera: dict[str, str], remote: Remote) -> Outcome:
    """With a bundle, only a device that runs it goes back, which makes this safe to repeat."""
    before = remote.status()
    runs_it = before.running and outgoing and before.running.is_of(outgoing)
    if outgoing and not runs_it and not before.is_rolling_back:
        return Outcome("unchanged", f"it does not run that bundle. {_described(before)}", before)
    if not before.previous:
        raise LeafedgeError("there is no earlier release to go back to")
    _check_crop(camera, before.previous)
    if before.running and before.running != before.previous:
        _warn_if_adapted(before.running, remote)
    after = remote.roll_back(camera)
    return Outcome("rolled back", _described(after), after)


def check(outgoing: Outgoing | None, remote: Remote) -> Outcome:
    status = remote.status()
    detail = _described(status)
    if outgoing:
        is_same = status.running and status.running.is_of(outgoing)
        detail += f" That is {'' if is_same else 'not '}the given bundle."
    return Outcome("checked", detail, status)


def _check_crop(camera: dict[str, str], release: Installed) -> None:
    """A stopped service would show the mistake only at the next boot."""
    if release.crops and (crop := camera.get("crop")):
        known_crop(crop, release.crops)


def _warn_if_adapted(running: Installed, remote: Remote) -> None:
    if running.is_adapted_here:
        remote.warn(
            f"this replaces a model that was adapted on the device ({running.model}), and the "
            f"other one may not know this farm. The adapted model is kept in {running.folder}."
        )


def _described(status: Status) -> str:
    if not status.running:
        return f"No release is installed in {PurePosixPath(status.link).parent}."
    sentences = [f"It runs {_named(status.running, status)}."]
    if status.service:
        state = _SERVICE_STATES.get(status.service, "is restarting")
        sentences.append(f"The camera service {state}.")
    if settings := described(status.camera):
        sentences.append(f"Its camera settings are: {settings}.")
    try:
        _check_crop(status.camera, status.running)
    except InputError as error:
        sentences.append(f"The camera cannot start without another --camera crop, as {error}.")
    if status.is_switching:
        sentences.append("A deploy or rollback is unfinished: repeat that command.")
    if status.previous and status.previous != status.running:
        sentences.append(f"The previous release is {_named(status.previous, status)}.")
    return " ".join(sentences)


def _named(release: Installed, status: Status) -> str:
    folder = PurePosixPath(release.folder)
    is_in_store = folder.parent.parent == PurePosixPath(status.link).parent
    adapted = "; made on the device" if release.is_adapted_here else ""
    return f"{folder.name if is_in_store else folder} ({' '.join(release.model.split())}{adapted})"
