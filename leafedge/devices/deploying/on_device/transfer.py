"""Collects a new release's files: from the other releases where they have them, else in parts."""

import errno
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from leafedge.devices.deploying.on_device.release import PARTS, Release
from leafedge.formats.files import has_checksum

_SPARE_BYTES = 1 << 20


def gather(release: Release, sizes: Mapping[str, int], others: Sequence[Release]) -> dict[str, int]:
    """Returns the files that are still to be sent, each with the bytes of it that are here."""
    parts = release.folder / PARTS
    parts.mkdir(exist_ok=True)
    checksums = release.checksums
    absent = {
        name: parts / checksum
        for name, checksum in checksums.items()
        if not has_checksum(release.folder / name, checksum)
    }
    _check_room(parts, sum(sizes[name] - _size_of(part) for name, part in absent.items()))
    lacking, held = {}, [(other.folder, other.checksums) for other in others]
    for name, part in absent.items():
        sources = [release.folder / same for same in _names_of(part.name, checksums)]
        for folder, theirs in held:
            sources += [folder / same for same in {name, *_names_of(part.name, theirs)}]
        if source := next((each for each in sources if has_checksum(each, part.name)), None):
            shutil.copyfile(source, part)
        part.touch()
        if _size_of(part) >= sizes[name]:
            if has_checksum(part, part.name):
                (release.folder / name).parent.mkdir(parents=True, exist_ok=True)
                part.replace(release.folder / name)
                continue
            part.write_bytes(b"")
        lacking[name] = _size_of(part)
    return lacking


def receive(release: Release, pieces: Sequence[tuple[str, int, int]], stream: BinaryIO) -> None:
    """Each piece is a checksum, an offset and a length.

    Bytes are written at their offset, so a receiver that a dead link left waiting does no harm.
    """
    for checksum, offset, left in pieces:
        with (release.folder / PARTS / checksum).open("r+b") as part:
            part.seek(offset)
            while left and (data := stream.read(min(left, 1 << 16))):
                left -= part.write(data)
                part.flush()


def _check_room(folder: Path, needed: int) -> None:
    if needed and needed + _SPARE_BYTES > shutil.disk_usage(folder).free:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def _names_of(checksum: str, checksums: Mapping[str, str]) -> list[str]:
    return [name for name, each in checksums.items() if each == checksum]


def _size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
