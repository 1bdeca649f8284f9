import logging

import pytest


@pytest.fixture(autouse=True)
def log_reaches_caplog(monkeypatch):
    """A command that ran earlier has pointed the logger at stderr."""
    log = logging.getLogger("leafedge")
    monkeypatch.setattr(log, "propagate", True)
    monkeypatch.setattr(log, "handlers", [])
