"""The labels that a person gave in `review`: a header line, then one line per decision.

A scouting log holds them itself, with a copy of each labelled snapshot. Any other folder is the
user's, and may be read-only, so its labels are kept in leafedge's data folder.
"""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec

from leafedge._support.errors import InputError
from leafedge.formats.documents import DocumentFormat, digest, timestamp
from leafedge.formats.files import write_atomically
from leafedge.formats.journal import Journal, whole_records
from leafedge.formats.scouting import is_log, log_folder
from leafedge.formats.taxonomy.labels import snake_case

LABELS_FILE = "labels.jsonl"
LABELLED_FOLDER = "labelled"  # in a log: copies of its labelled snapshots, under the same paths


@dataclass(frozen=True)
class Header:
    """Its version also covers the lines of decisions."""

    created: str
    folder: str  # where the photos were. It is only there for a person to read.


@dataclass(frozen=True, kw_only=True)
class Decision:
    """A photo's last decision holds. One that neither labels nor skips undoes the earlier ones."""

    time: str
    photo: str  # its path from the reviewed folder
    label: str | None = None
    sha256: str | None = None  # so that a label never passes to another photo of the same name
    skipped: bool = False


LABELS = DocumentFormat("labels", 1, Header)


def labels_path(folder: Path) -> Path:
    """Where the labels of `folder` are, or would be. A user may have copied them into it."""
    if is_log(folder) or LABELS.is_format_of(folder / LABELS_FILE):
        return folder / LABELS_FILE
    folder = folder.resolve()
    data_home = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    name = f"{snake_case(folder.name)[:50]}-{digest(folder)[:12]}.jsonl"
    return data_home / "leafedge/labels" / name


def read_decisions(folder: Path) -> dict[str, Decision]:
    """By photo, for those that are labelled or skipped. This writes nothing."""
    path = labels_path(log_folder(folder))
    if not os.path.isfile(path):  # noqa: PTH113 (a home may be unreadable)
        return {}
    with path.open("rb") as file:
        LABELS.loads(file.readline(), path)
        last = {each.photo: each for each in whole_records(file, _decode, path)}
    return {photo: each for photo, each in last.items() if each.label or each.skipped}


def read_labels(folder: Path) -> dict[str, str]:
    return {photo: each.label for photo, each in read_decisions(folder).items() if each.label}


class LabelWriter:
    def __init__(self, folder: Path) -> None:
        self.path = labels_path(folder)
        if not self.path.exists():
            header = LABELS.dumps(Header(timestamp(), str(folder.resolve())))
            write_atomically(self.path, json.dumps(json.loads(header)).encode() + b"\n")
        try:
            self._journal = Journal(self.path)
        except BlockingIOError as error:
            raise InputError(
                f"{folder} is already being reviewed. Open that page, or stop that review first."
            ) from error

    def append(self, decision: Decision) -> None:
        self._journal.append(json.dumps(asdict(decision)).encode())

    def close(self) -> None:
        self._journal.close()


def _decode(line: bytes) -> Decision:
    # Unlike msgspec's, this JSON can hold a file's name that is not UTF-8.
    return msgspec.convert(json.loads(line), Decision)
