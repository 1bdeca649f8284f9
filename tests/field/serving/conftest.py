from contextlib import ExitStack, closing

import pytest
from field.serving.clients import Served


@pytest.fixture
def serve():
    """`serve(bundle, listen, token)` serves the API in this process."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            closing(Served(*arguments, **options))
        )
