"""The test of resemblance, on made-up features."""

from dataclasses import replace

import numpy as np
import pytest
from trust.test_site import FARM, FIELD, LAB, OTHER_FARM, leaves

from leafedge.formats.features import FEATURES_FILE, FeatureSample
from leafedge.formats.rules import Trust
from leafedge.formats.run import read_run
from leafedge.runtime import starters
from leafedge.runtime.starters.resemblance import resemblance_of_farms
from leafedge.training.classify.feature_sample import with_resemblance
from leafedge.trust.resemblance import fit_resemblance


def sample_of(features, copies=1):
    rows = np.arange(len(features)).repeat(copies)
    labels = np.char.add("bean/", (rows % 6).astype(str))
    return FeatureSample(features[rows], labels, rows, np.full(len(rows), ""), 0 * rows)


def passed(test, features):
    return (features @ test.array >= test.limit).mean()


@pytest.mark.parametrize("copies", [1, 4])
def test_a_farms_other_photos_pass_and_those_of_other_places_do_not(copies):
    public = sample_of(np.r_[leaves(LAB, 100, 0), leaves(FIELD, 100, 0)])
    (test,) = fit_resemblance(sample_of(leaves(FARM, 60, 0), copies), public).values()
    assert passed(test, leaves(FARM, 500, 1)) > 0.93
    assert passed(test, np.r_[leaves(FIELD, 250, 1), leaves(OTHER_FARM, 250, 1)]) < 0.02


def test_only_a_starters_public_photos_let_one_photo_show_the_site():
    folder = starters.FOLDER / starters.DEFAULT
    run, public = read_run(folder), FeatureSample.load(folder / FEATURES_FILE)
    beans = public.features[np.char.startswith(public.labels, "bean/")]
    look, later = np.random.default_rng(0).normal(0, public.features.std(0), (2, beans.shape[1]))
    own, architecture = sample_of(beans[:60] + look), replace(run.architecture, head="hilead")
    tuned = replace(run.model, trust=Trust(needs_site_evidence=True))
    assert with_resemblance(tuned, own, architecture, run.recipe | {"method": "tune"}) == tuned
    assert with_resemblance(run.model, public, run.architecture, run.recipe) == run.model
    frozen = with_resemblance(tuned, own, architecture, run.recipe)
    test = frozen.trust.resemblance["bean"]
    assert passed(test, beans[60:] + look) > 0.9 and passed(test, beans) == 0

    farm = replace(sample_of(beans[:60] + later), photos=np.arange(60).astype(str))
    test = resemblance_of_farms(frozen, own + farm)["bean"]
    assert test == fit_resemblance(farm, public)["bean"] and not test.needs_batch
    assert not resemblance_of_farms(run.model, public + farm)["bean"].needs_batch
    assert resemblance_of_farms(tuned, own + farm)["bean"].needs_batch
