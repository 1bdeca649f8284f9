"""A zip of a log is read, and reviewed, as its folder is."""

import errno
import shutil
import sys
import zipfile
from contextlib import closing

import pytest
from commands import leafedge
from field.camera.reviewer import classes_in
from field.camera.rigs import GREEN, RED, answers, write_photos

from leafedge._support.errors import InputError
from leafedge.field.review.labelling import Change, Review
from leafedge.field.review.zipped import folder_to_review
from leafedge.formats.review_labels import read_labels


@pytest.fixture
def log(classifier, tmp_path):
    photos = write_photos(tmp_path / "photos", [RED, GREEN, "grey"])
    answers(classifier, "--source", photos, "--log", tmp_path / "walk/log")
    return tmp_path / "walk/log"


def zipped(folder, path):
    shutil.make_archive(path.with_suffix(""), "zip", folder)
    return path


def label_all(archive, label, then=None):
    with folder_to_review(archive) as opened, closing(Review(*opened)) as review:
        review.decide([Change(each, each.choice, label or "") for each in review.photos.values()])
        if then:
            then()


@pytest.mark.parametrize("with_its_folder", [False, True])
def test_log_shows_the_same_and_labels_travel_with_the_zip(log, tmp_path, with_its_folder):
    archive = zipped(log.parent if with_its_folder else log, tmp_path / "history.zip")
    assert leafedge("log", archive, "--json").stdout == leafedge("log", log, "--json").stdout
    assert f"to label: 1. Run: leafedge review {archive}" in leafedge("log", archive).stdout
    for source, name in ((archive, "zip.csv"), (log, "folder.csv")):
        leafedge("log", source, "--csv", tmp_path / name)
    assert (tmp_path / "zip.csv").read_text() == (tmp_path / "folder.csv").read_text()

    label_all(archive, RED)
    label_all(archive, GREEN)
    moved = archive.rename(tmp_path / "moved.zip")
    text = leafedge("log", moved).stdout
    assert "Reviewed findings: 3" in text and f"{RED} -> {GREEN}" in text
    assert classes_in(moved) == {GREEN: 3}
    label_all(moved, None)
    assert not read_labels(moved.rename(archive))


def test_labels_that_do_not_fit_on_the_disk_leave_the_zip_whole(log, tmp_path, monkeypatch):
    def no_room(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    archive = zipped(log, tmp_path / "history.zip")
    before = archive.read_bytes()
    monkeypatch.setattr(zipfile.ZipFile, "write", no_room)
    with pytest.raises(InputError, match=r"No space left.*next review"):
        label_all(archive, RED)
    assert archive.read_bytes() == before and not list(tmp_path.glob(".*"))
    assert list(read_labels(archive).values()) == [RED] * 3


def test_labels_outlive_a_killed_review_a_renamed_zip_and_the_cache(log, tmp_path, monkeypatch):
    archive = zipped(log, tmp_path / "history.zip")
    with pytest.raises(SystemExit):  # like a kill, this skips the storing
        label_all(archive, RED, then=sys.exit)
    moved = archive.rename(tmp_path / "moved.zip")
    moved.touch()
    monkeypatch.setenv("LEAFEDGE_CACHE", str(tmp_path / "empty cache"))
    assert classes_in(moved) == {RED: 3}
    with folder_to_review(moved):
        pass
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "another machine"))
    assert classes_in(moved) == {RED: 3}


def test_a_zip_has_one_review_at_a_time(log, tmp_path):
    archive = zipped(log, tmp_path / "history.zip")
    with folder_to_review(archive):
        archive.touch()
        assert "already being reviewed" in leafedge("review", archive, exit_code=2).output


def test_other_files_get_one_message(log, tmp_path):
    shutil.copytree(log, log.with_name("second"))
    two = zipped(log.parent, tmp_path / "two.zip")
    (tmp_path / "cut.zip").write_bytes(two.read_bytes()[:500])
    for path, cause in (
        (two, "contains 2 scouting logs"),
        (zipped(tmp_path / "photos", tmp_path / "photos.zip"), "contains no scouting log"),
        (tmp_path / "cut.zip", "is damaged"),
        (tmp_path / "photos/000.jpg", "is not a"),
    ):
        for command in ("log", "review"):
            assert cause in leafedge(command, path, exit_code=2).output
