from contextlib import ExitStack, closing

import pytest
from camera.rigs import colour_bundle
from farms import bundle_with_features
from web.clients import Served


@pytest.fixture(scope="session")
def colours(made_once):
    return made_once("bundles/colours", bundle_with_features)


@pytest.fixture(scope="session")
def halves(made_once):
    return made_once("camera/detector", lambda folder: colour_bundle(folder, detect=True))


@pytest.fixture
def serve():
    """`serve(bundle, listen, token)` serves the API in this process."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            closing(Served(*arguments, **options))
        )
