import os
from pathlib import Path

import pytest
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
