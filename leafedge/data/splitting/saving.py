"""`data split` and `data pack`: a split that is written down, and can be extended later."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge._support.progress import track
from leafedge.data.dataset import Dataset, Sample, photo_labels
from leafedge.data.duplicates.scan import scan_photos
from leafedge.data.load import split_datasets, with_patches_cut
from leafedge.data.options import DataOptions
from leafedge.data.sources import read_datasets, refuse_writing_into, stored_sample
from leafedge.formats.files import check_output, sha256_of, updating
from leafedge.formats.folders import check_replaceable, staged_folder
from leafedge.formats.manifest import MANIFEST, MANIFEST_FILE, LeftOut, Manifest, Photo
from leafedge.imaging.file_types import IMAGE_SUFFIXES

log = logging.getLogger(__name__)
PACK = "test pack"


def manifest_path(destination: Path) -> Path:
    return destination / MANIFEST_FILE if destination.is_dir() else destination


def write_split(
    specs: Sequence[str], options: DataOptions, destination: Path, extend: Path | None = None
) -> Manifest:
    """For `patches` it lists whole photos, so that it outlives the cache that holds the cuts."""
    destination = manifest_path(destination)
    refuse_writing_into(specs, destination)
    check_output(destination, "a manifest", MANIFEST.is_format_of, "--out")
    with updating(destination) if extend else nullcontext():
        earlier = Manifest.load(extend) if extend else None
        manifest = _split(specs, options, earlier)
        if extend and Manifest.load(extend) != earlier:  # by a writer that no lock held back
            raise InputError(f"{extend} was changed while this ran. Run the command again.")
        manifest.save(destination)
    return manifest


def _split(specs: Sequence[str], options: DataOptions, earlier: Manifest | None) -> Manifest:
    in_use = (
        {label for photo in earlier.photos for label in photo_labels(photo)} if earlier else set()
    )
    datasets = read_datasets(specs, replace(options, manifest_labels=tuple(in_use)))
    if earlier:
        return _extended(earlier, datasets, options)
    return split_datasets(datasets, _with_task(datasets, options))


def pack_test_sets(specs: Sequence[str], options: DataOptions, destination: Path) -> Manifest:
    refuse_writing_into(specs, destination)
    check_replaceable(destination, PACK)
    datasets = read_datasets(specs, options)
    manifest = split_datasets(datasets, _with_task(datasets, options))
    tested = replace(manifest, photos=tuple(manifest.in_split("test")))
    return write_pack(with_patches_cut(tested), destination)


def _with_task(datasets: list[Dataset], options: DataOptions) -> DataOptions:
    """Photos that have only boxes can be split without --task."""
    has_labels = any(sample.label for each in datasets for sample in each.samples)
    if options.needs_boxes or has_labels:
        return options
    return replace(options, task=datasets[0].stored_task or "detect")


def _extended(earlier: Manifest, datasets: list[Dataset], options: DataOptions) -> Manifest:
    if any(photo.source for photo in earlier.photos):
        raise InputError("--extend needs the manifest that `data split` wrote, not one of patches")
    away = [
        Photo(each.id, each.path, each.region, split=each.split)
        for each in earlier.left_out
        if each.split
    ]
    left_out = _keep_left_out(earlier, datasets)
    missing = _carry_over(earlier, datasets)
    present = {sample.scan.id for each in datasets for sample in each.samples}
    left_out += [each for each in earlier.left_out if each.split and each.id not in present]
    if missing:
        log.warning(
            "%d photos of the earlier manifest are gone, such as %s. If they come back, they "
            "return to the same splits.",
            len(missing),
            missing[0].path,
        )
    if not options.needs_boxes:
        options = replace(options, task=earlier.task)
    manifest = split_datasets(datasets, options, [*earlier.photos, *away])
    return replace(
        manifest,
        left_out=tuple(dict.fromkeys((*left_out, *missing, *manifest.left_out))),
        synthetic_regions=tuple(sorted({*earlier.synthetic_regions, *manifest.synthetic_regions})),
    )


def _keep_left_out(earlier: Manifest, datasets: list[Dataset]) -> list[LeftOut]:
    """Neither a copy that was left out nor an earlier file under a second name is a new photo."""
    copies = [each for each in earlier.left_out if not each.split]
    gone = {(each.region, each.id) for each in copies}
    labels = defaultdict(set)
    for photo in earlier.photos:
        labels[photo.region, photo.id, photo.path.name].add(photo.label)

    def is_earlier(sample: Sample) -> bool:
        found = labels.get((sample.region, sample.scan.id, sample.path.name), set())
        return sample.label in found or None in found

    for dataset in datasets:
        held = {each.scan.id: each for each in dataset.samples if is_earlier(each)}
        assigned = {each.id for each in earlier.photos if each.region == dataset.name}
        kept = []
        for sample in dataset.samples:
            photo_id = sample.scan.id
            was_left_out = (sample.region, photo_id) in gone
            if photo_id in held and not is_earlier(sample):
                if not was_left_out:
                    copies.append(sample.left_out(f"the same file as {held[photo_id].name}"))
            elif photo_id in assigned or not was_left_out:
                kept.append(sample)
        dataset.samples = kept
    return copies


def _carry_over(earlier: Manifest, datasets: list[Dataset]) -> list[LeftOut]:
    """Add the earlier photos that DATA does not hold. Returns those whose files are gone."""
    regions = {dataset.name: dataset for dataset in datasets}
    held = {(each.region, each.scan.id) for dataset in datasets for each in dataset.samples}
    ids = {photo_id for _, photo_id in held}
    paths = {each.path for dataset in datasets for each in dataset.samples}
    absent = [photo for photo in earlier.photos if (photo.region, photo.id) not in held]
    scans, _ = scan_photos(photo.path for photo in absent)
    missing = []
    for photo in absent:
        scan = scans.get(photo.path)
        if scan and scan.id == photo.id and photo.path not in paths:
            if photo.region not in regions:
                regions[photo.region] = Dataset(
                    photo.region, "manifest", photo.path.parent, stored_task=earlier.task
                )
                datasets.append(regions[photo.region])
            # Its split comes from the earlier manifest, and must not pass for an official one.
            sample = stored_sample(photo, scan, earlier.task)
            regions[photo.region].samples.append(replace(sample, split=None))
        elif photo.id not in ids:
            reason = "its file is missing or has changed"
            missing.append(LeftOut(photo.id, photo.path, photo.region, reason, photo.split))
    return missing


def write_pack(manifest: Manifest, destination: Path) -> Manifest:
    """Photos are named after their content, which suits Windows and exFAT sticks."""
    tested = manifest.in_split("test")
    if not tested:
        raise InputError("there are no test photos to pack. Add more photos, or a test folder.")
    with staged_folder(destination, PACK) as folder:
        (folder / "photos").mkdir()
        photos = []
        for photo in track(tested, "packing"):
            suffix = photo.path.suffix.lower()
            copy = (
                folder / "photos" / (photo.id[:32] + (suffix if suffix in IMAGE_SUFFIXES else ""))
            )
            shutil.copyfile(photo.path, copy)
            if sha256_of(copy) != photo.id:
                raise InputError(f"{photo.path} has changed since it was split. Put it back.")
            photos.append(replace(photo, path=copy))
        replace(manifest, photos=tuple(photos), left_out=()).save(folder / MANIFEST_FILE)
    return Manifest.load(destination)
