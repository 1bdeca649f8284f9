import logging
import queue
from logging.handlers import QueueHandler

import pytest

from leafedge._support import progress


@pytest.fixture
def lines(monkeypatch, caplog):
    """What is logged, with every silence counting as a long one."""
    monkeypatch.setattr(progress, "MAX_SILENCE_S", 1e-4)
    caplog.set_level(logging.INFO, "leafedge")
    records = queue.SimpleQueue()
    monkeypatch.setattr(progress.log, "handlers", [QueueHandler(records)])
    return records


def test_a_silent_step_says_that_it_is_still_working(lines):
    with progress.heartbeat():
        assert lines.get(timeout=60).getMessage().startswith("still working, 0:0")


def test_a_pipe_gets_progress_as_whole_lines(lines, monkeypatch):
    monkeypatch.setattr(progress, "MAX_SILENCE_S", 0)
    assert list(progress.track("abc", "reading")) == ["a", "b", "c"]
    shown = [lines.get().getMessage() for _ in range(lines.qsize())]
    assert any(line.startswith("reading: ") and "1/3" in line for line in shown)
    assert all(line.isprintable() for line in shown)
