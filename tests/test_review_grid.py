"""A scripted user labels real farms on the review page. `benchmarks/review_grid.py` has more."""

import importlib
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.full


def test_200_labels_take_few_taps_and_make_ok_right(page, shared, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    grid = importlib.import_module("review_grid")
    page.set_viewport_size(grid.LAPTOP)
    rows = [grid.label_farm(page, shared, farm, 0, tmp_path) for farm in grid.FARMS]
    _, wrong, others, ok, right = np.sum(rows, 0)
    # The order of the photos depends on their folder, and moves the taps by about ten.
    apple, maize, sugarcane = (row[0] for row in rows)
    assert max(apple, sugarcane) <= 100 and maize <= 135 and wrong == 0
    assert ok / others >= 0.6 and right / ok >= 0.94
