"""The options for reading datasets reach the readers from every command and from a study."""

import pytest
from click.testing import CliRunner
from data.builders import classes, labels, photos, write

from leafedge._support.errors import InputError
from leafedge.api.arguments import data_options
from leafedge.cli.main import main
from leafedge.measuring.studies.file import read_study
from leafedge.measuring.studies.photos import read_study_datasets
from leafedge.measuring.studies.run import describe_jobs

OPTIONS = {
    "format": "csv",
    "image_column": "照片",
    "label_column": "病害",
    "crop_column": "作物",
    "encoding": "gbk",
}


def flags(options):
    names = {name: name.replace("_", "-") for name in options} | {"format": "data-format"}
    return [f"--{names[name]}={value}" for name, value in options.items()]


@pytest.fixture
def survey(tmp_path):
    root = photos(tmp_path / "survey", "a.jpg", "b.jpg")
    return write(root / "t.csv", "照片,背面,病害,作物\na.jpg,b.jpg,锈病,玉米", "gbk").parent


@pytest.mark.parametrize("command", ["inspect", "audit", "split"])
def test_data_commands(survey, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(main, ["data", command, str(survey)]).exit_code == 2
    assert CliRunner().invoke(main, ["data", command, str(survey), *flags(OPTIONS)]).exit_code == 0


def test_a_study(survey):
    keys = "".join(f"{name}: {value}\n" for name, value in OPTIONS.items())
    study = read_study(write(survey.parent / "s.yaml", f"datasets: survey\n{keys}"))
    assert list(map(labels, read_study_datasets(study))) == [{"a.jpg": "玉米/锈病"}]


def test_each_dataset_of_a_study_may_name_its_crop(tmp_path):
    def study(crop):
        return read_study(write(tmp_path / "s.yaml", f"datasets: [a, b]\ncrop: {crop}"))

    classes(tmp_path / "a", {"roya": 1})
    classes(tmp_path / "b", {"roya": 1}, start=1)
    datasets = read_study_datasets(study("{a: coffee, b: teff}"))
    assert [each.samples[0].label for each in datasets] == ["coffee/roya", "teff/roya"]
    with pytest.raises(InputError, match=r"`crop: \{a: NAME, b: NAME\}`"):
        describe_jobs(study(""), tmp_path / "out")
    with pytest.raises(InputError, match="crop has no dataset `c`"):
        study("{c: teff}")


@pytest.mark.parametrize(
    "arguments",
    ["train d", "distill r d", "export --target=cpu", "adapt b d --out=o", "bench b"],
)
def test_the_other_commands_and_their_functions(monkeypatch, arguments):
    built = {}

    def stop_once_built(*names, **choices):
        built.update(vars(data_options(*names, **choices)))
        raise InputError("built")

    monkeypatch.setattr(f"leafedge.api.{arguments.split()[0]}.data_options", stop_once_built)
    CliRunner().invoke(main, [*arguments.split(), *flags(OPTIONS)])
    assert OPTIONS.items() <= built.items()
