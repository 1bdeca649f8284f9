"""The study file as people write it, and those that the project ships."""

from pathlib import Path

import pytest
from commands import leafedge
from grape_paper import GRAPE_MODELS
from measuring.studies.studies import study

from leafedge._support.errors import InputError
from leafedge.formats.taxonomy.catalogue import catalogue
from leafedge.measuring.studies.file import read_study
from leafedge.measuring.studies.report.papers import PAPERS
from leafedge.training.detect.recipes import RF_DETR, YOLO_MODELS

STUDIES = Path(__file__).parents[3] / "benchmarks/studies"
TRAININGS = {
    "field-new-region": 7,
    "field-tables": 3 * 2 * 5,
    "grape-classification": 9 * 10,
    "grape-cross": 6,
    "grape-detection": 3 * 5,
    "grape-detection-cross": 2,
    "grape-patches": 10,
    "latency": 4,
    "mld-plantdoc": 2 * 5,
    "multi-crop": 3 * 2 * 5,
    "multi-crop-new-region": 7 * 2,
}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "s.yaml").write_bytes(text.encode(encoding))
    return read_study(tmp_path / "s.yaml")


@pytest.mark.parametrize("file", sorted(STUDIES.glob("*.yaml")), ids=lambda file: file.stem)
def test_a_shipped_study_passes_a_dry_run(file, tmp_path):
    result = leafedge("study", file, "--dry-run", "--datasets", tmp_path, "--out", tmp_path / "out")
    assert f"({TRAININGS[file.stem]} train" in result.stdout
    for name in read_study(file).datasets:
        assert f"{name} is missing" in result.stdout
        assert catalogue()[name].source in result.stdout
    assert not list(tmp_path.iterdir())


def test_the_shipped_studies_ask_for_every_table_and_model_of_the_papers():
    studies = {file.stem: read_study(file) for file in STUDIES.glob("*.yaml")}
    for paper, tables in PAPERS.items():
        asked = {name for each in studies.values() if each.paper == paper for name in each.tables}
        assert asked >= tables.keys()
    assert studies["grape-classification"].models == studies["grape-patches"].models == GRAPE_MODELS
    assert studies["grape-detection"].models == (*YOLO_MODELS, RF_DETR)


def test_names_stay_text_and_one_value_is_a_list(tmp_path):
    text = "datasets:\r\n  2024: a\\b\r\n  no: /c\r\n  café: d\r\n"
    text += "train_on: 2024\r\nheads: flat\r\nseed:\r\n"
    found = read(tmp_path, text, "utf-16")
    assert found.datasets == {"2024": f"{tmp_path}/a/b", "no": "/c", "café": f"{tmp_path}/d"}
    assert (found.training_sets(), found.heads, found.seed) == ([("2024",)], ("flat",), 42)


def test_training_sets_are_listed_once(tmp_path):
    found = read(tmp_path, "datasets: [a, x/b.zip, c]\ntrain_on: [[c, a], all-but-one, a, all]")
    assert ["".join(each) for each in found.training_sets()] == ["ac", "bc", "ab", "a", "abc"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: [resnet18]", "no key `model`. Did you mean models?"),
        ("folds: 2\nfolds: 3", "line 3 gives folds again"),
        ("folds: 6", "<= 5 - at `folds`"),
        ("folds: 5\nscheme: 70/15/15", "folds needs `scheme: 80/20`"),
        ("protocol: papers", "protocol must be one of clean, paper"),
        ("train_on: [farms]", "Did you mean farm?"),
        ("train_on: all-but-one", "no dataset to train on"),
        ("targets: [pi]", "Did you mean rpi?"),
        ("precisions: [int8]", "need targets"),
        ("targets: cpu\ndevices: {rpi: local}", "no target `rpi`"),
        ("targets: cpu\ndevices: toaster", "must be local"),
        ("tables: [III]", "Choose from: datasets"),
        ("settings: {head: flat}", "give head as `heads:`"),
        ("heads: [flat\nfolds: 2", "not valid YAML"),
        ("settings: !!python/object/apply:print [x]", "not valid YAML"),
        ("crop:\xa0bean\nfolds: 2", "a non-breaking space"),
        ("settings:\n\tsize: 64", "has a tab"),
        ("? [a]\n: b", "not valid YAML"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=r"s\.yaml: ") as error:
        read(tmp_path, f"datasets: [farm]\n{text}")
    assert message in str(error.value)


@pytest.mark.parametrize(
    "text", ["", "[a]", "datasets: []", "datasets: [a/x, b/x]", "datasets: all"]
)
def test_datasets_must_be_there_and_told_apart(tmp_path, text):
    with pytest.raises(InputError, match="dataset"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"models": ["resnet81"]}, "not a timm model"),
        ({"models": ["resnet18", "resnet18"]}, "lists resnet18 twice"),
        ({"settings": {"epoch": 3}}, "Did you mean epochs"),
        ({"settings": {"weights": "w.pt"}}, "weights are missing"),
        ({"classes": ["grape"]}, "no dataset has the crop or class grape"),
        ({"datasets": ["nowhere"]}, "nowhere is missing"),
    ],
)
def test_a_study_that_cannot_finish_does_not_start(drawn, tmp_path, keys, message):
    assert message in study(tmp_path, **{"datasets": drawn[:1]} | keys, exit_code=2).stderr
    assert not (tmp_path / "out").exists()


def test_each_target_is_timed_on_its_own_devices_in_the_first_fold(tmp_path):
    devices = {"rpi": "ssh://pi@127.0.0.1"}
    keys = {"targets": ["cpu", "rpi"], "precisions": ["fp32", "int8"], "devices": devices}
    output = study(tmp_path, "--dry-run", datasets=["farm"], folds=3, **keys).stdout
    assert "(3 train, 6 export, 3 score, 2 bench)" in output
    assert "bench field on farm, fold 0, rpi int8, ssh://pi@127.0.0.1" in output
