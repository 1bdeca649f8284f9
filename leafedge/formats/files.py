"""Writes that either finish or leave the earlier output as it was."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from leafedge.errors import InputError

_RECEIPT = ".leafedge"


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def write_atomically(path: Path, data: bytes) -> None:
    partial = _beside(path, "partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        if partial.exists():
            partial.unlink()


def check_replaceable(destination: Path, kind: str) -> set[str]:
    """Refuse a destination that is not an earlier output of `kind`; return what we wrote there."""
    if not destination.exists() or (destination.is_dir() and not any(destination.iterdir())):
        return set()
    try:
        receipt = json.loads((destination / _RECEIPT).read_text())
        if receipt["kind"] == kind:
            return {_RECEIPT, *receipt["entries"]}
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise InputError(
        f"{destination} exists and is not a {kind} that leafedge wrote, so it is left alone. "
        "Choose another --out."
    )


@contextmanager
def staged_folder(destination: Path, kind: str) -> Iterator[Path]:
    """Yield an empty folder beside `destination`, and swap it in if the block succeeds.

    Whatever a user added to the earlier output moves into the new one.
    """
    check_replaceable(destination, kind)
    destination = destination.resolve()
    staging = _beside(destination, "partial")
    try:
        staging.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"cannot write {destination}: {error.strerror}") from error
    try:
        yield staging
        entries = sorted(entry.name for entry in staging.iterdir())
        (staging / _RECEIPT).write_text(json.dumps({"kind": kind, "entries": entries}) + "\n")
        _swap(staging, destination, check_replaceable(destination, kind))
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _swap(staging: Path, destination: Path, ours: set[str]) -> None:
    if not ours and destination.exists():  # an empty folder, perhaps the working directory
        for entry in staging.iterdir():
            entry.rename(destination / entry.name)
        return
    if not destination.exists():
        staging.rename(destination)
        return
    earlier = _beside(destination, "earlier")
    destination.rename(earlier)
    try:
        staging.rename(destination)
    except BaseException:
        earlier.rename(destination)
        raise
    for entry in earlier.iterdir():
        if entry.name not in ours:
            kept = destination / entry.name
            entry.rename(kept.with_name(f"{entry.name}.yours") if kept.exists() else kept)
    shutil.rmtree(earlier)


def _beside(path: Path, purpose: str) -> Path:
    return path.parent / f".{path.name}.{os.urandom(4).hex()}.{purpose}"
