"""Where a review's labels go. Those of a zipped log, such as an app's history, go into the zip."""

import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.formats.archives import unpacked
from leafedge.formats.files import check_writable, hidden_beside
from leafedge.formats.review_labels import (
    LABELLED_FOLDER,
    LABELS_FILE,
    LabelWriter,
    labels_path,
    pending_path,
    read_labels,
)
from leafedge.formats.scouting import is_snapshot_name, log_folder


@contextmanager
def folder_to_review(path: Path) -> Iterator[tuple[Path, LabelWriter]]:
    """A folder is given as it is, and a zip as its copy in the cache."""
    if (folder := log_folder(path)) == path:
        if not path.is_dir():
            raise InputError(f"{path} is not a folder. Give a scouting log or a folder of photos.")
        with closing(LabelWriter(path, labels_path(path))) as writer:
            yield path, writer
        return
    root, archive = unpacked(path), path.resolve()
    check_writable(archive.parent, path)
    with closing(LabelWriter(path, pending_path(folder))) as writer:
        yield folder, writer
        if len(writer.path.read_bytes().splitlines()) > 1:
            _store_labels(folder, folder.relative_to(root), writer.path, archive)
            shutil.rmtree(root.parent)  # the cached copy of the old zip
        writer.path.unlink()


def _store_labels(folder: Path, within: Path, pending: Path, archive: Path) -> None:
    labels, lines = (within / LABELS_FILE).as_posix(), pending.read_bytes()
    partial = hidden_beside(archive, "partial")
    try:
        with zipfile.ZipFile(archive) as old, zipfile.ZipFile(partial, "w") as new:
            names = set(old.namelist())
            if labels in names:
                lines = b"\n".join([*old.read(labels).splitlines(), lines.partition(b"\n")[2]])
            for member in old.infolist():
                if member.filename != labels:
                    new.writestr(member, old.read(member))
            new.writestr(labels, lines)
            for name in filter(is_snapshot_name, read_labels(folder)):
                copy = (within / LABELLED_FOLDER / name).as_posix()
                if copy not in names and (folder / name).is_file():
                    new.write(folder / name, copy)
        shutil.copymode(archive, partial)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(archive)
    except OSError as error:
        raise InputError(
            f"cannot add the labels to {archive}: {error.strerror}. They still count on this "
            "machine, and the next review of that zip adds them."
        ) from error
    finally:
        partial.unlink(missing_ok=True)
