"""Reads scouting logs as a survey counts them: with corrections, and with no finding twice."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from itertools import chain
from pathlib import Path

from leafedge.formats.review_labels import LABELLED_FOLDER, read_labels
from leafedge.formats.scouting import (
    UNSURE_FOLDER,
    Finding,
    Position,
    is_snapshot_name,
    log_folder,
    read_findings,
)
from leafedge.formats.taxonomy.healthy import is_healthy
from leafedge.formats.taxonomy.labels import crop_of

Answer = frozenset[str] | None  # labels, of which a detector may find none. None is unsure.

_LIVE_SOURCE = re.compile(r"(pi|jetson)(:\d+)?|USB camera \d+|/dev/.*|\w+://.*|the \w+ stream")


@dataclass(slots=True)
class Sighting:
    """A finding, without what a survey does not need."""

    log: Path  # its folder
    time: datetime
    position: Position | None
    plot: str | None
    video: str | None  # what its frame is from, or None for a photo
    scene: int
    predicted: Answer
    reviewed: str | None
    is_new_site: bool
    is_detection: bool
    snapshot: str | None

    @property
    def answer(self) -> Answer:
        if self.reviewed:
            return frozenset([self.reviewed])
        return None if self.is_new_site else self.predicted

    @property
    def day(self) -> date:
        """By the sun where it has a position, so that no time zone splits a morning's walk."""
        if not self.position:
            return self.time.astimezone().date()
        return (self.time + timedelta(hours=self.position[0] / 15)).date()

    def snapshot_file(self) -> Path | None:
        """None if the size limit has deleted it. No link is followed out of the log."""
        if not self.snapshot or not is_snapshot_name(self.snapshot):
            return None
        folders = self.log / LABELLED_FOLDER, self.log, self.log / UNSURE_FOLDER
        names = self.snapshot, self.snapshot, f"{self.reviewed}/{Path(self.snapshot).name}"
        files = (folder / name for folder, name in zip(folders, names, strict=True))
        return next((file for file in files if file.is_file() and file.resolve() == file), None)


def read_sightings(logs: Sequence[Path]) -> list[Sighting]:
    """Where logs overlap, as two exports of one history do, the later log's finding counts."""
    kept: dict[object, Sighting] = {}
    for number, log in enumerate(logs):
        own: dict[object, Sighting] = {}
        for key, sighting in _read_log(log, first_scene=number << 32):
            if earlier := kept.get(key):
                sighting.reviewed = sighting.reviewed or earlier.reviewed
            own[(key, len(own)) if key in own else key] = sighting
        kept |= own
    sightings = list(kept.values())
    # A detector that knows healthy leaves finds nothing only where there is no leaf.
    detected = {label for each in sightings if each.is_detection for label in each.predicted or ()}
    if any(map(is_healthy, detected)):
        return [each for each in sightings if each.answer != frozenset()]
    return sightings


def _read_log(log: Path, first_scene: int) -> Iterator[tuple[object, Sighting]]:
    """Each with a key that is the same for the same finding in another log."""
    folder = log_folder(log).resolve()
    labels = _sorted_by_hand(folder) | read_labels(log)
    answers: dict[Answer, Answer] = {}  # so that equal ones share their memory
    unchecked: dict[str, list[Sighting]] = {}  # by crop
    scene = first_scene
    for finding in read_findings(log):
        scene += not finding.same_scene
        source = finding.source_id or finding.source
        is_frame = finding.is_frame or finding.position_s is not None
        time = finding.time if finding.time.tzinfo else finding.time.astimezone()
        sighting = Sighting(
            log=folder,
            time=time.astimezone(timezone.utc),
            position=finding.position,
            plot=finding.plot,
            video=source if is_frame or _LIVE_SOURCE.fullmatch(finding.source) else None,
            scene=scene,
            predicted=answers.setdefault(answer := _predicted(finding), answer),
            reviewed=labels.get(finding.snapshot or ""),
            is_new_site=finding.site == "new",
            is_detection=finding.boxes is not None,
            snapshot=finding.snapshot,
        )
        if finding.site == "unchecked":
            unchecked.setdefault(crop_of(finding.label), []).append(sighting)
        elif finding.site == "known":
            unchecked.pop(crop_of(finding.label), None)
        else:  # the verdict needs 20 views, and holds for those that got none of their own
            for earlier in chain.from_iterable(unchecked.values()):
                earlier.is_new_site = _walk(earlier) == _walk(sighting)
            unchecked.clear()
        yield (sighting.time, source, finding.position_s, finding.plot), sighting


def _walk(sighting: Sighting) -> object:
    return sighting.video, sighting.day, sighting.plot


def _sorted_by_hand(folder: Path) -> dict[str, str]:
    """The labels of the unsure snapshots that a person moved into a class's folder."""
    return {
        f"{UNSURE_FOLDER}/{path.name}": f"{path.parent.parent.name}/{path.parent.name}"
        for path in (folder / UNSURE_FOLDER).glob("*/*/*.jpg")
    }


def _predicted(finding: Finding) -> Answer:
    """One diseased leaf makes a frame diseased. One in doubt keeps it from being healthy."""
    if finding.status != "ok":
        return None
    if finding.boxes is None:
        return frozenset([finding.label])
    sure = frozenset(box.label for box in finding.boxes if box.status == "ok")
    if diseases := frozenset(label for label in sure if not is_healthy(label)):
        return diseases
    return sure if all(box.status == "ok" for box in finding.boxes) else None
