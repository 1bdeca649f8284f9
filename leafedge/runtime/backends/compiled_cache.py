"""Compiled models, kept for the next start. A damaged one counts as missing."""

import contextlib
import logging
import mmap
import os
import zlib
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge._support.machine import cache_dir
from leafedge.formats.documents import digest
from leafedge.formats.files import write_atomically

log = logging.getLogger(__name__)

_MAX_ENTRIES = 24  # per runtime; the least recently used are removed first
_CHECKSUM_BYTES = 4  # the checksum follows the model


class CompiledCache:
    """The place of one compiled model. `key` is everything that it depends on."""

    def __init__(self, runtime: str, *key: object) -> None:
        self._runtime = runtime
        self._name = f"{digest('crc32', *key)[:32]}.plan"

    def read(self) -> mmap.mmap | None:
        """Its bytes, mapped from the file so that a runtime can use them in place."""
        try:
            with self._path().open("rb") as file:
                size = file.seek(-_CHECKSUM_BYTES, os.SEEK_END)
                compiled = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY)
                if file.read() != _checksum(compiled):
                    return None
        except OSError:
            return None
        with contextlib.suppress(OSError):
            self._path().touch()
        return compiled

    def write(self, compiled: bytes) -> None:
        try:
            path = self._path()
            write_atomically(path, compiled + _checksum(compiled))
        except (InputError, OSError) as error:
            log.warning(
                f"the compiled model cannot be cached ({error}), so each start compiles it again. "
                "Set LEAFEDGE_CACHE to a folder that you can write to."
            )
            return
        with contextlib.suppress(OSError):  # another process may be tidying too
            by_use = sorted(path.parent.glob("*.plan"), key=lambda each: each.stat().st_mtime)
            for unused in by_use[:-_MAX_ENTRIES]:
                unused.unlink()

    def _path(self) -> Path:
        return cache_dir(self._runtime) / self._name


def _checksum(compiled: bytes | mmap.mmap) -> bytes:
    return zlib.crc32(compiled).to_bytes(_CHECKSUM_BYTES, "little")
