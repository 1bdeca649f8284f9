"""Small and skewed sets of real photos, with the default backbone at a small size."""

import random
import shutil

import pytest
from commands import leafedge

from leafedge.formats.run import read_run
from leafedge.runtime.tasks import predictor_for
from leafedge.training.engines import TorchEngine
from leafedge.training.runs import load_run

pytestmark = pytest.mark.full
QUICK = ["--crop", "bean", "--size", "112", "--set", "views=[]"]


@pytest.fixture
def ibean(shared):
    return shared / "leaves/ibean"


def draw(ibean, folder, seed=0, **counts):
    for name, count in counts.items():
        (folder / name).mkdir(parents=True)
        for path in random.Random(seed).sample(sorted(ibean.glob(f"train/{name}/*")), count):
            shutil.copyfile(path, folder / name / path.name)
    return folder


def answers(folder, photos):
    run, model = load_run(folder)
    predictor = predictor_for(TorchEngine(model), run.model)
    return [predictor.predict(path) for path in photos]


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_disease_is_named_and_seldom_called_healthy(ibean, tmp_path, seed):
    data = draw(ibean, tmp_path / "photos", seed, healthy=84, bean_rust=6)
    done = leafedge("train", data, *QUICK, "--out", tmp_path / "run")
    assert "held-out photos for reliable scores: bean/rust" in done.stderr
    sick = answers(tmp_path / "run", ibean.glob("test/bean_rust/*"))
    assert len(sick) == 43
    assert sum(each.status == "ok" and each.disease == "healthy" for each in sick) <= 4


@pytest.mark.parametrize("seed", range(6))
def test_copies_of_eight_photos_with_random_labels_are_never_ok(ibean, tmp_path, seed):
    for number, path in enumerate(random.Random(seed).sample(sorted(ibean.glob("train/*/*")), 8)):
        folder = tmp_path / "photos" / ("healthy", "rust")[number % 2]
        folder.mkdir(parents=True, exist_ok=True)
        for copy in range(10):
            name = f"{'abcdefgh'[number]}leaf_aug_{copy}.jpg"
            (folder / name).write_bytes(path.read_bytes() + bytes(copy))
    done = leafedge("train", tmp_path / "photos", *QUICK, "--out", tmp_path / "run")
    assert "every answer will be `unsure`" in done.stderr
    trust = read_run(tmp_path / "run").model.trust
    limits = [(e.min_confidence, e.min_confidence_known_crop) for e in trust.rules.values()]
    assert set(limits) == {("never_sure", "never_sure")}


def test_a_tiny_region_leaves_the_first_regions_answers_alone(shared, ibean, tmp_path):
    data = draw(ibean, tmp_path / "home", healthy=60, bean_rust=60)
    others = sorted(shared.glob("leaves/bean-boxes/test/images/*"))[::6]
    for number, path in enumerate(others):  # half of these labels are wrong
        folder = tmp_path / "away" / ("healthy", "rust")[number % 2]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / path.name)
    leafedge("train", data, *QUICK, "--out", tmp_path / "one")
    done = leafedge("train", data, tmp_path / "away", *QUICK, "--out", tmp_path / "two")
    assert "to set a threshold, so `ok` may be less reliable there: away" in done.stderr
    tested = [*ibean.glob("test/healthy/*"), *ibean.glob("test/bean_rust/*")]
    one, two = (
        sum(each.status == "ok" for each in answers(tmp_path / run, tested)) / len(tested)
        for run in ("one", "two")
    )
    assert one > 0.6 and two > one - 0.1
