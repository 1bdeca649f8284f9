"""`protocol: paper` splits as the papers say, leaks included."""

import shutil
from collections import Counter, defaultdict

import pytest
from data.builders import classes, picture, save, sizes, splits, write_voc

from leafedge._support.errors import InputError
from leafedge.data.load import load_manifest
from leafedge.data.options import DataOptions


def load(*roots, **options):
    return load_manifest(list(map(str, roots)), DataOptions(protocol="paper", **options))


def official(root, **counts):
    for number, (split, count) in enumerate(counts.items()):
        classes(root / split, {"bean_rust": count, "healthy": count}, start=1000 * number)
    return root


def folders(manifest, split):
    return Counter(photo.path.parts[-3] for photo in manifest.in_split(split))


def test_80_20_ignores_official_splits_and_has_five_folds(tmp_path):
    root = official(tmp_path, train=30, test=20)
    folds = [load(root, scheme="80/20", fold=fold) for fold in range(5)]
    assert Counter(p.label for p in folds[0].in_split("test")) == {
        "bean/rust": 10,
        "bean/healthy": 10,
    }
    assert set(folders(folds[0], "test")) == set(folders(folds[0], "train")) == {"train", "test"}
    assert len({frozenset(p.id for p in each.in_split("test")) for each in folds}) == 1
    validated = [photo.id for each in folds for photo in each.in_split("val")]
    assert len(validated) == len(set(validated)) == 80
    assert splits(load(root, scheme="80/20", seed=1)) != splits(folds[0])


@pytest.mark.parametrize(
    ("given", "val", "test"),
    [
        ({"train": 20, "test": 5}, {"train": 6}, {"test": 10}),
        ({"train": 20, "valid": 5}, {"train": 6}, {"valid": 10}),
        ({"train": 20, "valid": 4, "test": 5}, {"valid": 8}, {"test": 10}),
    ],
)
def test_70_15_15_keeps_official_splits(tmp_path, given, val, test):
    manifest = load(official(tmp_path, **given))
    assert (folders(manifest, "val"), folders(manifest, "test")) == (val, test)


def test_copies_and_bursts_are_dealt_photo_by_photo_and_none_is_left_out(tmp_path):
    for number in range(20):
        save(tmp_path / "farm/healthy" / f"IMG_{number:04}.jpg", number)
        save(tmp_path / "farm/bean_rust" / f"{number}x.jpg", 99)
    shutil.copytree(tmp_path / "farm", tmp_path / "repack")
    manifest = load(tmp_path / "farm", tmp_path / "repack")
    assert not manifest.left_out
    counts = Counter((p.region, p.label, p.split) for p in manifest.photos)
    assert len(counts) == 12
    assert all(n == (14 if split == "train" else 3) for (_, _, split), n in counts.items())
    same_leaf = [p for p in manifest.in_split("test") if p.label == "bean/rust"]
    assert len({photo.group for photo in same_leaf}) == 1  # so its interval stays wide


@pytest.mark.parametrize("task", ["patches", "detect"])
def test_patches_follow_their_photo_and_a_detectors_copies_stay_together(tmp_path, task):
    boxes = [("bean rust", (2, 2, 30, 30)), ("bean healthy", (30, 10, 60, 40))]
    for number in range(40):
        save(tmp_path / f"{number}x.jpg", picture(number // 2), quality=80 + number % 2 * 10)
        write_voc(tmp_path, f"{number}x.jpg", (64, 48), boxes)
    manifest, found = load(tmp_path, task=task), defaultdict(set)
    for photo in manifest.photos:
        found[photo.source or int(photo.path.stem[:-1]) // 2].add(photo.split)
    assert len(found) == (40 if task == "patches" else 20)
    assert all(len(each) == 1 for each in found.values())
    assert sizes(manifest)["test"] == (12 if task == "patches" else 6)


def test_the_papers_hold_out_no_visits():
    with pytest.raises(InputError, match="protocol: clean"):
        DataOptions(protocol="paper", group_by="day")
