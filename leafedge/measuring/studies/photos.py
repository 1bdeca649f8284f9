"""A study's datasets: which are missing, what they hold, and their splits."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.data.dataset import Dataset, Sample
from leafedge.data.load import split_datasets, with_patches_cut
from leafedge.data.sources import read_datasets
from leafedge.formats.documents import digest
from leafedge.formats.manifest import Manifest
from leafedge.formats.taxonomy.catalogue import catalogue
from leafedge.formats.taxonomy.crops import multi_crop_paper_labels
from leafedge.formats.taxonomy.labels import crop_of
from leafedge.measuring.studies.file import Study

_PAPERS_CLASSES = "multi-crop-paper"


def missing_datasets(study: Study) -> list[str]:
    """A line for each, with where to get it if it is a public one."""
    lines = []
    for name, path in study.datasets.items():
        if not Path(path).exists():
            source = f" Source: {catalogue()[name].source}" if name in catalogue() else ""
            lines.append(f"{name} is missing: there is no {path}.{source}")
    return lines


def dataset_specs(study: Study) -> list[str]:
    return [f"{name}={path}" for name, path in study.datasets.items()]


def read_study_datasets(study: Study) -> list[Dataset]:
    options = study.data_options()
    datasets = read_datasets(dataset_specs(study), options, study.crops)
    if not study.classes:
        return datasets
    present = {label for dataset in datasets for label in dataset.mapping.values() if "/" in label}
    kept = set()
    for entry in study.classes:
        named = multi_crop_paper_labels() if entry == _PAPERS_CLASSES else [entry]
        found = {label for label in present if label in named or crop_of(label) in named}
        if not found:
            raise InputError(
                f"no dataset has the crop or class {entry}, which the study's `classes` names. "
                "`leafedge data inspect` shows their classes."
            )
        kept |= found
    for dataset in datasets:
        narrowed = (_narrowed(sample, kept, options.needs_boxes) for sample in dataset.samples)
        dataset.samples = [sample for sample in narrowed if sample]
        if not dataset.samples:
            raise InputError(f"{dataset.origin} has none of the study's `classes`. Leave it out.")
    return datasets


def _narrowed(sample: Sample, kept: Collection[str], by_boxes: bool) -> Sample | None:
    """A photo that loses all its boxes goes too: it is no background."""
    if not by_boxes or sample.source:
        return sample if sample.label in kept else None
    if not sample.boxes:
        return sample
    boxes = tuple(box for box in sample.boxes if box.label in kept)
    return replace(sample, boxes=boxes) if boxes else None


class Splits:
    """The manifests that jobs read. Each file is named after its photos, wherever they lie."""

    def __init__(self, study: Study, datasets: list[Dataset], folder: Path) -> None:
        self._study, self._datasets, self._folder = study, datasets, folder
        self._pools: dict[tuple[tuple[str, ...], int], Manifest] = {}
        self._files: dict[Path, Manifest] = {}

    def files(self, trained_on: tuple[str, ...], fold: int) -> tuple[Path, Path]:
        """The manifest to train from, and the one to test on."""
        regions = trained_on if self._study.test_on == "own" else tuple(self._study.datasets)
        pool = self._pool(regions, fold)
        own = replace(
            pool,
            photos=tuple(each for each in pool.photos if each.region in trained_on),
            left_out=tuple(each for each in pool.left_out if each.region in trained_on),
            synthetic_regions=tuple(each for each in pool.synthetic_regions if each in trained_on),
        )
        tested = replace(pool, photos=tuple(pool.in_split("test")), left_out=())
        return self._file(own), self._file(tested)

    def save(self) -> None:
        for path, manifest in self._files.items():
            manifest.save(path)

    def _pool(self, regions: tuple[str, ...], fold: int) -> Manifest:
        """Trained and tested regions are split together, so that the leak rules see both."""
        if not self._datasets:  # a dry run without the photos
            return Manifest(())
        if (regions, fold) not in self._pools:
            datasets = [
                replace(dataset, samples=[replace(sample) for sample in dataset.samples])
                for dataset in self._datasets
                if dataset.name in regions
            ]
            manifest = split_datasets(datasets, self._study.data_options(fold))
            self._pools[regions, fold] = with_patches_cut(manifest)
        return self._pools[regions, fold]

    def _file(self, manifest: Manifest) -> Path:
        content = digest(manifest.task, [replace(each, path=Path()) for each in manifest.photos])
        path = self._folder / f"{content[:16]}.json"
        self._files[path] = manifest
        return path
