"""A finished run's photos, with those that the user relocates or adds."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from leafedge.data.duplicates.fingerprints import find_seen, pack_fingerprints
from leafedge.data.duplicates.scan import scan_photos
from leafedge.data.load import load_manifest
from leafedge.data.options import DataOptions
from leafedge.data.sources import parse_spec
from leafedge.formats.manifest import MANIFEST_FILE, Manifest, Photo
from leafedge.formats.model import ModelSpec
from leafedge.formats.run import FINGERPRINTS_FILE, read_run
from leafedge.imaging.file_types import is_photo

log = logging.getLogger(__name__)


def run_photos(
    run: Path, data: Sequence[str], options: DataOptions, adapted: ModelSpec | None = None
) -> Manifest:
    """The run keeps its splits. A folder of loose photos joins training, without labels."""
    model = adapted or read_run(run).model
    task, options = model.task, replace(options, task=model.task, model_labels=model.labels)
    own = Manifest.load(run) if (run / MANIFEST_FILE).is_file() else Manifest((), task)
    loose = {spec: _loose_photos(spec) for spec in data}
    labelled = [spec for spec in data if not loose[spec]]
    given = load_manifest(labelled, options) if labelled else Manifest(())
    offered = [*given.photos, *(photo for photos in loose.values() for photo in photos)]

    places = {photo.id: photo.path for photo in given.left_out}
    places |= {photo.id: photo.path for photo in offered}
    relocated = [replace(photo, path=places.get(photo.id, photo.path)) for photo in own.photos]
    found = [photo for photo in relocated if photo.path.is_file()]
    if missing := len(relocated) - len(found):
        log.warning(
            f"{missing} of the run's photos have been moved or deleted, and are not used. To use "
            "them, give the current path of their datasets."
        )
    known = {photo.id for photo in own.photos} | {photo.id for photo in own.left_out}
    added = _without_leaks(run, found, [photo for photo in offered if photo.id not in known])
    synthetic = tuple({*own.synthetic_regions, *given.synthetic_regions})
    return Manifest((*found, *added), task, synthetic_regions=synthetic)


def _without_leaks(run: Path, own: list[Photo], added: list[Photo]) -> list[Photo]:
    if not added:
        return []
    copies = find_seen(pack_fingerprints(own), added)
    tested = [photo for photo in added if photo.split == "test"]
    copies |= find_seen((run / FINGERPRINTS_FILE).read_bytes(), tested)
    held_out = pack_fingerprints(photo for photo in added if photo.split != "train")
    copies |= find_seen(held_out, [photo for photo in added if not photo.label and not photo.boxes])
    if copies:
        log.info(f"{len(copies)} added photos are left out as copies of photos already in use")
    return [photo for photo in added if photo.id not in copies]


def _loose_photos(spec: str) -> list[Photo]:
    name, folder = parse_spec(spec)
    if not folder.is_dir():
        return []
    entries = [path for path in sorted(folder.resolve().iterdir()) if not path.name.startswith(".")]
    if not all(is_photo(path) or path.suffix == ".db" for path in entries):
        return []
    scans, faults = scan_photos(path for path in entries if path.suffix != ".db")
    for path, reason in faults.items():
        log.warning(f"{path} is skipped: {reason}")
    region = name or folder.resolve().name
    return [
        Photo(scan.id, path, region, split="train", group=scan.id) for path, scan in scans.items()
    ]
