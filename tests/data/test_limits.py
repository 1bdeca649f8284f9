"""Hostile or huge input is refused before it is expanded, parsed or written."""

import os
import shutil
import zipfile
from types import SimpleNamespace

import pytest
from data.builders import photos, read, write

from leafedge.errors import InputError
from leafedge.formats.archives import extract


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
