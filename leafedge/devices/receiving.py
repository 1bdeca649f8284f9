"""The device's end of `sending`. It needs only the standard library.

A file arrives in pieces, under the name of its checksum, and takes its place once it is whole.
"""

import errno
import os
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from leafedge._support.errors import ERROR_TAG
from leafedge.formats.files import has_checksum, updating

PARTS = ".parts"
_SPARE_BYTES = 1 << 20


def gather(
    folder: Path,
    checksums: Mapping[str, str],
    sizes: Mapping[str, int],
    at_hand: Iterable[tuple[Path, str]] = (),
) -> dict[str, Any]:
    """Replies with the files that are still to be sent, each with the bytes of it that are here.

    `at_hand` are other files on the device, each with a checksum that it may have.
    """
    parts = folder / PARTS
    parts.mkdir(exist_ok=True)
    absent = {
        name: parts / checksum
        for name, checksum in checksums.items()
        if not has_checksum(folder / name, checksum)
    }
    needed = sum(sizes[name] - _size_of(part) for name, part in absent.items())
    if needed and needed + _SPARE_BYTES > shutil.disk_usage(parts).free:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    sources: dict[str, list[Path]] = {}
    for path, checksum in [*((folder / name, each) for name, each in checksums.items()), *at_hand]:
        sources.setdefault(checksum, []).append(path)
    lacking = {}
    for name, part in absent.items():
        if source := next((p for p in sources[part.name] if has_checksum(p, part.name)), None):
            shutil.copyfile(source, part)
        part.touch()
        if _size_of(part) >= sizes[name]:
            if has_checksum(part, part.name):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                part.replace(folder / name)
                continue
            part.write_bytes(b"")
        lacking[name] = _size_of(part)
    return {"lacking": lacking}


def receive(folder: Path, pieces: Sequence[tuple[str, int, int]]) -> dict[str, Any]:
    """Each piece is a checksum, an offset and a length, and its bytes follow on stdin.

    Bytes are written at their offset, so a receiver that a dead link left waiting does no harm.
    """
    for checksum, offset, left in pieces:
        path = folder / PARTS / checksum
        # Another command may have completed the file meanwhile.
        with (path if path.exists() else Path(os.devnull)).open("r+b") as part:
            part.seek(offset)
            while left and (data := sys.stdin.buffer.read(min(left, 1 << 16))):
                left -= part.write(data)
                part.flush()
    return {}


def main(step: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Receives into the working folder. `deploy` has its own worker, which knows of releases."""
    try:
        if step == "receive":
            return receive(Path(), **arguments)
        with updating(Path(PARTS)):
            return gather(Path(), **arguments)
    except OSError as error:
        sys.exit(
            f"{ERROR_TAG}cannot write to {Path.cwd()} ({error.strerror}). "
            "Make room there, or name another folder: ssh://USER@HOST/FOLDER"
        )


def _size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
