"""Holds the array caches to a size, by deleting the entries that were used longest ago.

It keeps no index and takes no lock: an entry that vanishes is only computed again.
"""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.formats.files import on_disk

LIMIT_VARIABLE, _DEFAULT_MB = "LEAFEDGE_FEATURE_CACHE_MB", 10_000
_SHARDS = [f"{number:02x}" for number in range(256)]  # the folders that keys are spread over
_ENOUGH_ENTRIES = 5000  # to estimate the size and the ages of the rest
_SHARE_KEPT = 0.8  # of the limit, so that evicting is rare
_SHARE_UNCHECKED = 0.05  # how far each of several writers can overshoot


def size_limit() -> int:
    text = os.environ.get(LIMIT_VARIABLE, "").strip() or str(_DEFAULT_MB)
    if not text.isdecimal():
        raise InputError(f"{LIMIT_VARIABLE} takes a whole number of megabytes, not {text}")
    return int(text) * 10**6


def make_room(roots: Sequence[Path], limit: int, needed: int, used_before: float) -> int:
    """Evicts if `needed` bytes do not fit. Returns how many may be written until the next call."""
    folders = [entry.path for root in roots for entry in _listing(root)]
    sample = _sample(folders)
    total = sum(size for _, size in sample)
    if total + needed > limit:
        last_evicted = None
        for used, size in sorted(sample):
            if used >= used_before or total + needed <= _SHARE_KEPT * limit:
                break
            last_evicted, total = used, total - size
        if last_evicted is not None:
            _evict(folders, last_evicted)
    return int(min(limit - total, max(needed, _SHARE_UNCHECKED * limit)))


def _sample(folders: list[str]) -> list[tuple[float, float]]:
    """Last uses and sizes. In a large cache, the entries of a few shards stand for all."""
    found: list[os.stat_result] = []
    shards = 0
    while shards < len(_SHARDS) and len(found) < _ENOUGH_ENTRIES:
        found += [stat for folder in folders for _, stat in _entries(folder, _SHARDS[shards])]
        shards += 1
    return [(stat.st_mtime, on_disk(stat.st_size) * len(_SHARDS) / shards) for stat in found]


def _evict(folders: list[str], until: float) -> None:
    for folder in folders:
        for shard in _listing(folder):
            for path, stat in _entries(folder, shard.name):
                if stat.st_mtime <= until:
                    with contextlib.suppress(OSError):
                        Path(path).unlink()
            with contextlib.suppress(OSError):  # unless it still has entries
                Path(shard).rmdir()
        with contextlib.suppress(OSError):
            Path(folder).rmdir()


def _entries(folder: str, shard: str) -> Iterator[tuple[str, os.stat_result]]:
    for entry in _listing(f"{folder}/{shard}"):
        with contextlib.suppress(OSError):
            yield entry.path, entry.stat()


def _listing(folder: str | Path) -> list[os.DirEntry[str]]:
    """Without links, so that nothing outside the cache is deleted."""
    try:
        return [entry for entry in os.scandir(folder) if not entry.is_symlink()]
    except OSError:
        return []
