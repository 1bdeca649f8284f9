"""`export`, `explain` and `distill` take an adapted starter."""

import shutil

import pytest
from commands import leafedge

from leafedge import adapt, distill, export, load
from leafedge.data.drawn import draw_leaf
from leafedge.formats.bundle import read_bundle
from leafedge.formats.features import FEATURES_FILE, FeatureSample

pytestmark = pytest.mark.full
DRAWN = {"coffee/healthy": "bean/healthy", "coffee/blotch": "bean/rust"}


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    work = tmp_path_factory.mktemp("mine")
    for label, drawn in DRAWN.items():
        (work / "farm" / label).mkdir(parents=True)
        for seed in range(12):
            draw_leaf(drawn, "field", seed).save(work / "farm" / label / f"{seed}.jpg")
    return adapt("starter-small", work / "farm", name="Coffee plot", out=work / "mine").path


def best_guesses(bundle):
    model = load(bundle)
    leaves = [draw_leaf(drawn, "field", seed) for drawn in DRAWN.values() for seed in range(50, 55)]
    return [model.predict(leaf, crop="coffee").label for leaf in leaves]


def test_export_fits_the_head_to_each_variant_and_needs_the_photos_for_int8(mine, tmp_path):
    out = export(mine, target="rpi", keep_all=True, out=tmp_path / "rpi").path
    bundle = read_bundle(out)
    assert bundle.origin.name == "Coffee plot" and len(bundle.variants) > 1
    views = FeatureSample.load(out / FEATURES_FILE).views
    assert (views < 0).sum() == 24 * len(bundle.variants)
    assert best_guesses(out) == best_guesses(mine)
    assert (
        "would replace"
        in leafedge("export", out, "--target", "cpu", "--out", out, exit_code=2).stderr
    )
    refused = leafedge("export", "starter-small", "--target", "cpu", "--out", out, exit_code=2)
    assert "only copy" in refused.stderr

    moved = shutil.move(mine.with_name("farm"), tmp_path / "moved")
    try:
        refused = leafedge(
            "export", mine, "--target", "rpi", "--precision", "int8", "--out", out, exit_code=2
        )
    finally:
        shutil.move(moved, mine.with_name("farm"))
    assert "were not found, so INT8 is left out" in refused.stderr


def test_explain_shows_the_adapted_answer(mine, tmp_path):
    photo = mine.with_name("farm") / "coffee/blotch/0.jpg"
    assert "coffee/blotch" in leafedge("explain", mine, photo, "--out", tmp_path / "x.png").stdout


def test_a_student_learns_the_adapted_classes(mine, tmp_path):
    student = {"model": "test_resnet", "weights": "none", "size": 32, "epochs": 1}
    run = distill(mine, mine.with_name("farm"), **student, out=tmp_path / "student")
    assert set(run.labels) == set(DRAWN)
