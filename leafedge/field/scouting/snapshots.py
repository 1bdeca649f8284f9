"""A scouting log's pictures, of which the oldest make way for new ones."""

import contextlib
import os
import re
import shutil
from collections import deque
from collections.abc import Iterable
from datetime import datetime, timezone
from pathlib import Path

from PIL import Image

from leafedge._support.errors import InputError
from leafedge.formats.files import on_disk, write_atomically
from leafedge.formats.journal import sync_folder
from leafedge.formats.scouting import SNAPSHOTS_FOLDER, UNSURE_FOLDER
from leafedge.formats.taxonomy.labels import crop_of, disease_of, snake_case
from leafedge.imaging.draw import encode

_OUR_NAME = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}-.*\.jpg")
_LEFT_FREE = 16 * 10**6  # for the findings themselves, and for the system


class Snapshots:
    """Photos that a person has sorted into class folders are theirs: not counted, never deleted."""

    def __init__(self, folder: Path, labels: Iterable[str]) -> None:
        self._folder = folder
        self._kept: dict[str, deque[tuple[str, int]]] = {}  # names and sizes, oldest first
        self._bytes: dict[str, int] = {}
        for part in (SNAPSHOTS_FOLDER, UNSURE_FOLDER):
            for partial in (folder / part).glob(".*.jpg.*.partial"):  # left by a power cut
                partial.unlink()
            files = (path for path in (folder / part).glob("*") if _OUR_NAME.fullmatch(path.name))
            found = sorted(
                (path.stat().st_mtime_ns, path.name, path.stat().st_size) for path in files
            )
            self._kept[part] = deque((name, on_disk(size)) for _, name, size in found)
            self._bytes[part] = sum(size for _, size in self._kept[part])
        with contextlib.suppress(OSError):  # a full disk is reported with the first finding
            for label in labels:
                crop, disease = snake_case(crop_of(label)), snake_case(disease_of(label))
                (folder / UNSURE_FOLDER / crop / disease).mkdir(parents=True, exist_ok=True)

    def save(
        self, part: str, image: Image.Image, time: datetime, label: str, room: int
    ) -> str | None:
        """Its path from the log's folder, or None if it does not fit `room` or the disk."""
        jpeg = encode(image, "JPEG", quality=90)
        size = on_disk(len(jpeg))
        # `data` reads the time in a name, to keep a burst of frames in one split.
        stamp = f"{time.astimezone(timezone.utc):%Y%m%d-%H%M%S}"
        name = f"{stamp}-{os.urandom(3).hex()}-{snake_case(label)[:50]}.jpg"
        if size > room:
            return None
        try:
            self.shrink_to(room - size)
            if shutil.disk_usage(self._folder).free < size + _LEFT_FREE:
                return None
            write_atomically(self._folder / part / name, jpeg)
        except (OSError, InputError):
            return None
        sync_folder(self._folder / part)
        self._kept[part].append((name, size))
        self._bytes[part] += size
        return f"{part}/{name}"

    def shrink_to(self, room: int) -> None:
        """Takes from the fuller folder, so that a flood of unsure frames spares the evidence."""
        while sum(self._bytes.values()) > max(0, room):
            part = max(self._bytes, key=self._bytes.__getitem__)
            name, size = self._kept[part].popleft()
            self._bytes[part] -= size
            (self._folder / part / name).unlink(missing_ok=True)
