"""`data split` and `data pack` beside other writers, the user's files and a full disk."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from commands import leafedge
from data.builders import classes
from disks import room_for

from leafedge._support.errors import InputError
from leafedge.data.options import DataOptions
from leafedge.data.splitting import saving
from leafedge.formats.manifest import Manifest


@pytest.fixture
def regions(tmp_path):
    for number, name in enumerate("abc"):
        classes(tmp_path / name, {"bean_rust": 10, "bean_healthy": 10}, start=100 * number)
    leafedge("data", "split", tmp_path / "a", "--out", tmp_path / "split.json")
    return tmp_path


def extend(folder, region):
    manifest = folder / "split.json"
    saving.write_split([str(folder / region)], DataOptions(), manifest, manifest)


def before_reading(monkeypatch, action):
    read = saving.read_datasets
    monkeypatch.setattr(saving, "read_datasets", lambda *given: (action(), read(*given))[1])


def test_two_extensions_at_once_keep_both_regions(regions, monkeypatch):
    both_started = threading.Barrier(2, timeout=0.5)

    def wait_for_the_other():
        with contextlib.suppress(threading.BrokenBarrierError):
            both_started.wait()

    before_reading(monkeypatch, wait_for_the_other)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(extend, [regions] * 2, "bc"))
    assert sorted(Manifest.load(regions / "split.json").regions) == ["a", "b", "c"]


def test_a_change_by_a_writer_without_the_lock_is_not_lost(regions, monkeypatch):
    path = regions / "split.json"
    changed = replace(Manifest.load(path), synthetic_regions=("a",))
    before_reading(monkeypatch, lambda: changed.save(path))
    with pytest.raises(InputError, match="Run the command again"):
        extend(regions, "b")
    assert Manifest.load(path) == changed


def test_packing_again_keeps_an_added_photo_and_drops_the_earlier_ones(regions):
    pack = regions / "pack"
    leafedge("data", "pack", regions / "a", "--out", pack)
    (pack / "photos/mine.jpg").write_text("mine")
    leafedge("data", "pack", regions / "b", "--out", pack)
    listed = {photo.path.name for photo in Manifest.load(pack).photos}
    assert {path.name for path in (pack / "photos").iterdir()} == listed | {"mine.jpg"}


def test_a_full_disk_names_the_pack_and_leaves_the_earlier_one(regions):
    command = "data", "pack", regions / "a", "--out", regions / "pack"
    leafedge(*command)
    before = sorted(regions.rglob("*"))
    with room_for(100):
        told = leafedge(*command, exit_code=2).stderr.splitlines()[-1]
    assert told.startswith(f"error: cannot write {regions / 'pack'}: ") and "Make room" in told
    assert sorted(regions.rglob("*")) == before
