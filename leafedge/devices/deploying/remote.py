"""Takes one device through the steps of `on_device.worker`."""

import json
import logging
import math
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from leafedge._support.errors import DeviceLostError, LeafedgeError
from leafedge._support.processes import PACKAGE
from leafedge._support.progress import track
from leafedge.devices.deploying.addresses import Device
from leafedge.devices.deploying.outgoing import Outgoing
from leafedge.devices.ssh import Link, linked

log = logging.getLogger(__name__)

STAY_UP_S = 30.0  # `camera` gives up on a camera that sends nothing after 25 s
_BATCH_BYTES = 8 << 20
_TRIES_WITHOUT_PROGRESS = 3

# The worker travels with each request and is never stored, so it also runs on a full disk.
_ON_DEVICE = ("release", "store", "transfer", "service", "installing", "worker")
_MODULES = (
    "_support.errors",
    "formats.files",
    *(f"devices.deploying.on_device.{name}" for name in _ON_DEVICE),
)
_LOADER = """
import json, sys, types
sources, request = json.loads(sys.stdin.buffer.readline())
for name, source in sources:
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, name, "exec"), vars(module))
module.main(**request)
"""
_COMMAND = f"""
for python in python3 python3.13 python3.12 python3.11 python3.10; do
    case $($python -V 2>&1) in
        "Python 3."[1-9][0-9]*) exec $python -I -S -c {shlex.quote(_LOADER)}
    esac
done
echo "error: the device has no Python 3.10 or later. Install one there." >&2
exit 1
"""


@dataclass(frozen=True)
class Installed:
    """A bundle's folder on the device."""

    folder: str
    model: str
    run_id: str
    created: str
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
    warnings: tuple[str, ...]


class Remote:
    def __init__(self, link: Link, device: Device) -> None:
        self._link, self._device = link, device
        self._warned: set[str] = set()
        self._sources = [
            (f"leafedge.{name}", (PACKAGE / f"{name.replace('.', '/')}.py").read_text("utf-8"))
            for name in _MODULES
        ]

    def status(self) -> Status:
        return self._status(self._step("status"))

    def deploy(self, outgoing: Outgoing) -> Status:
        receipt: dict[str, Any] = {"sha256": outgoing.checksums}
        if not self._device.is_local:
            receipt["sent_run_id"] = outgoing.bundle.origin.run_id
        begun = self._step("begin", label=outgoing.label, receipt=receipt)
        if not begun["is_installed"]:
            self._send(begun["name"], outgoing)
            log.info(f"installing on {self._device.name}")
            self._step("install", name=begun["name"])
        log.info(f"running the self-test on {self._device.name}, and then switching")
        return self._finish(self._step("switch", name=begun["name"], stay_up_s=STAY_UP_S))

    def roll_back(self) -> Status:
        log.info(f"rolling back {self._device.name}")
        return self._finish(self._step("roll_back", stay_up_s=STAY_UP_S))

    def warn(self, text: str) -> None:
        if text not in self._warned:
            log.warning(f"{self._device.name}: {text}")
        self._warned.add(text)

    def _finish(self, reply: dict[str, Any]) -> Status:
        """The switch is done, so nothing that goes wrong here is a failure."""
        status = self._status(reply)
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

    def _send(self, name: str, outgoing: Outgoing) -> None:
        """Reconnects for as long as each connection makes progress."""
        sizes, min_left, tries = outgoing.sizes, math.inf, 0
        while lacking := self._step("gather", name=name, sizes=sizes)["lacking"]:
            left = sum(sizes[file] - offset for file, offset in lacking.items())
            tries = 0 if left < min_left else tries + 1
            min_left = min(left, min_left)
            if tries == _TRIES_WITHOUT_PROGRESS:
                raise LeafedgeError(
                    f"{next(iter(lacking))} could not be transferred. Check the connection and the "
                    "device's disk, and repeat this command to resume."
                )
            count = f"{len(lacking)} of {len(sizes)} files, {left / 1e6:.1f} MB"
            log.info(f"sending to {self._device.name}: {count}")
            with suppress(DeviceLostError):
                for batch in track(_batches(lacking, sizes), "sending", unit="batch"):
                    data = b"".join(_read(outgoing.files[file], *span) for file, *span in batch)
                    pieces = [(outgoing.checksums[file], *span) for file, *span in batch]
                    self._call("receive", {"name": name, "pieces": pieces}, data)

    def _step(self, step: str, **arguments: Any) -> dict[str, Any]:
        try:
            return self._link.retrying(lambda: self._call(step, arguments))
        except DeviceLostError as error:
            raise DeviceLostError(
                f"the connection was lost ({error}). The device still runs a complete release, "
                "either the old one or the new one. Repeat this command to resume."
            ) from error

    def _call(self, step: str, arguments: dict[str, Any], data: bytes = b"") -> dict[str, Any]:
        request = {"folder": self._device.address.folder, "step": step, "arguments": arguments}
        line = json.dumps([self._sources, request]).encode()
        reply = self._link.run(_COMMAND, b"%b\n%b" % (line, data), show=True)
        if reply.status:
            raise LeafedgeError(reply.cause or f"its {step} step ended with status {reply.status}")
        return json.loads(reply.output.splitlines()[-1])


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


def _batches(lacking: dict[str, int], sizes: dict[str, int]) -> list[list[tuple[str, int, int]]]:
    """Each piece of a batch is a file, an offset and a length."""
    batches: list[list[tuple[str, int, int]]] = []
    room = 0
    for file, offset in lacking.items():
        while offset < sizes[file]:
            if not room:
                batches.append([])
                room = _BATCH_BYTES
            length = min(room, sizes[file] - offset)
            batches[-1].append((file, offset, length))
            offset, room = offset + length, room - length
    return batches


def _read(path: Path, offset: int, length: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(length)
