"""What a user adds to an output folder, or changes in it, outlives the next output."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from commands import leafedge

from leafedge.formats.folders import staged_folder, update_file

SERVICE, OWN_WHEEL = "leafedge-camera.service", "wheels/leafedge-0.1.0-py3-none-any.whl"
FIRST = {"model": "1", SERVICE: "start", OWN_WHEEL: "1", "wheels/old.whl": "1"}


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def export(folder, files):
    with staged_folder(folder, "bundle") as staging:
        put(staging, files)


def content(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.fixture
def out(tmp_path):
    export(tmp_path / "out", FIRST)
    return tmp_path / "out"


def test_added_files_stay_at_any_depth_and_stale_ones_go(out):
    added = {"wheels/mine.whl": "a", "wheels/arm/mine.whl": "b", "notes/2027/may.txt": "c"}
    put(out, added)
    for files in {"model": "2", OWN_WHEEL: "2"}, {"model": "3"}:
        export(out, files)
        assert content(out) == files | added
    assert [path.name for path in out.parent.iterdir()] == ["out"]


def test_a_killed_commands_hidden_folder_is_removed_but_not_a_running_ones(tmp_path):
    out = tmp_path / "bundle [1]"
    left, users = tmp_path / f".{out.name}.0a1b2c3d.partial", tmp_path / f".{out.name}.my.partial"
    for folder in (left, users):
        put(folder, {"model.onnx": "half"})
    with staged_folder(out, "bundle") as running:
        put(running, {"model.onnx": "second"})
        export(out, {"model.onnx": "first"})
    assert (out / "model.onnx").read_text() == "second"
    assert set(tmp_path.iterdir()) == {out, users}


def test_an_edited_service_stays_in_use_until_its_template_changes(out, caplog):
    put(out, {SERVICE: "start --source pi"})
    for _ in range(2):
        export(out, FIRST)
        assert content(out) == FIRST | {SERVICE: "start --source pi"}
    export(out, {SERVICE: "begin"})
    assert content(out) == {SERVICE: "begin", f"{SERVICE}.yours": "start --source pi"}
    assert f"{SERVICE}.yours" in caplog.text


def test_a_changed_model_is_replaced_and_no_copy_replaces_another(out):
    for edit in "a", "b":
        put(out, {"model": edit})
        export(out, FIRST)
    assert content(out) == FIRST | {"model.yours": "a", "model.yours2": "b"}


def test_an_added_file_whose_name_the_new_output_takes(out):
    put(out, {"wheels/numpy.whl": "patched", "wheels/pip.whl": "same"})
    files = FIRST | {"wheels/numpy.whl": "plain", "wheels/pip.whl": "same"}
    export(out, files)
    assert content(out) == files | {"wheels/numpy.whl.yours": "patched"}


def test_links_are_kept_and_not_followed(out, tmp_path):
    (out / "wheels").rename(tmp_path / "store")
    (out / "wheels").symlink_to(tmp_path / "store")
    (out / "gone").symlink_to("nowhere")
    export(out, FIRST)
    assert len(content(tmp_path / "store")) == 2
    assert (out / "gone").is_symlink() and (out / "wheels.yours").is_symlink()


def test_leafedges_own_later_change_is_not_the_users(out):
    update_file(out, "model", b"verified")
    export(out, FIRST)
    assert content(out) == FIRST


def test_a_bundle_whose_receipt_lists_only_the_top_level(tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "fixtures/version-1/bundle", tmp_path / "b")
    receipt = json.loads((out / ".leafedge").read_text())
    receipt["entries"] += ["wheels", SERVICE, "install.sh"]
    added = {"wheels/mine.whl": "a", "tests/photos/mine.jpg": "b"}
    put(out, added | {".leafedge": json.dumps(receipt)})
    put(out, {OWN_WHEEL: "1", SERVICE: "edited", "install.sh": "same"})
    files = {"bundle.json": "2", OWN_WHEEL: "2", SERVICE: "start", "install.sh": "same"}
    export(out, files)
    assert content(out) == files | added | {f"{SERVICE}.yours": "edited"}


def test_doctors_mark_is_not_the_users_change(bundles, tmp_path):
    out = shutil.copytree(bundles("cpu"), tmp_path / "bundle")
    unverified = (out / "bundle.json").read_bytes().replace(b'target": true', b'target": false')
    update_file(out, "bundle.json", unverified)
    leafedge("doctor", out)
    assert (out / "bundle.json").read_bytes() != unverified
    export(out, FIRST)
    assert content(out) == FIRST


@pytest.mark.full
def test_exporting_over_a_bundle(bundles, tiny_run, tmp_path):
    out = shutil.copytree(bundles("cpu"), tmp_path / "bundle")
    mine = {"wheels/mine.whl": "a", SERVICE: (out / SERVICE).read_text() + "Nice=5\n"}
    put(out, mine)
    leafedge("export", tiny_run, "--target", "cpu", "--precision", "fp32", "--out", out)
    assert {name: (out / name).read_text() for name in mine} == mine
    assert not list(out.rglob("*.yours")) and not list(out.glob("*int8*"))


@pytest.mark.skipif(sys.platform != "linux", reason="it needs an exchange of two folders")
def test_no_moment_of_a_replacement_is_without_the_output(tmp_path, monkeypatch):
    out, rename, seen = tmp_path / "out", Path.rename, []

    def watched(path, target):
        rename(path, target)
        seen.append((out / "model").exists())

    for content in ("old", "new"):
        with staged_folder(out, "bundle") as staging:
            (staging / "model").write_text(content)
        monkeypatch.setattr(Path, "rename", watched)
    assert seen and all(seen) and (out / "model").read_text() == "new"
