"""A scouting log that phones add to. It names every file itself, and never deletes one."""

import hashlib
import shutil
import threading
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from leafedge.formats.files import on_disk, write_atomically
from leafedge.formats.journal import sync_folder
from leafedge.formats.review_labels import (
    LABELLED_FOLDER,
    LABELS_FILE,
    Decision,
    LabelWriter,
    read_decisions,
    read_labels,
)
from leafedge.formats.scouting import (
    LOG_FILE,
    SCOUTING_LOG,
    SNAPSHOTS_FOLDER,
    UNSURE_FOLDER,
    Finding,
    LogWriter,
    read_findings,
)

_LEFT_FREE = 100 * 10**6  # of the disk, for `adapt` and for the system
_RECORD_BYTES = 2000  # about, of a finding's line or a label's


class InboxFullError(Exception):
    pass


class Inbox:
    """Any thread may call it. A finding is known by its `source_id`, its photo's checksum."""

    def __init__(self, folder: Path, max_bytes: float) -> None:
        self._folder, self._max_bytes = folder, max_bytes
        self._writer, self._lock = LogWriter(folder, "--inbox"), threading.Lock()
        # Phones send everything again to another inbox at the same address.
        self.id = SCOUTING_LOG.read(folder / LOG_FILE).created
        self._snapshots = {each.source_id: each.snapshot for each in read_findings(folder)}
        self._bytes = self._measure()

    def __contains__(self, source_id: str) -> bool:
        return source_id in self._snapshots

    def classes(self) -> list[str]:
        return sorted(set(read_labels(self._folder).values()))

    def add(self, source_id: str, finding: Finding, jpeg: bytes) -> None:
        """When this returns, it survives a power cut. One that is here already stays as it is."""
        part = SNAPSHOTS_FOLDER if finding.status == "ok" else UNSURE_FOLDER
        # `data` reads the time in a name, to keep a burst of photos in one split.
        stamp = f"{finding.time.astimezone(timezone.utc):%Y%m%d-%H%M%S}"
        name = f"{part}/{stamp}-{hashlib.sha256(source_id.encode()).hexdigest()[:20]}.jpg"
        with self._lock:
            if source_id in self:
                return
            self._reserve(on_disk(len(jpeg)) + max(_RECORD_BYTES, len(repr(finding))))
            self._write(name, jpeg)
            self._writer.append(replace(finding, snapshot=name, source_id=source_id))
            self._snapshots[source_id] = name

    def label(self, source_id: str, label: str | None, time: datetime) -> None:
        """None takes a label back. It never overrides a later decision, such as a reviewer's."""
        photo = self._snapshots[source_id] or ""
        stamp = time.astimezone(timezone.utc).isoformat(timespec="milliseconds")
        # The file is locked only for a moment, so that `review` can open it.
        with self._lock, closing(LabelWriter(self._folder, self._folder / LABELS_FILE)) as writer:
            last = read_decisions(self._folder).get(photo)
            if (last.time >= stamp) if last else not label:
                return
            copy = f"{LABELLED_FOLDER}/{photo}"
            files = [each for each in (self._folder / copy, self._folder / photo) if each.is_file()]
            if not files:  # a person deleted it, or sorted it into a class folder
                return
            jpeg = files[0].read_bytes()
            needs_copy = files[0] != self._folder / copy
            self._reserve(_RECORD_BYTES + needs_copy * on_disk(len(jpeg)))
            if needs_copy:
                self._write(copy, jpeg)
            checksum = hashlib.sha256(jpeg).hexdigest() if label else None
            writer.append([Decision(time=stamp, photo=photo, label=label, sha256=checksum)])

    def close(self) -> None:
        self._writer.close()

    def _write(self, name: str, jpeg: bytes) -> None:
        write_atomically(self._folder / name, jpeg)
        for folder in Path(name).parents:
            sync_folder(self._folder / folder)

    def _reserve(self, size: int) -> None:
        if self._bytes + size > self._max_bytes:
            self._bytes = self._measure()  # a person may have made room
        if self._bytes + size > self._max_bytes:
            raise InboxFullError("The inbox is full. Make room in it, or raise --inbox-max-mb.")
        if shutil.disk_usage(self._folder).free < size + _LEFT_FREE:
            raise InboxFullError("The disk of the inbox is full. Make room on it.")
        self._bytes += size

    def _measure(self) -> int:
        files = (each for each in self._folder.rglob("*") if each.is_file())
        return sum(on_disk(each.stat().st_size) for each in files)
