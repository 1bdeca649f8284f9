"""Surveys of real photos, from `camera` to the figures."""

import json
import random
from pathlib import Path

import pytest
from commands import leafedge as cli
from PIL import Image

import leafedge
from leafedge.imaging.draw import encode

pytestmark = pytest.mark.full


@pytest.fixture(autouse=True)
def with_the_benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")


def surveyed(shots, plot):
    from bursts import save_as_a_camera

    for number, image in enumerate(shots):
        save_as_a_camera(encode(image, "JPEG", quality=90), Path(plot), number)
    cli("camera", "starter-small", "--crop=bean", "--source", plot, "--log", f"{plot}-log")
    leafedge.survey(f"{plot}-log")
    return json.loads(Path("survey/survey.geojson").read_text())["features"][0]["properties"]


def beans(shared, sick, healthy):
    """Test photos, each with whether it is sick, in a random order."""
    rng, photos = random.Random(0), sorted((shared / "leaves/ibean/test").glob("*/*.jpg"))
    chosen = rng.sample([each for each in photos if "healthy" not in each.parent.name], sick)
    chosen += rng.sample([each for each in photos if "healthy" in each.parent.name], healthy)
    rng.shuffle(chosen)
    return [(Image.open(each).convert("RGB"), "healthy" not in each.parent.name) for each in chosen]


@pytest.mark.parametrize("sick", [36, 12, 4])
def test_ordinary_photos_give_the_true_share(shared, sick):
    found = surveyed([image for image, _ in beans(shared, sick, 36)], "a")
    truth = sick / (sick + 36)
    assert found["incidence"] == pytest.approx(truth, abs=0.07)
    assert found["low"] <= truth <= found["high"]


def test_five_close_ups_of_each_sick_plant_count_once_without_a_position(shared):
    from bursts import next_shot

    rng, plants = random.Random(0), beans(shared, 20, 20)
    shots = [next_shot(image, rng) for image, is_sick in plants for _ in range(5 if is_sick else 1)]
    found = surveyed(shots, "a")
    assert found["incidence"] == pytest.approx(0.5, abs=0.1) and 36 <= found["units"] <= 50


@pytest.mark.parametrize("farm", ["apple-usa", "maize-ghana", "sugarcane-india"])
def test_a_canopy_video_of_a_healthy_row_is_healthy_and_pauses_change_little(
    farm, shared, tmp_path
):
    from survey import canopy

    healthy, half, paused = (day.diseased for day in canopy(shared / "farms" / farm, tmp_path))
    assert healthy.is_known and healthy.value <= 0.1 and healthy.low == 0
    assert half.low < 0.5 < half.high and paused.value == pytest.approx(half.value, abs=0.05)
