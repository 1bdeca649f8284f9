"""One review of a folder: its photos, the model's answers, and what a person decides."""

import hashlib
import logging
import threading
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from leafedge._support.errors import InputError, LeafedgeError
from leafedge.field.review.ordering import next_to_label
from leafedge.formats.documents import digest, timestamp
from leafedge.formats.files import sha256_of, write_atomically
from leafedge.formats.journal import sync_folder
from leafedge.formats.review_labels import LABELLED_FOLDER, Decision, LabelWriter, read_decisions
from leafedge.formats.scouting import (
    SNAPSHOTS_FOLDER,
    UNSURE_FOLDER,
    Finding,
    is_log,
    read_findings,
)
from leafedge.formats.taxonomy.crops import known_disease, known_labels
from leafedge.formats.taxonomy.labels import crop_of, snake_case, words
from leafedge.formats.taxonomy.resolve import canonical_crop
from leafedge.formats.taxonomy.signs import spelled_out
from leafedge.imaging.decode import decode
from leafedge.imaging.file_types import is_photo
from leafedge.runtime.batch import find_images
from leafedge.runtime.prediction import Prediction
from leafedge.runtime.predictor import Predictor

log = logging.getLogger(__name__)

POOL = 1000  # unlabelled photos that the order chooses among. It bounds time and memory.
MAX_NAME_LENGTH = 60  # of a crop or a disease
_TURNS = {"unsure": 0, "ok": 1, "retake": 2}  # where there is nothing more to go by


@dataclass(eq=False)
class Photo:
    id: str
    name: str  # its path from the reviewed folder
    finding: Finding | None = None  # what the camera logged
    prediction: Prediction | None = None  # by the review's own model
    label: str | None = None
    skipped: bool = False
    is_unreadable: bool = False

    @property
    def answer(self) -> Prediction | Finding | None:
        return self.prediction or self.finding

    @property
    def is_waiting(self) -> bool:
        return not (self.label or self.skipped or self.is_unreadable)


class Review:
    """Any thread may call it. The model works through the photos on a thread of its own."""

    def __init__(self, folder: Path, predictor: Predictor | None, crop: str | None) -> None:
        self.folder, self._predictor, self._is_log = folder, predictor, is_log(folder)
        self.crop = canonical_crop(crop) if crop else None
        if crop and not self.crop:
            raise InputError(f"--crop takes the name of a crop, such as maize, not {crop}")
        found = _snapshots(folder) if self._is_log else _photos(folder)
        # By id they are shuffled, so the first ones are a fair sample of a big folder.
        self.photos = {photo.id: photo for photo in sorted(found, key=lambda photo: photo.id)}
        self._model_labels = set(predictor.labels if predictor else self._logged_labels())
        self._restore(read_decisions(folder))
        self._writer = LabelWriter(folder)
        self.labels_path = self._writer.path
        self._writing, self._closed = threading.Lock(), threading.Event()
        self._backlog = self._pool() if predictor else []
        self._worker = threading.Thread(target=self._work, daemon=True)
        self._worker.start()

    def close(self) -> None:
        self._closed.set()
        self._worker.join()
        with self._writing:
            self._writer.close()

    def progress(self) -> tuple[int, int]:
        """How many photos the model has seen, of those that it is to see."""
        done = sum(bool(each.prediction or each.is_unreadable) for each in self._backlog)
        return done, len(self._backlog)

    def counts(self) -> Counter[str]:
        return Counter(photo.label for photo in self.photos.values() if photo.label)

    def classes(self) -> list[str]:
        """The model's and the person's. A crop that the model lacks gets its built-in ones."""
        own = self._model_labels | self.counts().keys()
        new_crops = {self.crop, *map(crop_of, own)} - set(map(crop_of, self._model_labels))
        healthy = {f"{crop}/healthy" for crop in new_crops if crop}
        return sorted(own | healthy | {c for c in known_labels() if crop_of(c) in new_crops})

    def next_photo(self) -> Photo | None:
        """The one whose label would teach the most, of those that the model has seen so far."""
        while photo := self._most_instructive() or self._any_waiting():
            self.examine(photo)
            if not photo.is_unreadable:
                return photo
        return None

    def examine(self, photo: Photo) -> None:
        """Runs the model on it if that is still to do, and notices a file that cannot be read."""
        try:
            if self._predictor and not photo.prediction:
                is_known = any(crop_of(label) == self.crop for label in self._model_labels)
                crop = self.crop if is_known else None
                photo.prediction = self._predictor.predict(self.path_of(photo), crop=crop)
            else:
                decode(self.path_of(photo), min_side=1)
        except LeafedgeError as error:
            photo.is_unreadable = True
            log.warning(f"{self.folder / photo.name} is left out: {error}")

    def path_of(self, photo: Photo) -> Path:
        copy = self.folder / LABELLED_FOLDER / photo.name
        return copy if self._is_log and copy.exists() else self.folder / photo.name

    def decide(self, photo: Photo, label: str | None, skipped: bool = False) -> None:
        """When this returns, the decision is on the disk. With neither, it undoes the last."""
        if label is not None and label not in self._model_labels:
            label = clean_label(label)
        skipped = skipped and not label
        with self._writing:
            # A photo that has gone can still be skipped.
            content = self.path_of(photo).read_bytes() if label else b""
            if label and self._is_log:
                self._keep(photo, content)
            sha256 = hashlib.sha256(content).hexdigest() if label else None
            self._writer.append(
                Decision(
                    time=timestamp(), photo=photo.name, sha256=sha256, label=label, skipped=skipped
                )
            )
            photo.label, photo.skipped = label, skipped

    def _keep(self, photo: Photo, content: bytes) -> None:
        """Copies a snapshot out of the reach of the log's size limit."""
        copy = self.folder / LABELLED_FOLDER / photo.name
        if not copy.exists():
            write_atomically(copy, content)
            for folder in copy.parents[:3]:
                sync_folder(folder)

    def _restore(self, decisions: dict[str, Decision]) -> None:
        for photo in self.photos.values():
            decision = decisions.get(photo.name)
            if decision and decision.label and sha256_of(self.path_of(photo)) != decision.sha256:
                log.warning(f"{self.folder / photo.name} has changed, so it needs a label again")
            elif decision:
                photo.label, photo.skipped = decision.label, decision.skipped

    def _logged_labels(self) -> set[str]:
        """The camera made a folder for each of its model's classes, and the user may add more."""
        folders = (self.folder / UNSURE_FOLDER).glob("*/*") if self._is_log else ()
        labels = {f"{path.parent.name}/{path.name}" for path in folders if path.is_dir()}
        labels |= {each.finding.label for each in self.photos.values() if each.finding}
        return labels - {""}  # which a detector that found nothing leaves

    def _pool(self) -> list[Photo]:
        waiting = [photo for photo in self.photos.values() if photo.is_waiting]
        return [photo for photo in self.photos.values() if photo.label] + waiting[:POOL]

    def _work(self) -> None:
        for photo in self._backlog:
            if self._closed.is_set():
                return
            if not photo.prediction and not photo.is_unreadable:
                self.examine(photo)

    def _most_instructive(self) -> Photo | None:
        """Of the photos that a classifier has seen. Those to retake teach little, and come last."""
        pool = [
            (photo, answer)
            for photo in self._pool()
            if (answer := photo.prediction)
            and answer.probabilities
            and (photo.label or answer.status != "retake")
        ]
        features = [getattr(answer, "features", None) for _, answer in pool]
        row = next_to_label(
            np.array([list(answer.probabilities.values()) for _, answer in pool]),
            None if any(each is None for each in features) else np.array(features),
            {row: photo.label for row, (photo, _) in enumerate(pool) if photo.label},
        )
        return None if row is None else pool[row][0]

    def _any_waiting(self) -> Photo | None:
        waiting = (photo for photo in self.photos.values() if photo.is_waiting)
        return min(waiting, key=lambda p: _TURNS[p.answer.status] if p.answer else 0, default=None)


def clean_label(text: str) -> str:
    """What a person typed, as `crop/disease` in the spelling that datasets are read in."""
    crop, _, disease = text.partition("/")
    if not words(crop) or not words(disease):
        raise InputError("A class needs both a crop and a disease name.")
    if max(len(crop), len(disease)) > MAX_NAME_LENGTH:
        raise InputError(f"A name can have at most {MAX_NAME_LENGTH} characters.")
    crop = canonical_crop(crop)
    disease = spelled_out(disease)
    return f"{crop}/{known_disease(crop, words(disease)) or snake_case(disease)}"


def _photos(folder: Path) -> list[Photo]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a scouting log or a folder of photos.")
    folder = folder.resolve()
    paths = find_images([folder])
    if logs := sorted(filter(is_log, {path.parent.parent for path in paths})):
        raise InputError(f"{logs[0]} is a scouting log. Review each log by itself.")
    return [_photo(folder, path.relative_to(folder).as_posix()) for path in paths]


def _snapshots(folder: Path) -> list[Photo]:
    """Without those that were sorted by hand. A camera makes no links, so none is followed."""
    folder = folder.resolve()
    sorted_by_hand = {path.name for path in (folder / UNSURE_FOLDER).glob("*/**/*")}
    names = {
        f"{part}/{path.name}"
        for root in (folder, folder / LABELLED_FOLDER)
        for part in (SNAPSHOTS_FOLDER, UNSURE_FOLDER)
        for path in (root / part).glob("[!.]*")
        if path.name not in sorted_by_hand and path.resolve() == path and is_photo(path)
    }
    findings = {each.snapshot: each for each in read_findings(folder) if each.snapshot in names}
    if not names:
        raise InputError(f"{folder} has no snapshots to review. `leafedge camera --log` adds them.")
    return [_photo(folder, name, findings.get(name)) for name in names]


def _photo(folder: Path, name: str, finding: Finding | None = None) -> Photo:
    """With the folder in its id, a page left open cannot label a file of another folder."""
    return Photo(digest(folder, name)[:16], name, finding)
