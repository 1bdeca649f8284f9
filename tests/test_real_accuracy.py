"""The main job on real photos. About 40 minutes on 2 cores."""

import pytest
from commands import leafedge

from leafedge.formats.bundle import read_bundle
from leafedge.measuring.report.comparison import read_results

pytestmark = pytest.mark.full


MACRO_F1 = {"starter-small": 0.69, "starter": 0.70, "starter-large": 0.74}


@pytest.mark.parametrize("name", MACRO_F1)
def test_a_starter_keeps_its_published_figure(shared, tmp_path, name):
    leafedge("bench", name, "--data", shared / "leaves/plantdoc", "--quick", "--out", tmp_path)
    (result,) = read_results([tmp_path])
    assert result.regions["plantdoc"].metrics["macro_f1"].value >= MACRO_F1[name]


def test_the_demo_on_three_datasets(shared, tmp_path):
    data = [shared / "leaves" / name for name in ("plantvillage", "plantdoc", "ibean")]
    leafedge("demo", *data, "--out", tmp_path)
    results = [each for each in read_results([tmp_path / "results"]) if each.precision == "fp32"]
    assert len({result.model_format for result in results}) == 4
    for result in results:
        variants = read_bundle(tmp_path / "bundles" / result.bundle).variants
        gaps = [each.gate.max_probability_gap for each in variants if each.precision == "fp32"]
        assert max(gaps) <= 0.001
        assert result.regions["plantdoc"].metrics["macro_f1"].value >= 0.64
        assert result.regions["ibean"].metrics["macro_f1"].value >= 0.92
