import os
from pathlib import Path

import pytest
from commands import TINY, leafedge
from hypothesis import settings

from leafedge.optional import switch_telemetry_off

switch_telemetry_off()
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEAFEDGE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real photos."""
    folder = os.environ.get("LEAFEDGE_TEST_DATA")
    if not folder:
        pytest.skip("LEAFEDGE_TEST_DATA is unset, so there are no real photos to test on")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """Two regions of drawn leaves, as DATA arguments."""
    from leafedge.data.drawn import STYLES, write_drawn_dataset

    folder = tmp_path_factory.mktemp("drawn")
    return [str(write_drawn_dataset(folder / style, style, 20)) for style in STYLES]


@pytest.fixture(scope="session")
def tiny_run(drawn, tmp_path_factory):
    """A tiny ResNet with HiLeaD, trained from random weights."""
    run = tmp_path_factory.mktemp("runs") / "tiny"
    settings = [
        "head_epochs=0",
        "backbone_lr=0.004",
        "head_lr=0.004",
        "batch_size=12",
        "min_crop_area=0.8",
    ]
    recipe = ["--recipe", "finetune", "--head", "hilead", *(f"--set={each}" for each in settings)]
    leafedge("train", *drawn, *TINY, *recipe, "--out", run)
    return run


@pytest.fixture(scope="session")
def bundles(tiny_run, tmp_path_factory):
    """Exports the tiny run for a target on first use, with every precision that passes."""
    folder = tmp_path_factory.mktemp("bundles")

    def bundle_for(target):
        if not (folder / target).exists():
            leafedge("export", tiny_run, "--target", target, "--keep-all", "--out", folder / target)
        return folder / target

    return bundle_for
