"""Hostile or huge input is refused before it is expanded, parsed or written."""

import os
import shutil
import tracemalloc
import zipfile
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from data.builders import photos, read, write

from leafedge._support.errors import InputError
from leafedge.cli.main import main
from leafedge.formats.archives import extract
from leafedge.measuring.studies.file import read_study


@pytest.mark.parametrize("name", ["labels.csv", "boxes.json", "a.xml"])
def test_annotation_over_256_mb(tmp_path, name):
    os.truncate(write(photos(tmp_path, "a.jpg") / name, ""), 256 * 2**20 + 1)  # a sparse file
    with pytest.raises(InputError, match=f"{name} is larger than 256 MB"):
        read(tmp_path)


@pytest.mark.parametrize("entity", ['"lol"', 'SYSTEM "beside.txt"'])
def test_xml_with_entities(tmp_path, entity):
    document = f"<!DOCTYPE annotation [<!ENTITY a {entity}>]><annotation>&a;</annotation>"
    write(photos(tmp_path, "a.jpg") / "a.xml", document)
    with pytest.raises(InputError, match="declares XML entities"):
        read(tmp_path)


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "name", ["../out.jpg", "a/../../out.jpg", "..\\out.jpg", "{}/out.jpg", "C:\\out.jpg"]
)
def test_archive_paths_that_leave_their_folder(tmp_path, name):
    archive = zipped(tmp_path / "d.zip", {"fine.jpg": "x", name.format(tmp_path): "x"})
    with pytest.raises(InputError, match="leaves its folder"):
        extract(archive, tmp_path / "unpacked")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [archive]


def test_archive_larger_than_the_free_disk(tmp_path, monkeypatch):
    archive = zipped(tmp_path / "d.zip", {"rust/a.jpg": bytes(3 * 2**20)})
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**20))
    with pytest.raises(InputError, match="unpacks to 3 MB, and the disk has 1 MB"):
        extract(archive, tmp_path / "unpacked")
    assert not any((tmp_path / "unpacked").iterdir())


def test_cut_archive(tmp_path):
    archive = zipped(tmp_path / "d.zip", {"rust/a.jpg": "x"})
    os.truncate(archive, 40)
    with pytest.raises(InputError, match="is damaged"):
        read(archive)


def nested_aliases(level):
    lines = [f"a{n}: &a{n} {level.format(', '.join([f'*a{n - 1}'] * 9))}" for n in range(1, 12)]
    return "\n".join(["a0: &a0 {x: y}", *lines, "train: *a11", "names: [rust]"])


@pytest.mark.parametrize(
    "text", [nested_aliases("[{}]"), nested_aliases("{{<<: [{}]}}"), "train: &a [*a]\nnames: [a]"]
)
def test_yaml_with_nested_aliases_wherever_users_write_it(tmp_path, text):
    root = write(photos(tmp_path / "d", "a.jpg") / "a.txt", "0 .5 .5 .5 .5").parent
    file = write(root / "data.yaml", text)
    for attempt in (lambda: read(root), lambda: read(root, labels=file), lambda: read_study(file)):
        with pytest.raises(InputError, match=r"data\.yaml.*aliases"):
            attempt()
    refused = CliRunner().invoke(main, ["train", str(root), "--set", f"size={text}"])
    assert refused.exit_code == 2 and "NAME=VALUE" in refused.stderr


@pytest.mark.parametrize(
    ("name", "size", "start"),
    [("clip.MTS", 3 << 30, ""), ("clip", 200 << 20, ""), ("clip.jpg", 3 << 30, "\xff\xd8\xff")],
)
def test_a_stray_video_is_not_read(tmp_path, name, size, start):
    os.truncate(write(photos(tmp_path, "rust/a.jpg") / "rust" / name, start, "latin-1"), size)
    tracemalloc.start()
    try:
        skipped, peak = read(tmp_path).skipped, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [note.path for note in skipped] == [f"rust/{name}"] and peak < 100 << 20


def test_a_workbook_that_unpacks_to_over_256_mb(tmp_path, monkeypatch):
    monkeypatch.setattr("leafedge.data.files.tables.LARGEST_ANNOTATION", 1000)
    zipped(photos(tmp_path, "a.jpg") / "labels.xlsx", {"xl/sharedStrings.xml": " " * 1001})
    with pytest.raises(InputError, match="larger than 256 MB"):
        read(tmp_path)
