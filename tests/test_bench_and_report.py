import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from commands import leafedge
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import f1_score

from leafedge.data.drawn import draw_leaf
from leafedge.evaluate import score
from leafedge.formats.manifest import Manifest
from leafedge.formats.result import RESULT, STAGES
from leafedge.report.comparison import compare, pareto_front, read_results


def bench(bundle, out, *options):
    leafedge("bench", bundle, "--quick", "--out", out, *options)
    return next(result for result in read_results([out]) if result.precision == "fp32")


@pytest.fixture(scope="module")
def result(bundles, tmp_path_factory):
    return bench(bundles("jetson"), tmp_path_factory.mktemp("results"))


def test_the_runs_test_split_is_scored_per_region(result, tiny_run):
    tested = Manifest.load(tiny_run).in_split("test")
    assert {answer.id for answer in result.answers} == {photo.id for photo in tested}
    for name, region in result.regions.items():
        assert region.metrics == score([a for a in result.answers if a.region == name])
        assert region.synthetic
    assert tuple(result.latency.samples_ms) == STAGES
    assert "ran on ONNX Runtime, not TensorRT" in result.flags


def test_training_photos_and_their_copies_are_left_out_and_unknown_classes_named(
    bundles, tiny_run, tmp_path
):
    data = tmp_path / "farm"
    for label in ("bean/rust", "coffee/rust"):
        (data / label).mkdir(parents=True)
        draw_leaf("bean/rust", "field", label).save(data / label / "new.jpg")
    first, second = [
        p for p in Manifest.load(tiny_run).in_split("train") if p.label == "bean/rust"
    ][:2]
    shutil.copy(first.path, data / "bean/rust/same.jpg")
    Image.open(second.path).resize((400, 350)).save(data / "bean/rust/resized.jpg")
    region = bench(bundles("cpu"), tmp_path / "results", "--data", data).regions["farm"]
    assert (region.photos, region.seen_in_training, region.unknown_classes) == (
        2,
        2,
        ("coffee/rust",),
    )
    assert region.metrics["accuracy"].value <= 0.5 and "every photo" in region.selection


def test_without_photos_only_latency_is_reported(bundles, tmp_path):
    alone = shutil.copytree(bundles("cpu"), tmp_path / "far/away/bundle")
    assert bench(alone, tmp_path / "results").regions == {}
    leafedge("report", tmp_path / "results", "--out", tmp_path / "report.html")
    assert "no accuracy to show" in (tmp_path / "report.html").read_text()


def test_a_changed_test_photo_gives_no_figure_rather_than_a_wrong_one(tmp_path):
    bundle = shutil.copytree(
        Path(__file__).parent / "fixtures/version-1/bundle", tmp_path / "bundle"
    )
    first, second, *_ = sorted((bundle / "tests/photos").iterdir())
    shutil.copy(first, second)
    assert bench(bundle, tmp_path / "results").regions == {}


def with_mistakes(result):
    wrong = [replace(answer, label="tomato/healthy") for answer in result.answers[::3]]
    return replace(result, answers=(*wrong, *result.answers[1::3], *result.answers[2::3]))


def test_crop_and_disease_figures_are_scikit_learns(result):
    answers = with_mistakes(result).answers
    truth, said = [a.truth for a in answers], [a.label for a in answers]
    crops = [[label.split("/")[0] for label in labels] for labels in (truth, said)]
    figures = score(answers)
    assert figures["macro_f1"].value == pytest.approx(f1_score(truth, said, average="macro"))
    assert figures["crop_macro_f1"].value == pytest.approx(f1_score(*crops, average="macro"))
    ok = [answer.label == answer.truth for answer in answers if answer.status == "ok"]
    assert figures["ok_accuracy"].value == pytest.approx(sum(ok) / len(ok))


def test_results_are_compared_on_the_photos_that_they_share(result):
    result = with_mistakes(result)
    right = tuple(answer for answer in result.answers if answer.label == answer.truth)
    (comparison,) = compare([result, replace(result, answers=right)])
    assert sum(comparison.unshared.values()) == len(result.answers) - len(right)
    assert {s["accuracy"].value for entry in comparison.entries for s in entry.scores.values()} == {
        1
    }


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(1, 6)), max_size=12))
def test_the_pareto_front_is_the_points_that_nothing_beats(points):
    unbeaten = {
        p for p in points if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points)
    }
    assert [points[index] for index in pareto_front(points)] == sorted(unbeaten)


def test_the_report_is_self_contained_and_keeps_text_as_text(result, tmp_path):
    hostile = "</script><img src=x onerror=alert(1)>"
    renamed = replace(
        result,
        origin=replace(result.origin, name=hostile),
        device={"name": hostile},
        regions={hostile + name: region for name, region in result.regions.items()},
        answers=tuple(replace(answer, region=hostile + answer.region) for answer in result.answers),
    )
    RESULT.write(renamed, tmp_path / "results/one.json")
    leafedge("report", tmp_path / "results", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<img src=x" not in page
    markup = re.sub(r"(<script[^>]*>).*?</script>", r"\1", page, flags=re.DOTALL)
    assert re.findall(r'(?:src|href)="(?!data:)', markup) == []
    assert "Pareto front" in page and "Synthetic" in markup
    assert f"{100 * result.regions['lab'].metrics['macro_f1'].value:.1f} <small>" in markup


def test_the_report_never_replaces_another_file(result, tmp_path):
    RESULT.write(result, tmp_path / "one.json")
    (tmp_path / "mine.html").write_text("mine")
    leafedge("report", tmp_path, "--out", tmp_path / "mine.html", exit_code=2)
    assert (tmp_path / "mine.html").read_text() == "mine"


def test_the_demo_runs_all_four_formats_and_names_its_report(tmp_path):
    vit = ["--model", "test_vit", "--weights", "none", "--size", "64"]
    vit += ["--set", "model_args={dynamic_img_size: false}"]
    report = Path(
        leafedge("demo", *vit, "--out", tmp_path).stdout.splitlines()[-1].removeprefix("Report: ")
    )
    results = read_results([tmp_path / "results"])
    assert {r.model_format for r in results if r.precision == "fp32"} == {
        "onnx",
        "openvino",
        "tflite",
        "tensorrt",
    }
    assert "drawn-field (synthetic)" in report.read_text()
