"""What users write about a model, and models that are given where something else belongs."""

import json
import shutil
from pathlib import Path

import pytest
from commands import leafedge as cli
from hypothesis import given
from hypothesis import strategies as st

from leafedge import InputError
from leafedge.data.files.class_names import read_class_list
from leafedge.imaging.normalisation import channel_statistics

NAMES = ("rust", "healthy", "leaf spot")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "rust\nhealthy\nleaf spot\n"),
        ("a.txt", "\ufeff# beans\r\n rust \r\nhealthy\r\n\r\nleaf spot\r\n\r\n"),
        ("a.txt", "1 healthy\n0 rust\n2 leaf spot"),
        ("a.txt", "1. rust\n2. healthy\n3. leaf spot"),
        ("a.txt", "rust, healthy, leaf spot"),
        ("a.txt", "['rust', 'healthy', 'leaf spot']"),
        ("a.csv", 'name;id\n"leaf spot";2\nrust;0\nhealthy;1\n;\n'),
        ("a.csv", "note,class_index,class,size\n,1,healthy,9\nok,0,rust,9\n,2,leaf spot,9\n"),
        ("a.json", '{"healthy": 1, "leaf spot": 2, "rust": 0}'),
        ("a.json", '{"id2label": {"2": "leaf spot", "0": "rust", "1": "healthy"}}'),
        ("a.yaml", "nc: 3\nnames:\n  0: rust\n  1: healthy\n  2: leaf spot"),
    ],
)
def test_a_class_list_is_read_in_each_usual_form(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_class_list(tmp_path / name, None) == NAMES


@pytest.mark.parametrize("text", ["", "0 rust\n2 healthy", "0 rust\n0 spot\n1 healthy", "[1, 2]"])
def test_a_list_that_leaves_the_order_in_doubt_is_refused(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match="does not list classes"):
        read_class_list(tmp_path / "a.txt", None)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.json", '["rust", ""]'), ("a.csv", "index,name\n"), ("a.csv", "index,name\n0,\n1,\n")],
)
def test_a_list_that_lacks_names_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="each needs a name"):
        read_class_list(tmp_path / name, None)


@pytest.mark.parametrize("format", ["JSON", "YAML"])
def test_a_broken_list_is_reported_in_the_format_of_its_file(tmp_path, format):
    (path := tmp_path / f"a.{format}").write_text('["rust",\n"healthy"')
    with pytest.raises(InputError, match=f"not valid {format}: .*line 2"):
        read_class_list(path, None)


@given(st.permutations(range(12)))
def test_numbers_set_the_order_however_a_mapping_is_written(tmp_path_factory, numbers):
    path = tmp_path_factory.getbasetemp() / "classes.json"
    path.write_text(json.dumps({number: f"disease {number}" for number in numbers}))
    assert read_class_list(path, None) == tuple(f"disease {number}" for number in range(12))


@pytest.mark.parametrize(
    ("mean", "std", "expected"),
    [
        ("0.5", 0.25, ([0.5] * 3, [0.25] * 3)),
        ("[0.1, 0.2, 0.3]", (0.4, 0.5, 0.6), ([0.1, 0.2, 0.3], [0.4, 0.5, 0.6])),
        (0, "1/255", ([0] * 3, [1 / 255] * 3)),
        (0, 255, ([0] * 3, [1] * 3)),
        ("51 102 153", 1, ([0.2, 0.4, 0.6], [1 / 255] * 3)),
    ],
)
def test_statistics_are_for_pixels_up_to_1_or_255(mean, std, expected):
    for found, values in zip(channel_statistics(mean, std), expected, strict=True):
        assert found == pytest.approx(values)


@pytest.mark.parametrize("mean", ["", "0,5", "nan", "1/0", "-1", "imagenet", "1e999"])
def test_other_statistics_are_refused(mean):
    with pytest.raises(InputError, match="--mean"):
        channel_statistics(mean, 1)


@pytest.mark.parametrize("name", ["my.onnx", "best.PT", "model.pth.tar", "folder/config.json"])
def test_a_model_in_place_of_a_bundle_is_sent_to_import(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    model = tmp_path / name.removesuffix("/config.json")
    for command in (["predict", model, __file__], ["bench", model, "--out", tmp_path / "out"]):
        assert f"`leafedge import {model} --out RUN`" in cli(*command, exit_code=2).stderr


def test_a_bundles_own_model_is_sent_to_its_folder(tmp_path):
    folder = shutil.copytree(
        Path(__file__).parents[2] / "fixtures/version-1/bundle", tmp_path / "b"
    )
    told = cli("predict", next(folder.glob("*.onnx")), __file__, exit_code=2).stderr
    assert f"Give its folder, {folder}" in told
