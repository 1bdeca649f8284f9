"""The site check on made-up features: directions for a class, a site and a leaf, plus noise."""

from dataclasses import replace

import numpy as np
import pytest

from leafedge._support.errors import InputError
from leafedge.formats.features import FeatureSample
from leafedge.trust.session import Verdict, site_of
from leafedge.trust.site import SiteCheck, fit_site_limit, ignored_directions

WIDTH, CLASSES = 256, 6
DIRECTIONS = np.random.default_rng(0).normal(size=(CLASSES + 4, WIDTH))
FAR = 3 * np.random.default_rng(1).normal(size=WIDTH).astype(np.float32)
LAB, FIELD, FARM, OTHER_FARM = range(4)


def leaves(site, count, seed, classes=CLASSES):
    noise = np.random.default_rng([site, seed]).normal(size=(count, WIDTH))
    labels = np.arange(count) % classes
    # As on real photos, a farm agrees about three times as much as a training region does.
    look = (0.7 if site in (LAB, FIELD) else 1.3) * DIRECTIONS[CLASSES + site]
    return (0.7 * DIRECTIONS[labels] + look + noise).astype(np.float32)


def burst(leaf, count):
    return leaf + np.random.default_rng(1).normal(0, 0.2, (count, WIDTH)).astype(np.float32)


@pytest.fixture(scope="module")
def sample():
    features = np.concatenate([leaves(LAB, 240, 0), leaves(FIELD, 240, 0)])
    rows = np.arange(480)
    sample = FeatureSample(
        features, (rows % CLASSES).astype(str), rows.astype(str), np.full(480, ""), 0 * rows
    )
    return replace(sample, site_limit=fit_site_limit(sample, rows // 240, rows % 7 == 0))


def verdicts(sample, batch_of):
    check = SiteCheck(sample)
    batches = (check.embed(np.vstack(batch_of(seed))) for seed in range(1, 11))
    return {Verdict(check.verdicts(rows, np.full(len(rows), "bean"))) for rows in batches}


BATCHES = {
    "a known site": ("known", lambda s: [leaves(FIELD, 20, s)]),
    "one class of it": ("known", lambda s: [leaves(FIELD, 20, s, classes=1)]),
    "two known sites": ("known", lambda s: [leaves(FIELD, 10, s), leaves(LAB, 10, s)]),
    "a burst among them": ("known", lambda s: [leaves(LAB, 12, s), burst(leaves(LAB, 1, 99), 30)]),
    "a farm": ("new", lambda s: [leaves(FARM, 20, s)]),
    "one class of a farm": ("new", lambda s: [leaves(FARM, 20, s, classes=1)]),
    "a farm that is far from everything": ("new", lambda s: [leaves(FARM, 20, s) + FAR]),
    "two farms": ("new", lambda s: [leaves(FARM, 10, s), leaves(OTHER_FARM, 10, s)]),
    "a farm among known photos": ("new", lambda s: [leaves(FARM, 20, s), leaves(LAB, 20, s)]),
    "a farm behind a burst": ("new", lambda s: [burst(leaves(LAB, 1, s), 80), leaves(FARM, 15, s)]),
    "one leaf": ("unchecked", lambda s: [burst(leaves(FARM, 1, s), 40)]),
}


@pytest.mark.parametrize("name", BATCHES)
def test_the_verdict(sample, name):
    expected, batch_of = BATCHES[name]
    assert verdicts(sample, batch_of) == {expected}


@pytest.mark.parametrize("apart", [0, 5])
def test_views_are_told_apart_however_tightly_a_network_packs_each_class(sample, apart):
    tight = sample.features + apart * DIRECTIONS[sample.labels.astype(int)]
    check = SiteCheck(replace(sample, features=tight))
    alike = leaves(FIELD, 20, 1, classes=1) + apart * DIRECTIONS[0]
    first, *others = check.embed(alike)
    assert not check.is_same_view(np.array(others), first).any()
    assert check.is_same_view(check.embed(burst(alike[0], 20)), first).all()


def test_a_few_training_photos_give_no_limit_and_no_verdict(sample):
    few = sample[np.arange(12)]
    assert fit_site_limit(few, np.zeros(12), np.zeros(12, bool)) is None
    assert verdicts(replace(few, site_limit=None), BATCHES["a farm"][1]) == {"unchecked"}


def test_a_stored_sample_keeps_its_rows_and_its_verdicts(sample, tmp_path):
    sample.save(path := tmp_path / "features.bin")
    loaded = FeatureSample.load(path)
    step = np.ptp(sample.features, axis=0) / 255
    assert (np.abs(loaded.features - sample.features) <= 0.51 * step).all()
    assert (loaded.labels == sample.labels).all() and len(set(loaded.groups)) == len(sample)
    assert verdicts(loaded, BATCHES["a farm"][1]) == {"new"}
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="cut short"):
        FeatureSample.load(path)


def by_crop(sample, **photos):
    """`rejected` pictures have no crop."""
    check, counts = SiteCheck(sample), [len(rows) for rows in photos.values()]
    crops = np.repeat([name.replace("rejected", "") for name in photos], counts)
    verdict = Verdict(check.verdicts(check.embed(np.vstack(list(photos.values()))), crops))
    return [site_of(verdict, f"{name}/healthy") for name in photos if name != "rejected"]


def test_one_crops_photos_neither_vouch_for_another_nor_spoil_it(sample):
    known, farm = leaves(FIELD, 30, 1), leaves(FARM, 30, 1)
    assert by_crop(sample, bean=known, apple=farm[:11]) == ["known", "new"]
    assert by_crop(sample, bean=known, apple=farm[:3]) == ["known", "unchecked"]
    assert by_crop(sample, bean=known[:9], apple=farm) == ["unchecked", "new"]


def test_guesses_that_are_scattered_over_crops_still_show_a_new_farm(sample):
    farm = leaves(FARM, 20, 1)
    assert by_crop(sample, apple=farm[:8], pear=farm[8:15], plum=farm[15:]) == ["new"] * 3


def test_rejected_pictures_do_not_make_a_site_new(sample):
    strange = leaves(OTHER_FARM, 12, 1)
    assert by_crop(sample, bean=np.vstack([leaves(FIELD, 14, 1), strange])) == ["new"]
    assert by_crop(sample, bean=leaves(FIELD, 14, 1), rejected=strange) == ["known"]


def test_the_way_that_photos_are_saved_is_ignored_and_a_new_farm_is_not(sample, tmp_path):
    rng = np.random.default_rng(2)
    compression = 1.5 * rng.normal(size=WIDTH)
    changes = rng.uniform(0.2, 1, (60, 1)) * compression + rng.normal(0, 0.3, (60, WIDTH))
    replace(sample, ignored=ignored_directions(sample, changes)).save(tmp_path / "features.bin")
    taught = FeatureSample.load(tmp_path / "features.bin")
    assert verdicts(sample, lambda seed: [leaves(FIELD, 20, seed) + compression]) == {"new"}
    assert verdicts(taught, lambda seed: [leaves(FIELD, 20, seed) + compression]) == {"known"}
    assert verdicts(taught, lambda seed: [leaves(FARM, 20, seed) + compression]) == {"new"}
