"""Knows the photos and videos that a log already holds, so that a second run adds them no more."""

import hashlib
from collections import Counter
from functools import lru_cache
from pathlib import Path

from leafedge.field.camera.sources.frames import Frame
from leafedge.formats.scouting import read_findings

_SAMPLE = 1 << 20


@lru_cache(maxsize=1)
def _digest(path: Path, size: int, modified_ns: int) -> str:
    with path.open("rb") as file:
        start = file.read(_SAMPLE)
        file.seek(max(0, size - _SAMPLE))
        return hashlib.sha256(b"%d" % size + start + file.read()).hexdigest()[:16]


def source_id(path: Path) -> str:
    """From a file's size and both its ends, so it outlasts a move, and a long video is quick."""
    status = path.stat()
    return _digest(path, status.st_size, status.st_mtime_ns)


class EarlierRuns:
    def __init__(self, folder: Path) -> None:
        self._photos: Counter[object] = Counter()
        self._video_ends: dict[object, tuple[float, float]] = {}  # the last position and its time
        for finding in read_findings(folder):
            time = finding.time.timestamp()
            # Early findings have no id. A photo is then known by its name and its time.
            name = Path(finding.source).name
            if finding.position_s is None:
                self._photos[finding.source_id or (name, round(time, 3))] += 1
            else:  # leaves are not logged in the order of their best views
                key, end = finding.source_id or name, (finding.position_s, time)
                self._video_ends[key] = max(end, self._video_ends.get(key, end))

    def has_logged(self, frame: Frame, file: Path) -> bool:
        """Ask once per photo. A video that was interrupted goes on after its last finding."""
        if frame.path:
            for key in source_id(file), (file.name, round(frame.time.timestamp(), 3)):
                if self._photos[key]:
                    self._photos[key] -= 1
                    return True
            return False
        end, _ = self._video_ends.get(source_id(file), (-1, 0))
        # An early finding's time is that of its run, so a file that is newer is another video.
        early_end, run_time = self._video_ends.get(file.name, (-1, 0))
        if run_time >= file.stat().st_mtime:
            end = max(end, early_end)
        return round(frame.position_s or 0, 3) <= end
