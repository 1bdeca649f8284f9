"""A scripted user labels real farms on the review page. `benchmarks/review_grid.py` has more."""

import importlib
from pathlib import Path

import pytest

pytestmark = pytest.mark.full


@pytest.mark.parametrize("farm", ["apple-usa", "maize-ghana", "sugarcane-india"])
def test_200_labels_take_few_taps_and_make_ok_right(farm, page, shared, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    grid = importlib.import_module("review_grid")
    page.set_viewport_size(grid.LAPTOP)
    draw = grid.label_farm(page, shared, farm, 0, tmp_path)
    assert draw.wrong_labels == 0
    assert "right" in draw.first

    answered, right = grid.shares(draw.last)
    assert draw.taps <= 90 and answered >= 0.6 and right >= 0.94, (draw.taps, answered, right)
