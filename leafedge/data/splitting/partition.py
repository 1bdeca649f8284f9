"""Gives every photo its group and split, and keeps copies from crossing splits."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace

from leafedge._support.errors import InputError
from leafedge.data.dataset import RANK, Dataset, Sample
from leafedge.data.options import FOLDS, DataOptions
from leafedge.data.splitting import groups
from leafedge.data.splitting.bursts import burst_neighbours, find_bursts
from leafedge.data.splitting.stratify import assign_folds, stratify
from leafedge.formats.manifest import LeftOut, Photo, Split

log = logging.getLogger(__name__)


def partition(
    datasets: Sequence[Dataset], options: DataOptions, earlier: Sequence[Photo] = ()
) -> tuple[list[Photo], list[LeftOut]]:
    """Each region is split by itself, so pooling changes nothing but where photos are shared.

    Photos that are in `earlier` keep their split from there.
    """
    if options.group_by and all(each.stored_task for each in datasets):
        raise InputError("--group-by cannot change the splits of a manifest. Give its photos.")
    pool = _Pool(datasets, earlier)
    for dataset in datasets:
        by = None if dataset.stored_task else options.group_by
        if by:
            _hold_out_visits(dataset, by)
        pool.split_region(dataset, replace(options, group_by=by))
    return pool.photos(pool.without_leaks(pool.samples)), pool.left_out


def group_photos(datasets: Sequence[Dataset], keep_repeats: bool = False) -> list[Photo]:
    """The groups that `partition` makes, with every photo left in the split that it came in."""
    pool = _Pool(datasets)
    for dataset in datasets:
        samples = dataset.samples if keep_repeats else pool.without_repeats(dataset.samples)
        pool.group_region(samples, dataset.is_grouped or dataset.synthetic)
    return pool.photos(pool.samples)


class _Pool:
    """Samples are told apart by identity here, since the lists keep shrinking."""

    def __init__(self, datasets: Sequence[Dataset], earlier: Sequence[Photo] = ()) -> None:
        samples = [sample for dataset in datasets for sample in dataset.samples]
        copies = enumerate(groups.copies(samples))
        self._copy_sets = {id(samples[at]): number for number, each in copies for at in each}
        self._kept_splits = {photo.id: photo.split for photo in earlier}
        self._group_of: dict[int, tuple[object, ...]] = {}
        self.samples: list[Sample] = []
        self.left_out: list[LeftOut] = []

    def split_region(self, dataset: Dataset, options: DataOptions) -> None:
        samples = dataset.samples
        is_stored = dataset.stored_task is not None and any(each.split for each in samples)
        parts = {} if is_stored else open_official_splits(samples, options)
        if not is_stored:
            _warn_of_official_splits(dataset.name, samples)
        official = {}
        for sample in samples:
            if options.scheme == "80/20" and sample.split != "test":
                sample.split = None
            official[id(sample)] = replace(sample)
            sample.split = self._kept_split(sample) or sample.split
        ours = {*parts, "train", "val"} if options.scheme == "80/20" else {*parts, "train"}
        if self._kept_splits:
            self._join_earlier(samples, groups.sharing(map(self._copy_set, samples)), ours)
        samples = self.without_leaks(self.without_repeats(samples))
        sets = self._ties(samples, options.group_by)
        # Drawn leaves share one pattern of veins, which would pass for a burst.
        has_bursts = not (is_stored or dataset.synthetic)
        bursts = find_bursts([official[id(each)] for each in samples]) if has_bursts else []
        if self._kept_splits:
            # The sure ties first, so that a mere neighbour cannot draw a photo from its group.
            self._join_earlier(samples, groups.merged(len(samples), sets), ours)
            self._join_earlier(samples, groups.merged(len(samples), sets, bursts), ours)
        names = _names_within_splits(samples, sets, bursts)
        self._assign_splits(samples, names, parts or {"train": 1.0}, options.seed)
        if options.scheme == "80/20":
            self._fold(samples, names, options)
        self._add(samples, names)

    def group_region(self, samples: list[Sample], is_grouped: bool) -> None:
        bursts = [] if is_grouped else find_bursts(samples)
        self._add(samples, _names_within_splits(samples, self._ties(samples), bursts))

    def _add(self, samples: list[Sample], names: list[str]) -> None:
        for sample, name in zip(samples, names, strict=True):
            self._group_of[id(sample)] = (sample.region, sample.split, name)
        self.samples += samples

    def photos(self, samples: list[Sample]) -> list[Photo]:
        """Copies join their groups across regions too."""
        own = groups.sharing(self._group_of[id(each)] for each in samples)
        copies = groups.sharing(map(self._copy_key, samples))
        names = _group_names(samples, groups.merged(len(samples), [*own, *copies]))
        return [each.photo(name) for each, name in zip(samples, names, strict=True)]

    def _ties(self, samples: list[Sample], visits_by: str | None = None) -> groups.Sets:
        """Sets of photos that certainly belong together. Bursts are less certain."""
        sets = [*groups.sharing(map(self._copy_key, samples)), *groups.given(samples)]
        return sets + groups.visits(samples, visits_by) if visits_by else sets

    def _copy_key(self, sample: Sample) -> tuple[int, Split | None] | None:
        number = self._copy_set(sample)
        return None if number is None else (number, sample.split)

    def without_leaks(self, samples: list[Sample]) -> list[Sample]:
        """Of copies in several splits, keep those in the highest, or in the earlier manifest's."""
        gone = set()
        for members in groups.sharing(map(self._copy_set, samples)):
            copies = [samples[at] for at in members]
            earlier = [each for each in copies if self._kept_split(each)]
            best = max(earlier or copies, key=lambda each: (RANK[each.split], each.scan.id))
            for sample in copies:
                # A new photo that is a copy of earlier ones in two splits fits in neither.
                fits = all(RANK[each.split] == RANK[sample.split] for each in earlier or [best])
                if not fits and not self._kept_split(sample):
                    gone.add(id(sample))
                    reason = f"a copy of the {best.split} photo {best.region}/{best.name}"
                    self.left_out.append(sample.left_out(reason))
        return [each for each in samples if id(each) not in gone]

    def _copy_set(self, sample: Sample) -> int | None:
        return self._copy_sets.get(id(sample))

    def _kept_split(self, sample: Sample) -> Split | None:
        return self._kept_splits.get(sample.scan.id)

    def without_repeats(self, samples: list[Sample]) -> list[Sample]:
        """The same file twice with the same annotation would count twice."""
        first: dict[tuple[object, ...], Sample] = {}
        for sample in samples:
            kept = first.setdefault(
                (sample.scan.id, sample.split, sample.label, sample.boxes), sample
            )
            if kept is not sample:
                self.left_out.append(sample.left_out(f"the same file as {kept.name}"))
        return list(first.values())

    def _join_earlier(
        self, samples: list[Sample], sets: groups.Sets, allowed: Collection[str]
    ) -> None:
        """A new photo goes where the rest of its group is, but never into an official split."""
        for members in sets:
            kept = (self._kept_split(samples[at]) for at in members)
            splits = [split for split in kept if split in allowed]
            split = max(splits, key=RANK.__getitem__, default=None)
            for at in members:
                samples[at].split = samples[at].split or split

    @staticmethod
    def _assign_splits(
        samples: list[Sample], names: list[str], parts: dict[Split, float], seed: int
    ) -> None:
        splits = list(parts)
        photos = [each.photo(name) for each, name in zip(samples, names, strict=True)]
        # Where validation is no part of its own, it is a fold of train.
        positions = {"val": 0} | {split: at for at, split in enumerate(splits)}
        placed = [(each, positions[each.split]) for each in photos if each.split in positions]
        waiting = [at for at, each in enumerate(photos) if each.split is None]
        dealt = stratify([photos[at] for at in waiting], list(parts.values()), seed, placed)
        for at, part in zip(waiting, dealt, strict=True):
            samples[at].split = splits[part]

    def _fold(self, samples: list[Sample], names: list[str], options: DataOptions) -> None:
        earlier = {names[at] for at, each in enumerate(samples) if self._kept_split(each)}
        rest = [
            at
            for at, each in enumerate(samples)
            if each.split != "test" and names[at] not in earlier
        ]
        folds = assign_folds([samples[at].photo(names[at]) for at in rest], FOLDS, options.seed)
        for at, fold in zip(rest, folds, strict=True):
            samples[at].split = "val" if fold == options.fold else "train"


def _hold_out_visits(dataset: Dataset, by: str) -> None:
    """Visits replace the official splits."""
    visits = groups.visits(dataset.samples, by)
    if len(visits) < 3:
        raise InputError(
            f"--group-by {by} needs photos from at least 3 {by}s, one for each split, and "
            f"{dataset.origin} has {len(visits)}. Leave the option out, or split that dataset by "
            "itself with `leafedge data split` and give its manifest."
        )
    if undated := set(range(len(dataset.samples))).difference(*visits):
        raise InputError(
            f"--group-by day needs each photo's date, and {len(undated)} in {dataset.origin} have "
            f"none, such as {dataset.samples[min(undated)].name}. Move them to a folder that is "
            "named after their date, as in 2025-03-14, or use --group-by folder."
        )
    if any(sample.split for sample in dataset.samples):
        log.warning("%s: --group-by %s replaces the official splits", dataset.name, by)
    for sample in dataset.samples:
        sample.split = None


def open_official_splits(samples: list[Sample], options: DataOptions) -> dict[Split, float]:
    """Clears the split of each photo that leafedge must assign. Returns each split's share."""
    official = {sample.split for sample in samples}
    if "test" not in official:
        for sample in samples:
            if sample.split == "val":
                sample.split = "test"
        official = {sample.split for sample in samples}
    for sample in samples:
        if sample.split == "train":
            sample.split = None
    if options.scheme == "80/20":
        return {"train": 1.0} if "test" in official else {"train": 0.8, "test": 0.2}
    if "test" not in official:
        return {"train": 0.7, "test": 0.15, "val": 0.15}
    return {"train": 1.0} if "val" in official else {"train": 0.85, "val": 0.15}


def _warn_of_official_splits(region: str, samples: list[Sample]) -> None:
    if count := len(burst_neighbours(samples)):
        log.warning(
            "%s: %d validation or test photos were taken right before or after a photo in another "
            "split. The dataset's own splits are kept, so scores may be too high. To split by day "
            "instead, give --group-by day.",
            region,
            count,
        )
    if count := sum(len({samples[at].split for at in each}) > 1 for each in groups.given(samples)):
        log.warning(
            "%s: %d leaves or groups have photos in more than one split. The dataset's own splits "
            "are kept, so scores may be too high.",
            region,
            count,
        )


def _names_within_splits(
    samples: list[Sample], sets: groups.Sets, bursts: groups.Sets
) -> list[str]:
    sets, bursts = _within_splits(samples, sets), _within_splits(samples, bursts)
    return _group_names(samples, groups.merged(len(samples), sets, bursts))


def _within_splits(samples: list[Sample], sets: groups.Sets) -> groups.Sets:
    """What the publisher put in different splits stays apart."""
    return [
        [members[at] for at in same]
        for members in sets
        for same in groups.sharing(str(samples[member].split) for member in members)
    ]


def _group_names(samples: list[Sample], sets: groups.Sets) -> list[str]:
    """Named after their content, so that a split does not depend on where the files are."""
    names = [""] * len(samples)
    for members in sets:
        name = min(samples[at].scan.id for at in members)[:16]
        for at in members:
            names[at] = name
    return names
