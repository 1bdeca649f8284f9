"""The figures that `starter-small` must keep on real farms. `benchmarks/new_farms.py` has more."""

import importlib
from pathlib import Path
from statistics import mean

import pytest

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def measured(shared):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
        new_farms = importlib.import_module("new_farms")
    with new_farms.benchmark("starter-small", shared) as benchmark:
        yield benchmark


def rows(table, word):
    found = [row for name, row in table.items() if word in name]
    assert found
    return found


def test_ok_needs_adapting_and_is_then_right_on_that_farm_and_rare_elsewhere(measured):
    table = measured.accuracy()
    assert all(row["answered ok"] == 0 for row in rows(table, "before"))
    own = table["mean, after"]
    assert own["macro-F1"] >= 0.78 and own["answered ok"] >= 0.5 and own["right when ok"] >= 0.9
    assert all(row["wrong ok"] <= 0.08 for row in rows(table, "PlantDoc"))


def test_a_disease_that_the_labels_lack_is_seldom_surely_healthy(measured):
    table = measured.left_out()
    assert all(row["sick, ok: healthy"] <= 0.06 for row in rows(table, "(known)"))
    assert table["mean"]["sick, ok: healthy"] <= 0.045
    assert mean(row["macro-F1"] for row in rows(table, "(known)")) >= 0.15


def test_the_site_check_sees_the_place_and_not_the_file(measured):
    table = measured.sites()
    assert all(row["as it is"] == 1 for row in rows(table, "before"))
    known = [table["PlantDoc"], table["iBean"], *rows(table, "after")]
    for way in table["iBean"]:
        assert sum(row[way] for row in known) / len(known) <= 0.05


def test_a_cameras_names_and_times_cost_no_answers(measured):
    named, random = measured.accuracy()["mean, after"], measured.names()["mean"]
    assert named["answered ok"] == pytest.approx(random["answered ok"], abs=0.05)
