"""Output folders, which are built beside their destination and swapped in.

Each has a receipt of what leafedge wrote, by which a user's additions and edits are told apart.
"""

import contextlib
import glob
import itertools
import logging
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import msgspec

from leafedge._support.errors import NO_ROOM, InputError, cannot_write
from leafedge.formats.files import (
    check_writable,
    hidden_beside,
    locked_folder,
    sha256_of,
    write_atomically,
)

log = logging.getLogger(__name__)

_RECEIPT = ".leafedge"
# These are meant to be edited.
_KIT_FILE = re.compile(r"README\.md|[^/]+\.(service|sh)|app/languages/[^/]+")
# Early receipts list only the top level. These are the files that leafedge then wrote below it.
_EARLY_FILES = re.compile(
    r"wheels/leafedge-0\.1\.0-py3-none-any\.whl"
    r"|tests/(\.leafedge|manifest\.json)|(tests/)?photos/[0-9a-f]{32}(\.\w+)?"
    r"|\w+/\w+/[b-m]{10}\.jpg"  # drawn leaves
)


@dataclass(frozen=True)
class _Receipt:
    kind: str
    entries: list[str]  # at the top level
    sha256: dict[str, str] | None = None  # of every file, by its path from the folder

    @staticmethod
    def read(folder: Path) -> "_Receipt | None":
        with contextlib.suppress(OSError, msgspec.MsgspecError):
            return msgspec.json.decode((folder / _RECEIPT).read_bytes(), type=_Receipt)
        return None

    def to_bytes(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


def check_replaceable(destination: Path, kind: str) -> bool:
    """Refuses a folder that is the user's or cannot be written. True for an earlier output."""
    earlier = _earlier_receipt(destination, kind)
    if os.path.ismount(destination.resolve()):
        raise InputError(f"{destination} is a mount point. Set --out to a folder inside it.")
    check_writable(destination.resolve().parent, destination)
    check_writable(destination)
    return earlier is not None


@contextlib.contextmanager
def staged_folder(destination: Path, kind: str) -> Iterator[Path]:
    """Yield an empty folder beside `destination`, and swap it in if the block succeeds.

    Whatever a user added to the earlier output, or changed in it, moves into the new one.
    """
    check_replaceable(destination, kind)
    target = destination.resolve()
    try:
        with staging_beside(target) as staging:
            yield staging
            files = {name: sha256_of(staging / name) for name in _files_in(staging)}
            receipt = _Receipt(kind, sorted(entry.name for entry in staging.iterdir()), files)
            (staging / _RECEIPT).write_bytes(receipt.to_bytes())
            _swap(staging, target, _earlier_receipt(destination, kind), files)
    except (OSError, InputError) as error:
        # The error itself names a hidden folder, or even the file that was being copied.
        cause = error if isinstance(error, OSError) else error.__cause__
        if isinstance(cause, OSError) and cause.errno in NO_ROOM:
            raise cannot_write(destination, cause) from cause
        raise


@contextlib.contextmanager
def staging_beside(target: Path) -> Iterator[Path]:
    """It is locked while in use, so one that is not was left by a command that was killed."""
    for left in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.partial"):
        with contextlib.suppress(OSError), locked_folder(left):
            shutil.rmtree(left)
    staging = hidden_beside(target, "partial")
    staging.mkdir(parents=True)
    with contextlib.ExitStack() as stack:
        stack.callback(shutil.rmtree, staging, ignore_errors=True)
        with contextlib.suppress(OSError):
            stack.enter_context(locked_folder(staging))
        yield staging


def update_file(folder: Path, name: str, data: bytes) -> None:
    """Changes a file of a finished output, so that the change is not taken for the user's."""
    receipt, before = _Receipt.read(folder), sha256_of(folder / name)
    write_atomically(folder / name, data)
    if receipt and receipt.sha256 and receipt.sha256.get(name) == before:
        receipt.sha256[name] = sha256_of(folder / name)
        write_atomically(folder / _RECEIPT, receipt.to_bytes())


def _earlier_receipt(destination: Path, kind: str) -> _Receipt | None:
    if not destination.exists() or (destination.is_dir() and not any(destination.iterdir())):
        return None
    if (receipt := _Receipt.read(destination)) and receipt.kind == kind:
        return receipt
    raise InputError(
        f"{destination} exists and is not a {kind} that leafedge wrote, so it is left alone. "
        "Choose another --out."
    )


def _swap(staging: Path, destination: Path, receipt: _Receipt | None, new: dict[str, str]) -> None:
    if not destination.exists():
        staging.rename(destination)
        return
    if not receipt:  # an empty folder, perhaps the working directory
        for entry in staging.iterdir():
            entry.rename(destination / entry.name)
        return
    written = _early_files(destination, receipt) if receipt.sha256 is None else receipt.sha256
    folders = {str(parent) for name in (*written, *new) for parent in PurePosixPath(name).parents}
    users = [
        name
        for name in _files_in(destination, folders)
        if name != _RECEIPT and not _holds(destination / name, written.get(name), new.get(name))
    ]
    earlier = hidden_beside(destination, "earlier")
    _replace(destination, staging, earlier)
    # Edited files go last, so that their copies take no name that the user's own files have.
    for name in sorted(users, key=lambda name: name in written or name in new):
        kept = destination / name
        if _KIT_FILE.fullmatch(name) and name in new and written.get(name) == new[name]:
            log.info(f"kept your changes to {kept}")
        elif name in written or os.path.lexists(kept):
            kept = _unused_name(kept)
            log.warning(f"{name} differs from what leafedge wrote, so your copy is now {kept}")
        kept.parent.mkdir(parents=True, exist_ok=True)
        (earlier / name).replace(kept)
    shutil.rmtree(earlier)


def _replace(destination: Path, new: Path, earlier: Path) -> None:
    """Moves `destination` to `earlier`. Where the system can, a kill never leaves it missing."""
    new.rename(earlier)
    if _exchanged(earlier, destination):
        return
    earlier.rename(new)
    destination.rename(earlier)
    try:
        new.rename(destination)
    except BaseException:
        earlier.rename(destination)
        raise


def _exchanged(one: Path, other: Path) -> bool:
    """In one step, which Windows and some network file systems cannot do."""
    import ctypes

    first, second, here, swap = os.fsencode(one), os.fsencode(other), -100, 2
    with contextlib.suppress(AttributeError, OSError, TypeError):
        if sys.platform == "darwin":
            return ctypes.CDLL(None).renamex_np(first, second, swap) == 0
        return ctypes.CDLL(None).renameat2(here, first, here, second, swap) == 0
    return False


def _early_files(folder: Path, receipt: _Receipt) -> dict[str, str]:
    """Without checksums, a kit's file counts as the user's if it differs from the new one."""
    tops = [name for name in receipt.entries if not _KIT_FILE.fullmatch(name)]
    names = [name for name in tops if (folder / name).is_file()]
    for top in tops:
        below = (path.relative_to(folder).as_posix() for path in (folder / top).rglob("*"))
        names += filter(_EARLY_FILES.fullmatch, below)
    return {name: sha256_of(folder / name) for name in names if (folder / name).is_file()}


def _files_in(root: Path, only: Collection[str] | None = None, prefix: str = "") -> Iterator[str]:
    """Paths from `root`. A link, or a folder that is not among `only`, is given whole."""
    for entry in sorted((root / prefix).iterdir()):
        name = prefix + entry.name
        if entry.is_dir() and not entry.is_symlink() and (only is None or name in only):
            yield from _files_in(root, only, f"{name}/")
        else:
            yield name


def _holds(path: Path, *checksums: str | None) -> bool:
    is_plain = any(checksums) and path.is_file() and not path.is_symlink()
    return is_plain and sha256_of(path) in checksums


def _unused_name(path: Path) -> Path:
    suffixes = itertools.chain([".yours"], (f".yours{count}" for count in itertools.count(2)))
    names = (path.with_name(path.name + suffix) for suffix in suffixes)
    return next(name for name in names if not os.path.lexists(name))
