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
    taps, wrong, others, ok, right = np.mean(rows, 0)
    print(rows)
    assert taps <= 90 and wrong == 0
    assert ok / others >= 0.6 and right / ok >= 0.94
