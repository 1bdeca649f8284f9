"""Arrays kept on disk between runs, within a size limit."""

import contextlib
import hashlib
import os
import time
import zlib
from pathlib import Path

import numpy as np
from torch import nn

from leafedge._support.machine import cache_dir
from leafedge.formats.documents import digest
from leafedge.formats.files import on_disk
from leafedge.training.eviction import make_room, size_limit

_NAMES = ("features", "reduced")  # which share the limit


class ArrayCache:
    """Flat arrays by key. A torn entry reads as missing, and a full disk only loses the cache.

    It never evicts what was used since it was opened. A training that needs more than the limit
    would otherwise lose each entry just before its next use. It has no database, such as
    diskcache's, because a cluster's nodes share it over a network file system.
    """

    def __init__(self, name: str, dtype: type, *identity: object) -> None:
        self._folder = cache_dir(name) / digest(*identity)[:24]
        self._dtype = dtype
        self._roots = [self._folder.parent.with_name(each) for each in {name, *_NAMES}]
        self._limit, self._opened = size_limit(), time.time()
        self._room, self._is_full = 0, False  # bytes to write before the size is checked again

    def get(self, *key: object) -> np.ndarray | None:
        path = self._path(key)
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, data = stored[:4], stored[4:]
        if not data or zlib.crc32(data).to_bytes(4, "big") != checksum:
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # its modification time is its last use
        return np.frombuffer(data, self._dtype).copy()

    def put(self, value: np.ndarray, *key: object) -> None:
        data, path = value.astype(self._dtype).tobytes(), self._path(key)
        if not self._reserve(on_disk(4 + len(data))):
            return
        partial = path.with_suffix(f".{os.getpid()}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(zlib.crc32(data).to_bytes(4, "big") + data)
            partial.replace(path)
        except OSError:
            with contextlib.suppress(OSError):
                partial.unlink()

    def _reserve(self, size: int) -> bool:
        if size > self._room and not self._is_full:
            self._room = make_room(self._roots, self._limit, size, self._opened)
            self._is_full = size > self._room
        if size > self._room:
            return False
        self._room -= size
        return True

    def _path(self, key: tuple[object, ...]) -> Path:
        name = digest(*key)
        return self._folder / name[:2] / name[2:34]


def weights_digest(module: nn.Module) -> str:
    """Covers the layers with their settings, the parameters and every buffer."""
    layers = [(name, type(each).__name__, _settings(each)) for name, each in module.named_modules()]
    sha = hashlib.sha256(digest(layers).encode())
    for name, value in [*module.named_parameters(), *module.named_buffers()]:
        sha.update(name.encode())
        sha.update(value.detach().cpu().contiguous().numpy().tobytes())
    return sha.hexdigest()


def _settings(layer: nn.Module) -> dict[str, object]:
    """Strides, epsilons and the like, which torch keeps as plain attributes."""
    public = (name for name in vars(layer) if not name.startswith("_") and name != "training")
    return {name: vars(layer)[name] for name in public if _is_plain(vars(layer)[name])}


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str)
