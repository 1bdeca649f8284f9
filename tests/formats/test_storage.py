import json
from dataclasses import dataclass

import pytest

from leafedge._support.errors import InputError
from leafedge.formats.documents import DocumentFormat
from leafedge.formats.folders import staged_folder


@dataclass(frozen=True)
class Note:
    text: str


NOTE = DocumentFormat("note", 2, Note, {"ink": lambda note: note.text.isupper()})


def read(**changes):
    return NOTE.loads(json.dumps(json.loads(NOTE.dumps(Note("é"))) | changes).encode(), "a.json")


def test_older_versions_unknown_keys_and_known_features_are_read():
    assert read(format_version=1, later=[1], requires=["ink"]) == Note("é")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 3}, "version 3.*Upgrade"),
        ({"requires": ["ink", "wax"]}, "requires wax"),
        ({"format": "leafedge.run"}, "not a leafedge note"),
        ({"text": 3}, "a.json is damaged"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        read(**changes)


def write(folder, name, kind="run"):
    with staged_folder(folder, kind) as staging:
        (staging / name).write_text("ours")


def visible(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def test_an_interrupted_write_leaves_the_earlier_output(tmp_path):
    write(tmp_path / "out", "first")
    with pytest.raises(KeyboardInterrupt), staged_folder(tmp_path / "out", "run") as staging:
        (staging / "second").touch()
        raise KeyboardInterrupt
    assert visible(tmp_path / "out") == ["first"]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_replacing_an_output_keeps_what_the_user_added(tmp_path):
    write(tmp_path / "out", "first")
    (tmp_path / "out/notes.txt").write_text("mine")
    write(tmp_path / "out", "second")
    assert visible(tmp_path / "out") == ["notes.txt", "second"]


def test_a_foreign_folder_or_another_kind_of_output_is_never_replaced(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.jpg").touch()
    write(tmp_path / "run", "weights")
    for name in ("photos", "run", "photos/a.jpg"):
        with pytest.raises(InputError, match="left alone"):
            write(tmp_path / name, "model", "bundle")
    assert visible(tmp_path / "photos") + visible(tmp_path / "run") == ["a.jpg", "weights"]
