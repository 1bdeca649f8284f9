"""Downloads from a stand-in for the hub client, whose files are seekable as the real ones are."""

import hashlib
import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file, save

from leafedge.runtime import vision_tower
from leafedge.runtime.pretrained import published, weights_file

REMOTE = "google/siglip2-large-patch16-256@pinned/model.safetensors"
TOWER = {f"vision_model.{n}": np.arange(n, n + 2500, dtype=np.float32) for n in range(4)}
WHOLE = save(TOWER | {"text_model.a": np.ones(50_000, np.float32)})


class Hub:
    """`left` is the number of bytes after which the connection breaks."""

    def __init__(self):
        self.content, self.sent, self.left, self.has_ranges = WHOLE, 0, np.inf, True

    def open(self, path, cache_type):
        assert path == REMOTE
        hub = self

        class File(io.BytesIO):
            def read(self, length):
                hub.left -= length
                if hub.left < 0:
                    raise ConnectionError("the link broke")
                hub.sent += length
                return super().read(length) if hub.has_ranges else hub.content

        return File(self.content)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub()
    monkeypatch.setattr(huggingface_hub, "HfFileSystem", lambda: SimpleNamespace(open=hub.open))
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", lambda *_: tmp_path)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: "whole")
    monkeypatch.setattr(vision_tower, "_CHUNK_BYTES", 3000)
    vision_tower._complete(REMOTE, tmp_path / "a")
    checksum, hub.sent = hashlib.sha256((tmp_path / "a").read_bytes()).hexdigest(), 0
    hub.backbone = replace(published("siglip2-l"), revision="pinned", tower_sha256=checksum)
    return hub


def assert_is_the_tower(path):
    np.testing.assert_equal(load_file(path), TOWER)


def test_only_the_tower_is_fetched_and_only_once(hub):
    with ThreadPoolExecutor(3) as pool:
        (path,) = set(pool.map(weights_file, [hub.backbone] * 3))
    assert_is_the_tower(path)
    assert weights_file(hub.backbone) == path and 40_000 < hub.sent < 41_000


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_broken_download_resumes(hub, tmp_path, is_damaged):
    hub.left = 25_000
    with pytest.raises(ConnectionError):
        weights_file(hub.backbone)
    hub.left = np.inf
    if is_damaged:
        (tmp_path / "vision.partial").write_bytes(bytes(20_000))
    assert_is_the_tower(weights_file(hub.backbone))
    assert is_damaged or hub.sent < 42_000


def test_a_damaged_tower_is_fetched_again(hub):
    path = weights_file(hub.backbone)
    path.write_bytes(path.read_bytes()[:-4] + bytes(4))
    assert_is_the_tower(weights_file(hub.backbone))


def test_other_bytes_than_the_pinned_ones_are_not_kept(hub, tmp_path):
    hub.content = WHOLE[:-4] + bytes(4)
    with pytest.raises(OSError, match="checksum"):
        weights_file(hub.backbone)
    assert not {path.suffix for path in tmp_path.iterdir()} & {".partial", ".safetensors"}


def test_a_whole_file_in_the_hubs_cache_is_used_unless_it_is_damaged(hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: "cached")
    assert (weights_file(hub.backbone).name, hub.sent) == ("cached", 0)
    assert_is_the_tower(weights_file(hub.backbone, is_damaged=True))


def test_a_mirror_without_ranges_gives_the_whole_file(hub):
    hub.has_ranges = False
    assert weights_file(hub.backbone).name == "whole"
