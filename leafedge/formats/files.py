"""Writing a file so that it is either whole or as it was, and never over one of the user's."""

import contextlib
import hashlib
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from leafedge._support.errors import InputError, cannot_write

log = logging.getLogger(__name__)

_BLOCK = 4096


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def has_checksum(path: Path, checksum: str | None) -> bool:
    try:
        return sha256_of(path) == checksum
    except OSError:
        return False


def on_disk(size: int) -> int:
    """The disk space that a file of this size takes."""
    return -(-size // _BLOCK) * _BLOCK


def start_of(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def write_atomically(path: Path, data: bytes) -> None:
    partial = hidden_beside(path, "partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def check_output(path: Path, noun: str, is_ours: Callable[[Path], bool], flag: str) -> None:
    """Refuses, before the work, a file that cannot be written or is not an earlier output."""
    refuse_foreign(path, noun, is_ours, flag)
    check_writable(path.parent, path)


def refuse_foreign(path: Path, noun: str, is_ours: Callable[[Path], bool], flag: str) -> None:
    if not path.exists():
        return
    if path.is_file():
        is_empty = not path.stat().st_size and not path.is_symlink()  # as mktemp makes it
        if is_empty or is_ours(path):
            return
    raise InputError(
        f"{path} exists and is not {noun}, so it is left alone. Choose another {flag}."
    )


def check_writable(folder: Path, output: Path | None = None) -> None:
    """Tries a write in `folder`, or where it would be made, and leaves nothing behind."""
    import tempfile  # slow to import, and loading a bundle does without it

    try:
        existing = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
        with tempfile.TemporaryFile(dir=existing, prefix=".", buffering=0) as file:
            file.write(b"leafedge")
    except OSError as error:
        raise cannot_write(output or folder, error) from error


def lock(descriptor: int, before_waiting: Callable[[], object] | None = None) -> None:
    """Locks an open file or folder until it is closed, or its process dies.

    If another holds the lock, this raises BlockingIOError, or calls `before_waiting` and waits.
    filelock would not do: devices run this before anything is installed, and its lock files would
    stay in users' folders.
    """
    with contextlib.suppress(ImportError):  # Windows
        import fcntl

        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not before_waiting:
                raise
            before_waiting()
            fcntl.flock(descriptor, fcntl.LOCK_EX)


@contextlib.contextmanager
def locked_folder(path: Path, before_waiting: Callable[[], object] | None = None) -> Iterator[int]:
    """Raises OSError where a folder cannot be locked, as on Windows."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        lock(descriptor, before_waiting)
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def updating(path: Path) -> Iterator[None]:
    """Waits for others that are updating a file in the same folder, where the system has locks."""
    notice = f"waiting for another command that is writing in {path.parent}"
    with contextlib.ExitStack() as stack:
        # The file itself is replaced by each update, so its folder holds the lock.
        with contextlib.suppress(OSError):
            stack.enter_context(locked_folder(path.parent, lambda: log.info(notice)))
        yield


def hidden_beside(path: Path, purpose: str) -> Path:
    return path.parent / f".{path.name}.{os.urandom(4).hex()}.{purpose}"
