"""The site check on made-up features: directions for a class, a site and a leaf, plus noise."""

from dataclasses import replace

import numpy as np
import pytest

from leafedge._support.errors import InputError
from leafedge.formats.features import FeatureSample
from leafedge.trust.session import Verdict
from leafedge.trust.site import SiteCheck, fit_site_limit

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
