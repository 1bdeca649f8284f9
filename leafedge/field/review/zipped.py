"""Reviewing a zipped log, such as the browser app's history. Its labels go back into the zip."""

import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.formats.archives import unpacked
from leafedge.formats.files import check_writable, hidden_beside
from leafedge.formats.review_labels import LABELLED_FOLDER, LABELS_FILE, read_decisions
from leafedge.formats.scouting import log_folder


@contextmanager
def folder_to_review(path: Path) -> Iterator[Path]:
    """A folder is given as it is, and a zip as its copy in the cache.

    Every command reads that same copy, so labels count even if the review is killed.
    """
    if (folder := log_folder(path)) == path:
        yield path
        return
    root, archive = unpacked(path), path.resolve()
    check_writable(archive.parent, path)
    yield folder
    if read_decisions(folder) or _has_labels(archive):
        _store_labels(folder, root, archive)


def _has_labels(archive: Path) -> bool:
    with zipfile.ZipFile(archive) as opened:
        return any(Path(name).name == LABELS_FILE for name in opened.namelist())


def _store_labels(folder: Path, root: Path, archive: Path) -> None:
    files = [folder / LABELS_FILE, *sorted((folder / LABELLED_FOLDER).glob("*/*"))]
    added = {file.relative_to(root).as_posix(): file for file in files}
    partial = hidden_beside(archive, "partial")
    try:
        with zipfile.ZipFile(archive) as old, zipfile.ZipFile(partial, "w") as new:
            for member in old.infolist():
                if member.filename not in added:
                    new.writestr(member, old.read(member))
            for name, file in added.items():
                new.write(file, name)
        shutil.copymode(archive, partial)
        partial.replace(archive)
    except OSError as error:
        raise InputError(
            f"cannot add the labels to {archive}: {error.strerror}. "
            f"The log with its labels is in {folder}: copy that folder to keep them."
        ) from error
    finally:
        partial.unlink(missing_ok=True)
    shutil.rmtree(root.parent)  # the cached copy of the old zip
