import logging

import pytest


@pytest.fixture(autouse=True)
def log_reaches_caplog(monkeypatch, caplog):
    """A command that ran earlier has pointed the logger at stderr, and let progress through."""
    log = logging.getLogger("leafedge")
    monkeypatch.setattr(log, "propagate", True)
    monkeypatch.setattr(log, "handlers", [])
    caplog.set_level(logging.WARNING, "leafedge")
