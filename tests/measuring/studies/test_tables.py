"""Each kind of table from a tiny real run, against scikit-learn on the stored answers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import TINY as TINY_FLAGS
from commands import leafedge
from measuring.studies.studies import TINY, study, table, written
from scenes import LABELS, write_scenes
from sklearn.metrics import accuracy_score, f1_score

from leafedge.formats.manifest import Manifest
from leafedge.formats.model import DETECTION
from leafedge.formats.result import SCORES
from leafedge.runtime.evaluation import score

REPACK = "<b>repack|2"


def answers(folder, trained_on, region, head="flat"):
    """A list for each fold."""
    folds = []
    for path in (folder / "out/runs").glob("*/run.json"):
        run = json.loads(path.read_text())
        if run["origin"]["regions"] == trained_on and run["recipe"].get("head", "flat") == head:
            (scores,) = (folder / "out/scores").glob(f"{path.parent.name}*")
            folds.append([a for a in SCORES.read(scores).answers if a.region == region])
    return folds


def label_pairs(answers, name=str):
    return [name(a.truth) for a in answers], [name(a.label) for a in answers]


def crop(label):
    return label.split("/")[0]


def value(cell):
    return pytest.approx(float(cell["value"]) / 100, abs=1e-5)


@pytest.fixture(scope="module")
def folds(drawn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("folds")
    study(
        folder,
        datasets=dict(zip(["plantvillage", "plantdoc"], drawn, strict=True)),
        paper="multi-crop",
        protocol="paper",
        heads=["flat", "hilead"],
        folds=2,
        **TINY,
    )
    return folder


@pytest.fixture(scope="module")
def sources(drawn, tmp_path_factory):
    """The third dataset is the first one's beans again."""
    folder = tmp_path_factory.mktemp("sources")
    shutil.copytree(Path(drawn[0]) / "bean", folder / "repack/bean")
    datasets = {"lab": drawn[0], "field": drawn[1], REPACK: "repack"}
    keys = {"datasets": datasets, "train_on": ["each", "all-but-one", "all"], **TINY}
    study(folder, protocol="paper", **keys)
    return folder


def test_datasets_and_their_coverage(folds, sources):
    cells = table(folds, "Datasets")
    assert [cells["plantvillage, USA", "photos"][key] for key in ("text", "paper")] == [
        "120",
        "54,306",
    ]
    assert [cells["all, \N{EN DASH}", key]["text"] for key in ("photos", "crops", "size")] == [
        "240",
        "2",
        "256x224",
    ]
    tomato = table(folds, "Crop coverage")["tomato", "classes"]
    assert (tomato["text"], tomato["paper"]) == ("3", "9")
    held = {key for key, cell in table(sources, "Class coverage").items() if cell["text"] == "✓"}
    assert {label for label, region in held if region == REPACK} == {
        "bean/healthy",
        "bean/rust",
        "bean/angular_leaf_spot",
    }


def test_f1_by_region_is_the_mean_and_deviation_over_folds(folds):
    cells = table(folds, "F1 by region")
    for head in ("flat", "hilead"):
        for level, name in (("crop", crop), ("disease", str)):
            both = answers(folds, ["plantvillage", "plantdoc"], "plantdoc", head)
            figures = [f1_score(*label_pairs(fold, name), average="macro") for fold in both]
            cell = cells["all, plantdoc", f"{head} {level} F1"]
            assert len(figures) == 2
            assert np.mean(figures) == value(cell)
            assert np.std(figures, ddof=1) == pytest.approx(
                float(cell["deviation"]) / 100, abs=1e-5
            )
    assert cells["all, plantdoc", "hilead disease F1"]["paper"] == "39.64 ± 1.63"
    assert cells["all, plantdoc", "photos"]["text"] == "24"


def test_f1_by_crop_counts_the_papers_absent_classes_as_zero(folds):
    cells = table(folds, "F1 by crop: test_resnet hilead")
    both = answers(folds, ["plantvillage", "plantdoc"], "plantvillage", "hilead")
    crops = [
        f1_score(*label_pairs(fold, crop), labels=["tomato"], average="macro") for fold in both
    ]
    tomatoes = [label_pairs([a for a in fold if crop(a.truth) == "tomato"]) for fold in both]
    sums = [f1_score(t, p, labels=sorted(set(t)), average=None).sum() for t, p in tomatoes]
    assert np.mean(crops) == value(cells["tomato, plantvillage", "crop F1"])
    assert np.mean(sums) / 9 == value(cells["tomato, plantvillage", "disease F1"])
    assert cells["tomato, plantvillage", "disease F1"]["paper"] == "86.10 ± 0.27"
    assert not any(cell["paper"] for cell in table(folds, "F1 by crop: test_resnet flat").values())


def test_models(sources):
    run = json.loads(
        next((sources / "out/runs").glob("field-lab-????????????/run.json")).read_text()
    )
    cell = table(sources, "Models")["test_resnet", "million parameters"]
    assert float(cell["value"]) == pytest.approx(run["origin"]["parameters"] / 1e6, abs=1e-3)


def test_accuracy_within_a_dataset_and_by_class(sources):
    (own,) = answers(sources, ["field"], "field")
    cell = table(sources, "Within each dataset")["field, test_resnet", "accuracy"]
    assert accuracy_score(*label_pairs(own)) == value(cell)
    assert float(cell["low"]) < float(cell["value"]) <= float(cell["high"])
    rust = [answer for answer in own if answer.truth == "bean/rust"]
    cell = table(sources, "Accuracy by class: field")["bean/rust", "test_resnet"]
    assert accuracy_score(*label_pairs(rust)) == value(cell)


def test_overlap_is_counted_and_marked_in_the_matrix(sources):
    assert table(sources, "Overlap")[f"lab, {REPACK}", "exact copies"]["text"] == "60"
    cells = table(sources, "Across datasets")
    (tested,) = answers(sources, [REPACK], "lab")
    beans = [answer for answer in tested if crop(answer.truth) == "bean"]
    assert accuracy_score(*label_pairs(beans)) == value(cells[REPACK, "lab"])
    (run,) = (sources / "out/runs").glob("field-b-repack-2-*")
    learned = {photo.id for photo in Manifest.load(run).in_split("train", "val")}
    seen = sum(answer.id in learned for answer in beans)
    assert seen
    assert cells[REPACK, "lab"]["marks"] == f"†{seen}, 9 of 18 photos, ‡60"
    assert "‡" not in cells["lab", "field"]["marks"]


def test_leave_one_region_out(sources):
    cells = table(sources, "Leave one region out")
    assert {row for row, _ in cells} == {f"{r}, test_resnet" for r in ("lab", "field", REPACK)}
    for column, trained_on in (
        ("left out", ["lab", REPACK]),
        ("trained on", ["lab", "field", REPACK]),
    ):
        (fold,) = answers(sources, trained_on, "field")
        cell = cells["field, test_resnet", f"macro_f1, {column}"]
        assert f1_score(*label_pairs(fold), average="macro") == value(cell)
    (fold,) = answers(sources, ["lab", REPACK], "field")
    ok = np.mean([answer.status == "ok" for answer in fold])
    assert ok == value(cells["field, test_resnet", "answered ok"])


def test_the_clean_protocol_keeps_copies_of_test_photos_from_training(sources, drawn, tmp_path):
    datasets = {"lab": drawn[0], "repack": str(sources / "repack")}
    study(tmp_path, datasets=datasets, train_on="lab", **TINY)
    cell = table(tmp_path, "Across datasets")["lab", "repack"]
    assert (cell["protocol"], cell["marks"]) == ("clean", "‡60")
    (tested,) = answers(tmp_path, ["lab"], "repack")
    (run,) = (tmp_path / "out/runs").iterdir()
    assert len(tested) == 9
    assert not {a.id for a in tested} & {p.id for p in Manifest.load(run).in_split("train", "val")}


def test_the_report_says_when_the_starting_weights_had_learned_test_photos(drawn, tmp_path):
    earlier = tmp_path / "earlier"
    leafedge("train", drawn[0], *TINY_FLAGS, "--seed=1", "--set=views=[]", "--out", earlier)
    settings = TINY["settings"] | {"weights": str(earlier)}
    done = study(tmp_path, datasets={"lab": drawn[0]}, settings=settings)
    (tested,) = answers(tmp_path, ["lab"], "lab")
    (run,) = (tmp_path / "out/runs").iterdir()
    left_out = len(Manifest.load(run).in_split("test")) - len(tested)
    assert left_out and f"{left_out} test photos are not scored" in done.stdout


def test_the_page_says_how_each_table_was_made_and_keeps_names_as_text(sources, page):
    page.goto((sources / "out/report/study.html").as_uri())
    assert page.locator("h2").count() == page.get_by_text("Protocol: paper").count() > 10
    assert page.get_by_role("columnheader", name=REPACK).count()
    text = page.inner_text("main")
    assert all(each in text for each in ("synthetic", "random weights", "not an export", "‡N"))
    assert r"\<b\>repack\|2" in (sources / "out/report/tables.md").read_text(encoding="utf-8")


def test_latency_is_of_the_export_and_can_be_measured_again_alone(drawn, tmp_path):
    keys = {"datasets": drawn[:1], "targets": "cpu", "quick": True, **TINY}
    output = study(tmp_path, **keys).stdout
    assert "Scored: the onnx-fp32 export" in output
    (file,) = (tmp_path / "out/results").glob("*/*.json")
    result = json.loads(file.read_text())
    cells = {column: cell for (_, column), cell in table(tmp_path, "Latency").items()}
    totals = np.sum(list(result["latency"]["samples_ms"].values()), axis=0)
    assert float(cells["p50 ms"]["value"]) == pytest.approx(np.median(totals), abs=1e-3)
    assert result["regions"]["lab"]["metrics"]["macro_f1"]["value"] == value(cells["macro_f1"])
    assert (tmp_path / "out/report/devices.html").is_file()

    shutil.rmtree(tmp_path / "out/results")
    earlier = written(tmp_path, "[rb]un*/*/*.json")
    next((tmp_path / "out/bundles").glob("*/*.onnx")).write_bytes(b"torn")
    failed = study(tmp_path, **keys, exit_code=1).stderr
    assert "4 jobs, of which 3 are done already" in failed
    assert "checksum is wrong" in failed.splitlines()[-1]
    assert not written(tmp_path, "results/*")
    assert written(tmp_path, "[rb]un*/*/*.json") == earlier


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    write_scenes(folder / "near", LABELS, (12, 4, 6))
    write_scenes(folder / "far", LABELS[:2], (4, 2, 6), size=(128, 112))
    return {"hermos": str(folder / "near"), "far": str(folder / "far")}


def test_patches(scenes, tmp_path):
    keys = TINY | {"models": ["resnet18"], "paper": "grape", "train_on": "hermos"}
    study(tmp_path, datasets=scenes, task="patches", protocol="paper", test_on="own", **keys)
    cells = table(tmp_path, "Within each dataset")
    rows = [file.read_text().count("\n") for file in Path(scenes["hermos"]).glob("test/labels/*")]
    assert cells["hermos, resnet18", "photos"]["text"] == str(sum(rows))
    (own,) = answers(tmp_path, ["hermos"], "hermos")
    assert accuracy_score(*label_pairs(own)) == value(cells["hermos, resnet18", "accuracy"])
    assert cells["hermos, resnet18", "accuracy"]["paper"] == "88.42"
    assert table(tmp_path, "Models")["resnet18", "GMACs"]["paper"] == "1.8"


def test_detectors_within_and_across_datasets(scenes, tmp_path):
    settings = {"weights": "none", "size": 64, "epochs": 1, "workers": 0}
    keys = {"task": "detect", "protocol": "paper", "paper": "grape", "models": "yolo26n"}
    keys |= {"datasets": scenes, "train_on": "hermos", "classes": list(LABELS[:2])}
    study(tmp_path, **keys, settings=settings)
    assert table(tmp_path, "Models")["yolo26n", "GFLOPs"]["paper"] == "14.5"

    # One epoch finds nothing, so the tables are also drawn from answers that find half the boxes.
    (file,) = (tmp_path / "out/scores").iterdir()
    stored = json.loads(file.read_text())
    for answer in stored["answers"][::2]:
        answer["boxes"] += [box | {"score": 0.99} for box in answer["true_boxes"]]
    file.write_text(json.dumps(stored))
    study(tmp_path, **keys, settings=settings)
    (own,), (other,) = (answers(tmp_path, ["hermos"], region) for region in scenes)
    assert {box.label for answer in own for box in answer.true_boxes} == set(LABELS[:2])
    assert 0 < score(DETECTION, own)["map50"].value < 1
    cells = table(tmp_path, "Within each dataset")
    assert score(DETECTION, own)["map50"].value == value(cells["hermos, yolo26n", "map50"])
    cells = table(tmp_path, "Across datasets: yolo26n, map50_95")
    assert score(DETECTION, other)["map50_95"].value == value(cells["hermos", "far"])
    assert cells["(test boxes)", "far"]["text"] == str(sum(len(a.true_boxes) for a in other))
    cells = table(tmp_path, "Leave one region out")
    assert score(DETECTION, other)["map50"].value == value(cells["far, yolo26n", "map50, left out"])
