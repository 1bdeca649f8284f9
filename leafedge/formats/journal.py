"""A file of one record per line that is only ever added to, and that survives a power cut."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from leafedge.formats.files import lock

log = logging.getLogger(__name__)
T = TypeVar("T")


class Journal:
    """The only writer of a file. While it is open, a second one gets BlockingIOError."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b", buffering=0)
        try:
            lock(self._file.fileno())
        except BlockingIOError:
            self.close()
            raise
        sync_folder(path.parent)
        sync_folder(path.absolute().parent.parent)

    @property
    def size(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    def append(self, record: bytes) -> None:
        """When this returns, the record survives a power cut. Otherwise it raises OSError."""
        line, size = record + b"\n", self.size
        self._file.seek(max(0, size - 1))
        if self._file.read(1) not in (b"", b"\n"):  # a power cut tore the last line
            line = b"\n" + line
        try:
            while line:
                line = line[self._file.write(line) :]
            os.fsync(self._file.fileno())
        except OSError:
            with contextlib.suppress(OSError):
                self._file.truncate(size)
            raise

    def close(self) -> None:
        self._file.close()


def whole_records(lines: Iterable[bytes], decode: Callable[[bytes], T], path: Path) -> Iterator[T]:
    """Passes over the lines that were torn or damaged, with one warning."""
    torn = 0
    for line in lines:
        try:
            yield decode(line)
        except (ValueError, msgspec.DecodeError):
            torn += 1
    if torn:
        log.warning(f"{path}: skipped lines that are unfinished or damaged: {torn}")


def sync_folder(folder: Path) -> None:
    """Makes new names in it last. Windows and some file systems have no such call."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
