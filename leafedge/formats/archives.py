"""Unpacks a zip under names that every file system accepts."""

import codecs
import hashlib
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from leafedge._support.errors import InputError
from leafedge._support.machine import cache_dir
from leafedge._support.progress import track
from leafedge.formats.documents import digest
from leafedge.formats.encodings import decode_text

_FORBIDDEN = re.compile(r'[<>:"|?*\x00-\x1f]|[. ]$')
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_LONGEST_NAME = 120  # bytes
_BLOCK = 4096
_DOS = "cp437"  # the zip format's own encoding of names
_IS_UTF8 = 0x800


class DamagedArchiveError(InputError):
    """Not a zip, or not a whole one."""


def unpacked(archive: Path, encoding: str | None = None) -> Path:
    """The archive's content, in the cache. `encoding` is that of names that are not Unicode."""
    stat = archive.stat()
    identity = [str(archive.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    with _faults_of(archive), zipfile.ZipFile(archive) as opened:
        members = opened.infolist()
    _names(archive, members, encoding)  # the cache may hold it under names that were misread
    if encoding and any(map(_needs_decoding, members)) and codecs.lookup(encoding).name != _DOS:
        identity.append(codecs.lookup(encoding).name)
    folder = cache_dir("archives") / digest(*identity)[:16]
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            extract(archive, Path(staging) / "content" / safe_name(archive.stem), encoding=encoding)
            try:
                (Path(staging) / "content").rename(folder)
            except OSError:
                if not folder.exists():  # unless another process was quicker
                    raise
    return folder / safe_name(archive.stem)


def extract(
    archive: Path, destination: Path, wanted: str = "", encoding: str | None = None
) -> None:
    """Write the members that match the pattern `wanted`, after checking all of them."""
    destination.mkdir(parents=True, exist_ok=True)
    with _faults_of(archive), zipfile.ZipFile(archive) as opened:
        members = [each for each in opened.infolist() if re.search(wanted, each.filename)]
        names = _names(archive, members, encoding)
        _check(archive, members, names, destination)
        taken: set[str] = set()
        named = zip(members, names, strict=True)
        for member, name in track(named, f"unpacking {archive.name}", len(names), unit="file"):
            if not name.endswith("/"):
                target = destination / _unused(name, taken)
                target.parent.mkdir(parents=True, exist_ok=True)
                # zipfile stops at the declared size, so the check above cannot be cheated.
                with opened.open(member) as source, target.open("wb") as file:
                    shutil.copyfileobj(source, file)


@contextmanager
def _faults_of(archive: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise DamagedArchiveError(
            f"{archive} is damaged ({error}). Download or copy it again."
        ) from error
    except RuntimeError as error:  # a password, or a compression method that Python lacks
        raise InputError(f"cannot unpack {archive} ({error}). Unpack it yourself.") from error


def safe_name(name: str) -> str:
    """Escaped as in a URL, which is how the readers match names anyway."""
    name = _FORBIDDEN.sub(lambda match: f"%{ord(match[0]):02X}", name)
    if _DEVICES.match(name):
        name = f"%{ord(name[0]):02X}{name[1:]}"
    if len(os.fsencode(name)) <= _LONGEST_NAME:
        return name
    # The hash is of the stem, so that a photo and its label file still share theirs.
    stem, suffix = Path(name).stem, quote(Path(name).suffix)[:8]
    start = os.fsencode(stem)[:80].decode(errors="ignore")
    return f"{start}~{hashlib.sha256(os.fsencode(stem)).hexdigest()[:8]}{suffix}"


def _names(archive: Path, members: list[zipfile.ZipInfo], encoding: str | None) -> list[str]:
    """Decoded as one text, since a short name in another encoding may pass for UTF-8."""
    # Line feeds are escaped as safe_name would, so that each name is one line.
    stored = [
        each.orig_filename.partition("\0")[0].replace("\n", "%0A").encode(_DOS)
        for each in filter(_needs_decoding, members)
    ]
    text = decode_text(b"\n".join(stored), f"the list of files in {archive}", encoding)
    decoded = iter(text.split("\n"))
    names = [next(decoded) if _needs_decoding(each) else each.filename for each in members]
    return [name.replace("\\", "/") for name in names]


def _needs_decoding(member: zipfile.ZipInfo) -> bool:
    """Windows writes names in its own code page, and macOS in UTF-8 without saying so."""
    return not member.flag_bits & _IS_UTF8 and not member.filename.isascii()


def _check(
    archive: Path, members: list[zipfile.ZipInfo], names: list[str], destination: Path
) -> None:
    for name in names:
        if re.match(r"/|[A-Za-z]:/", name) or ".." in name.split("/"):
            raise InputError(
                f"{archive} contains the path {name}, which leaves its folder, so it was not "
                "unpacked. Get the file from a source that you trust."
            )
    needed = sum(member.file_size + _BLOCK for member in members)
    free = shutil.disk_usage(destination).free
    if needed > free:
        raise InputError(
            f"{archive} unpacks to {needed >> 20} MB, and the disk has {free >> 20} MB free. "
            "Make room, or set LEAFEDGE_CACHE to a folder on a larger disk."
        )


def _unused(name: str, taken: set[str]) -> Path:
    """Names that differ only in case are one file on Windows and macOS."""
    path = first = Path(*(safe_name(part) for part in name.split("/") if part not in ("", ".")))
    count = 1
    while str(path).lower() in taken:
        count += 1
        path = first.with_name(f"{first.stem}~{count}{first.suffix}")
    taken.add(str(path).lower())
    return path
