"""Takes one device through the steps of `on_device.worker`."""

import base64
import logging
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import msgspec

from leafedge._support.errors import DeviceLostError, LeafedgeError
from leafedge.devices.deploying.addresses import Device
from leafedge.devices.deploying.outgoing import Outgoing
from leafedge.devices.sending import RECEIVER, call
from leafedge.devices.ssh import Link, linked

log = logging.getLogger(__name__)

STAY_UP_S = 30.0  # `camera` gives up on a camera that sends nothing after 25 s
_ON_DEVICE = ("release", "store", "service", "installing", "worker")
_MODULES = (
    *RECEIVER,
    "formats.camera_settings",
    *(f"devices.deploying.on_device.{name}" for name in _ON_DEVICE),
)


@dataclass(frozen=True)
class Installed:
    """A bundle's folder on the device."""

    folder: str
    model: str
    run_id: str
    created: str
    crops: tuple[str, ...]
    is_adapted_here: bool

    def is_of(self, outgoing: Outgoing) -> bool:
        bundle = outgoing.bundle
        return (self.run_id, self.created) == (bundle.origin.run_id, bundle.created)


@dataclass(frozen=True)
class Status:
    running: Installed | None
    previous: Installed | None  # where a rollback leads
    service: str | None  # systemd's word for its state
    is_switching: bool
    is_rolling_back: bool
    link: str
    camera: dict[str, str]  # the running release's settings
    warnings: tuple[str, ...]


class Remote:
    def __init__(self, link: Link, device: Device) -> None:
        self._link, self._device = link, device
        self._warned: set[str] = set()

    def status(self) -> Status:
        return self._status(self._step("status"))

    def deploy(self, outgoing: Outgoing, camera: dict[str, str]) -> Status:
        receipt: dict[str, Any] = {"sha256": outgoing.parcel.checksums}
        if not self._device.is_local:
            receipt["sent_run_id"] = outgoing.bundle.origin.run_id
        begun = self._step("begin", label=outgoing.label, receipt=receipt)
        name = begun["name"]
        if not begun["is_installed"]:
            gather = partial(self._step, "gather", name=name, sizes=outgoing.parcel.sizes)
            receive = partial(self._call, "receive", name=name)
            outgoing.parcel.send(f"to {self._device.name}", gather, receive)
            log.info(f"installing on {self._device.name}")
            self._step("install", name=name)
        log.info(f"running the self-test on {self._device.name}, and then switching")
        return self._switch("switch", camera, name=name, defaults=outgoing.camera)

    def configure(self, camera: dict[str, str]) -> Status:
        return self._switch("configure", camera)

    def roll_back(self, camera: dict[str, str]) -> Status:
        log.info(f"rolling back {self._device.name}")
        return self._switch("roll_back", camera)

    def read(self, path: str) -> bytes:
        """A file of the device. It comes on a line of its own, since a login script may print."""
        script = f"exec <{shlex.quote(path)} && echo && base64 | tr -d '\\n'"
        reply = self._link.retrying(lambda: self._link.run(script))
        if reply.status:
            raise LeafedgeError(f"{path} cannot be read ({reply.cause})")
        return base64.b64decode(reply.output.rpartition("\n")[2])

    def warn(self, text: str) -> None:
        if text not in self._warned:
            log.warning(f"{self._device.name}: {text}")
        self._warned.add(text)

    def _switch(self, step: str, camera: dict[str, str], **arguments: Any) -> Status:
        """Once the switch is done, nothing that goes wrong is a failure."""
        status = self._status(self._step(step, camera=camera, stay_up_s=STAY_UP_S, **arguments))
        try:
            return self._status(self._step("finish"))
        except LeafedgeError as error:
            self.warn(f"the switch is done, but older releases may remain ({error})")
        return replace(status, previous=None) if status.is_rolling_back else status

    def _status(self, reply: dict[str, Any]) -> Status:
        status = msgspec.convert(reply, Status)
        for warning in status.warnings:
            self.warn(warning)
        return status

    def _step(self, step: str, **arguments: Any) -> dict[str, Any]:
        try:
            return self._link.retrying(lambda: self._call(step, **arguments))
        except DeviceLostError as error:
            raise DeviceLostError(
                f"the connection was lost ({error}). The device still runs a complete release, "
                "either the old one or the new one. Repeat this command to resume."
            ) from error

    def _call(self, step: str, data: bytes = b"", **arguments: Any) -> dict[str, Any]:
        folder = self._device.address.folder
        return call(self._link, _MODULES, data, folder=folder, step=step, arguments=arguments)


@contextmanager
def connected(device: Device) -> Iterator[Remote]:
    at_home = replace(device.address, folder=".")  # the worker makes its own folder, if it must
    with ExitStack() as stack:
        if device.is_local:
            link = Link(at_home, ["sh", "-c"])
        else:
            link = stack.enter_context(linked(at_home))
            link.log_in()
        yield Remote(link, device)
