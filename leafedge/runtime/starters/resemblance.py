"""Chooses the photos that the test of resemblance tells an adapted model's farms from."""

from dataclasses import replace

from leafedge.formats.features import FEATURES_FILE, FeatureSample
from leafedge.formats.model import ModelSpec
from leafedge.formats.rules import Resemblance
from leafedge.formats.run import RUN_FILE, read_run
from leafedge.runtime.starters import DEFAULT, FOLDER, LARGE
from leafedge.trust.resemblance import fit_resemblance


def resemblance_of_farms(network: ModelSpec, sample: FeatureSample) -> dict[str, Resemblance]:
    """Only a starter's photos show places enough. Against a run's own, most other farms pass."""
    farms, learned = sample[sample.is_adapted], sample[~sample.is_adapted]
    if public := learned if network.trust.is_public else _sample_of_starter_under(network):
        return fit_resemblance(farms, public)
    tests = fit_resemblance(farms, learned)
    return {crop: replace(test, needs_batch=True) for crop, test in tests.items()}


def _sample_of_starter_under(network: ModelSpec) -> FeatureSample | None:
    """A run has a test of its own only if it was trained on a starter's frozen backbone."""
    for folder in (FOLDER / DEFAULT, FOLDER / LARGE) if network.trust.resemblance else ():
        is_installed = (folder / RUN_FILE).is_file()  # a device's kit has no starters
        if is_installed and read_run(folder).model.preprocessing == network.preprocessing:
            return FeatureSample.load(folder / FEATURES_FILE)
    return None
