"""The random sample of a log that a person checks, so that a survey can allow for mistakes."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from leafedge.formats.scouting import Finding, is_snapshot_name, log_folder, read_findings


def random_sample(log: Path, count: int) -> list[str]:
    """The names of `count` snapshots from each day and named plot, the latest walk first.

    Each thing that a survey counts has the same chance, whatever the model made of it. The sample
    is the same on every call, and a larger one holds a smaller one.
    """
    folder, walks = log_folder(log), defaultdict(set)
    for finding in _one_of_each_thing(log):
        name = finding.snapshot or ""
        if is_snapshot_name(name) and (folder / name).is_file():
            walks[finding.time.astimezone().date(), finding.plot or ""].add(name)
    samples = (heapq.nsmallest(count, walks[key], _lot) for key in sorted(walks, reverse=True))
    return list(dict.fromkeys(name for sample in samples for name in sample))


def _one_of_each_thing(log: Path) -> Iterator[Finding]:
    """A scene's first `ok` finding stands for it. One label cannot check a frame of boxes."""
    chosen = None
    for finding in read_findings(log):
        if finding.boxes is not None:
            continue
        if chosen and (finding.leaf or not finding.same_scene):
            yield chosen
            chosen = None
        if not chosen or (chosen.status != "ok" and finding.status == "ok"):
            chosen = finding
    if chosen:
        yield chosen


def _lot(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="replace")).digest()
