"""Runs code on a device that has nothing installed, and sends it the files that it lacks."""

import json
import logging
import math
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leafedge._support.errors import DeviceLostError, LeafedgeError
from leafedge._support.processes import PACKAGE
from leafedge._support.progress import track
from leafedge.devices.ssh import Link
from leafedge.formats.files import sha256_of

log = logging.getLogger(__name__)

RECEIVER = ("_support.errors", "formats.files", "devices.receiving")
_BATCH_BYTES = 8 << 20
_TRIES_WITHOUT_PROGRESS = 3

# The reply is on a line of its own, since a login script may print.
_LOADER = """
import json, sys, types
sources, request = json.loads(sys.stdin.buffer.readline())
for name, source in sources:
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, name, "exec"), vars(module))
print("\\n" + json.dumps(module.main(**request)))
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


def call(link: Link, modules: Sequence[str], data: bytes, **request: Any) -> dict[str, Any]:
    """Calls `main` of the last module on the device, with `data` on its stdin.

    The modules travel with each request and are never stored, so they also run on a full disk.
    """
    sources = [
        (f"leafedge.{name}", (PACKAGE / f"{name.replace('.', '/')}.py").read_text("utf-8"))
        for name in modules
    ]
    line = json.dumps([sources, request]).encode()
    reply = link.run(_COMMAND, b"%b\n%b" % (line, data), show=True)
    if reply.status:
        raise LeafedgeError(reply.cause or f"its step ended with status {reply.status}")
    return json.loads(reply.output.splitlines()[-1])


@dataclass(frozen=True)
class Parcel:
    """Files to send, by their names on the device."""

    paths: Mapping[str, Path]
    checksums: dict[str, str]
    sizes: dict[str, int]

    @staticmethod
    def of(paths: Mapping[str, Path]) -> "Parcel":
        checksums = {name: sha256_of(path) for name, path in paths.items()}
        return Parcel(paths, checksums, {name: path.stat().st_size for name, path in paths.items()})

    def send(
        self, what: str, gather: Callable[[], dict[str, Any]], receive: Callable[..., object]
    ) -> None:
        """Reconnects while each connection makes progress. The callables are `receiving`'s."""
        min_left, tries = math.inf, 0
        while lacking := gather()["lacking"]:
            left = sum(self.sizes[name] - offset for name, offset in lacking.items())
            tries = 0 if left < min_left else tries + 1
            min_left = min(left, min_left)
            if tries == _TRIES_WITHOUT_PROGRESS:
                raise LeafedgeError(
                    f"{next(iter(lacking))} could not be transferred. Check the connection and the "
                    "device's disk, and repeat this command to resume."
                )
            count = f"{len(lacking)} of {len(self.sizes)} files, {left / 1e6:.1f} MB"
            log.info(f"sending {what}: {count}")
            with suppress(DeviceLostError):
                for batch in track(self._batches(lacking), "sending", unit="batch"):
                    data = b"".join(_read(self.paths[name], *span) for name, *span in batch)
                    receive(data, pieces=[(self.checksums[name], *span) for name, *span in batch])

    def _batches(self, lacking: dict[str, int]) -> list[list[tuple[str, int, int]]]:
        """Each piece of a batch is a name, an offset and a length."""
        batches: list[list[tuple[str, int, int]]] = []
        room = 0
        for name, offset in lacking.items():
            while offset < self.sizes[name]:
                if not room:
                    batches.append([])
                    room = _BATCH_BYTES
                length = min(room, self.sizes[name] - offset)
                batches[-1].append((name, offset, length))
                offset, room = offset + length, room - length
        return batches


def _read(path: Path, offset: int, length: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(length)
