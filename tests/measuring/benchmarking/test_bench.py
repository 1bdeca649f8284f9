import shutil
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest
from benching import CLASSIFIER, DETECTOR, altered, bench
from commands import leafedge
from PIL import Image
from sklearn.metrics import f1_score

import leafedge as library
from leafedge._support.errors import DeviceLostError, LeafedgeError
from leafedge.data.drawn import draw_leaf
from leafedge.data.duplicates.fingerprints import pack_fingerprints
from leafedge.data.options import DataOptions
from leafedge.data.patches import cut_patches
from leafedge.formats.bundle import BUNDLE_FILE
from leafedge.formats.manifest import Manifest
from leafedge.formats.result import STAGES, Conditions, Latency, Telemetry, Window
from leafedge.measuring.benchmarking.job import Measurement, Settings
from leafedge.measuring.benchmarking.runner import bench_with
from leafedge.measuring.report.comparison import read_results


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    ballast = b"1" * 400_000_000  # the host's memory, which is not the model's
    measured = bench(CLASSIFIER, tmp_path_factory.mktemp("results"))
    del ballast
    return measured


def test_the_answers_are_those_of_predict_and_the_figures_scikit_learns(result):
    photos, predictor = Manifest.load(CLASSIFIER / "tests").photos, library.load(CLASSIFIER)
    truth, predicted = [p.label for p in photos], [predictor.predict(p.path).label for p in photos]
    assert [answer.label for answer in result.answers] == predicted
    crops = [[label.split("/")[0] for label in labels] for labels in (truth, predicted)]
    figures = result.regions["drawn"].metrics
    assert figures["macro_f1"].value == pytest.approx(f1_score(truth, predicted, average="macro"))
    assert figures["crop_macro_f1"].value == pytest.approx(f1_score(*crops, average="macro"))
    assert result.regions["drawn"].synthetic
    assert tuple(result.latency.samples_ms) == STAGES


def test_first_answer_and_memory_are_those_of_a_new_process(result):
    assert result.telemetry.first_answer_ms > 0
    assert 20e6 < result.telemetry.peak_memory_bytes < 400e6
    assert result.model_bytes == (CLASSIFIER / "model-fp32.onnx").stat().st_size


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_result_records_what_makes_int8_fast_on_its_cpu(result):
    flags = set(Path("/proc/cpuinfo").read_text().split())
    for feature in ("avx2", "avx512_vnni", "asimddp"):
        assert (feature in result.device["cpu_features"].split()) == (feature in flags)


def test_the_most_confident_mistakes_are_kept_with_their_photos(result):
    wrong = sorted((a.confidence for a in result.answers if a.label != a.truth), reverse=True)
    assert wrong and [mistake.confidence for mistake in result.mistakes] == wrong[:8]
    assert all(max(Image.open(mistake.preview).size) <= 240 for mistake in result.mistakes)


def test_the_runs_test_split_is_scored_and_a_stand_in_for_tensorrt_says_so(
    bundles, tiny_run, tmp_path
):
    printed = leafedge("bench", bundles("jetson"), "--quick", "--out", tmp_path).stdout
    tested = Manifest.load(tiny_run).in_split("test")
    for result in read_results([tmp_path]):
        assert {answer.id for answer in result.answers} == {photo.id for photo in tested}
        assert "ran on ONNX Runtime, not TensorRT" in result.flags
        for name, region in result.regions.items():
            ok = [
                a.label == a.truth for a in result.answers if (a.region, a.status) == (name, "ok")
            ]
            assert not ok or region.metrics["ok_accuracy"].value == pytest.approx(sum(ok) / len(ok))
    assert "in place of TensorRT" in printed


def test_training_photos_and_their_copies_are_left_out_and_unknown_classes_named(tmp_path):
    learned = [p for p in Manifest.load(CLASSIFIER / "tests").photos if p.label == "bean/rust"][:2]
    files = {"fingerprints.bin": pack_fingerprints(learned)}
    data = tmp_path / "farm"
    for label in ("bean/rust", "coffee/rust"):
        (data / label).mkdir(parents=True)
        draw_leaf("bean/rust", "field", label).save(data / label / "new.jpg")
    shutil.copy(learned[0].path, data / "bean/rust/same.jpg")
    Image.open(learned[1].path).resize((400, 350)).save(data / "bean/rust/resized.jpg")
    bundle = altered(CLASSIFIER, tmp_path / "bundle", files)
    region = bench(bundle, tmp_path / "results", "--data", data).regions["farm"]
    assert (region.photos, region.seen_in_training) == (2, 2)
    assert region.unknown_classes == ("coffee/rust",)
    assert region.metrics["accuracy"].value <= 0.5 and "every photo" in region.selection


def test_a_changed_test_photo_gives_no_figure_rather_than_a_wrong_one(tmp_path):
    bundle = shutil.copytree(CLASSIFIER, tmp_path / "bundle")
    first, second, *_ = sorted((bundle / "tests/photos").iterdir())
    shutil.copy(first, second)
    result = bench(bundle, tmp_path / "results")
    assert result.regions == {} and "drawn is not scored" in result.flags[0]
    leafedge("report", tmp_path / "results", "--out", tmp_path / "report.html")
    assert "no accuracy to show" in (tmp_path / "report.html").read_text()


def test_a_detector_gets_map_and_ap_by_class_and_an_imported_one_a_warning(tmp_path):
    def imported(bundle):
        return replace(bundle, origin=replace(bundle.origin, imported=True))

    bundle = altered(DETECTOR, tmp_path / "bundle", change=imported)
    printed = leafedge("bench", bundle, "--quick", "--out", tmp_path / "results").stdout
    (result,) = read_results([tmp_path / "results"])
    labels = {box.label for answer in result.answers for box in answer.true_boxes}
    (region,) = result.regions.values()
    lines = [line.split() for line in printed.splitlines()]
    for label in labels:
        assert [label, f"{100 * region.metrics[f'ap50:{label}'].value:.1f}"] in [
            x[:2] for x in lines
        ]
    assert labels and not region.unknown_classes
    assert "mAP@50:95" in printed and "training photos are unknown" in printed


def test_results_with_tiles_or_a_classifier_say_so_and_replace_no_other(tmp_path):
    for options in ([], ["--tile-size", "96"], ["--then", CLASSIFIER], []):
        leafedge("bench", DETECTOR, "--quick", "--threads", "1", "--out", tmp_path, *options)
    results = read_results([tmp_path])
    assert sorted(list(result.options) for result in results) == [[], ["then"], ["tile"]]
    (named,) = [result for result in results if "then" in result.options]
    predicted = {box.label for answer in named.answers for box in answer.boxes}
    assert predicted and predicted <= set(library.load(CLASSIFIER).labels)
    leafedge("report", tmp_path, "--out", tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text()
    assert "tile 96 px" in text and "then field test_resnet" in text


@pytest.mark.parametrize("task", ["classify", "patches"])
def test_photos_that_the_second_model_learned_from_are_left_out(task, tmp_path):
    photos = Manifest.load(DETECTOR / "tests").photos
    seen = next(photo for photo in photos if photo.boxes)
    files = {
        "fingerprints.bin": pack_fingerprints(cut_patches([seen]) if task == "patches" else [seen])
    }
    classifier = altered(
        CLASSIFIER,
        tmp_path / "then",
        files,
        lambda b: replace(b, model=replace(b.model, task=task)),
    )
    result = bench(DETECTOR, tmp_path / "results", "--then", classifier, "--max-boxes", "2")
    assert result.answers and seen.id not in {answer.id for answer in result.answers}
    assert result.regions[seen.region].seen_in_training == len(photos) - len(result.answers)


def test_the_host_flags_what_heat_did_and_one_failure_stops_no_other_bundle(tmp_path):
    cool, hot = Conditions(50, throttled=False), Conditions(85, throttled=True)
    windows = Window(60, 10, 11, cool), Window(300, 15, 16, hot), Window(600, 22, 25, hot)
    timed = Latency(dict.fromkeys(STAGES, (1.0,)), "single stream", 1)
    telemetry = Telemetry(conditions=cool, sustained=windows)
    measured = Measurement({"name": "board"}, {"runtime": "LiteRT"}, timed, (), telemetry)
    device = Mock(side_effect=[LeafedgeError("broken"), measured, DeviceLostError("gone")])
    broken, result, lost = bench_with(
        device, [CLASSIFIER] * 4, (), DataOptions(), tmp_path, Settings()
    )
    assert (str(broken), str(lost), read_results([tmp_path])) == ("broken", "gone", [result])
    assert result.flags == (
        "throttled within 5.0 min of sustained load",
        "answers take 120% longer after 10.0 min of load",
    )
    assert result.flag_codes == ("later_throttled", "slowed")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tile"], "is for detectors"),
        (["--setup"], "--setup only works"),
        (["--sustain", "nan"], "number of minutes"),
        (["--device", "adb", "--sustain", "1"], "a phone takes only"),
        (["--device", "jetson"], "must be local, adb"),
    ],
)
def test_flags_that_cannot_apply_are_refused_before_anything_is_written(options, message, tmp_path):
    refused = leafedge("bench", CLASSIFIER, "--out", tmp_path / "out", *options, exit_code=2)
    assert message in refused.stderr and not (tmp_path / "out").exists()


def test_a_variant_in_an_unknown_format_is_reported_and_the_next_is_measured(tmp_path):
    def with_unknown(bundle):
        unknown = replace(bundle.variants[0], format="coreml")
        return replace(bundle, variants=(unknown, *bundle.variants))

    bundle, out = altered(CLASSIFIER, tmp_path / "bundle", change=with_unknown), tmp_path / "out"
    finished = leafedge("bench", bundle, "--quick", "--out", out, exit_code=1)
    assert "lacks the format coreml" in finished.stderr
    assert [result.model_format for result in read_results([out])] == ["onnx"]


@pytest.mark.parametrize("kind", ["exact", "renamed", "re-encoded"])
def test_forty_copies_of_a_photo_give_the_interval_of_one_photo(kind, tmp_path):
    leaf = draw_leaf("bean/rust", "field", "new")
    for count in (1, 40):
        for number in range(count):
            name = f"leaf copy {number}.jpg" if kind == "exact" else f"{number}x.jpg"
            path = tmp_path / f"of-{count}/bean/rust" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            leaf.save(path, quality=99 - number if kind == "re-encoded" else 99)
    data = [f"--data={tmp_path}/of-{count}" for count in (1, 40)]
    one, forty = bench(CLASSIFIER, tmp_path / "results", *data).regions.values()
    assert forty.groups == 1 and "sick_ok_healthy" in forty.metrics
    for name, figure in forty.metrics.items():
        assert vars(figure) == pytest.approx(vars(one.metrics[name]))
        assert figure.high - figure.low > 0.79


def test_a_stored_model_whose_class_is_called_normal_is_scored_under_that_name(tmp_path):
    old, data = shutil.copytree(CLASSIFIER, tmp_path / "old"), f"--data={tmp_path}/bean"
    (old / BUNDLE_FILE).write_text((old / BUNDLE_FILE).read_text().replace('healthy"', 'normal"'))
    for number in range(4):
        for disease, name in (("healthy", "normal"), ("rust", "rust")):
            (folder := tmp_path / "bean" / name).mkdir(parents=True, exist_ok=True)
            draw_leaf(f"bean/{disease}", "field", f"new {number}").save(folder / f"{number}x.jpg")
    normal, healthy = bench(old, tmp_path / "a", data), bench(CLASSIFIER, tmp_path / "b", data)
    assert {answer.truth for answer in normal.answers} == {"bean/normal", "bean/rust"}
    assert {answer.truth for answer in healthy.answers} == {"bean/healthy", "bean/rust"}
    assert not normal.regions["bean"].unknown_classes
    for name in ("accuracy", "macro_f1"):
        assert normal.regions["bean"].metrics[name] == healthy.regions["bean"].metrics[name]


def test_the_devices_site_verdicts_reach_the_result(result, tmp_path):
    measured = Measurement(result.device, result.engine, result.latency, result.answers)
    device = Mock(return_value=replace(measured, sites={"drawn": "new"}))
    (checked,) = bench_with(device, [CLASSIFIER], (), DataOptions(), tmp_path, Settings())
    assert read_results([tmp_path])[0].regions["drawn"].site == "new"
    assert checked.regions["drawn"].metrics == result.regions["drawn"].metrics
