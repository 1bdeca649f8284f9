import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from disks import room_for

from leafedge._support.errors import InputError
from leafedge.training import eviction
from leafedge.training.cache import ArrayCache

ENTRY = 5 * 4096  # so 48 fit in the limit


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LEAFEDGE_CACHE", str(tmp_path))
    monkeypatch.setenv("LEAFEDGE_FEATURE_CACHE_MB", "1")
    return tmp_path


def fill(model, count, name="features"):
    cache = ArrayCache(name, np.uint8, model)
    time.sleep(0.02)  # files are stamped by a coarser clock
    for key in range(count):
        cache.put(np.full(ENTRY - 4, key % 256), key)
    return cache


def kept(cache, count):
    return [key for key in range(count) if cache.get(key) is not None]


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def age(folder):
    """By about a day, each file a little differently."""
    for path in files(folder):
        os.utime(path, (0, path.stat().st_mtime - 86400 - int(path.name[:4], 16) / 100))


def test_the_least_recently_used_go_first_from_any_model(folder):
    (folder / "patches").mkdir()
    (folder / "patches/0a1b.png").touch()
    oldest = fill("a", 20)
    age(folder)
    unused = fill("b", 20, "reduced")
    age(folder)
    assert len(kept(oldest, 20)) == 20
    newest = fill("c", 18)
    assert len(files(folder)) <= 48 + 1 and (folder / "patches/0a1b.png").exists()
    assert len(kept(oldest, 20)) == 20 and len(kept(newest, 18)) == 18
    assert len(kept(unused, 20)) <= 10


def test_a_training_larger_than_the_limit_keeps_what_fits():
    assert kept(fill("a", 100), 100) == list(range(48))


def test_a_large_cache_is_judged_from_a_sample(folder, monkeypatch):
    monkeypatch.setenv("LEAFEDGE_FEATURE_CACHE_MB", "100")
    fill("a", 1000)
    age(folder)
    monkeypatch.setenv("LEAFEDGE_FEATURE_CACHE_MB", "10")
    monkeypatch.setattr(eviction, "_ENOUGH_ENTRIES", 300)
    fill("b", 1)
    assert 6e6 < len(files(folder)) * ENTRY < 10e6


def test_two_trainings_at_once_get_right_values_within_the_limit(folder):
    def train(model):
        for turn in range(4):
            cache = fill((model, turn), 20)
            rows = {key: cache.get(key) for key in range(20)}
            assert all(row is None or set(row) == {key} for key, row in rows.items())

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(train, "ab"))
    assert 0 < len(files(folder)) * ENTRY <= 1.1e6


def test_a_full_disk_leaves_no_partial_entry(folder):
    with room_for(100):
        fill("a", 3)
    assert not files(folder)


def test_a_limit_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("LEAFEDGE_FEATURE_CACHE_MB", "5 GB")
    with pytest.raises(InputError, match="whole number of megabytes"):
        fill("a", 1)
