"""What `export --target web` fetches and writes, and how `serve` hosts it."""

import base64
import gzip
import hashlib
import io
import json
import re
import shutil
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from commands import leafedge
from farms import leaves, saved
from field.camera.rigs import fetch as get

from leafedge._support.errors import ExportError
from leafedge.data.load import load_test_photos
from leafedge.data.options import DataOptions
from leafedge.data.splitting.saving import write_pack
from leafedge.exporting.browser.packages import PACKAGES, Package, fetch, unpack
from leafedge.field.server.server import Server
from leafedge.field.serving.app_files import app_routes
from leafedge.formats.bundle import read_bundle
from leafedge.formats.files import sha256_of

ROOT = Path(__file__).parents[2]


def test_a_package_is_checked_by_its_hash_and_then_needs_no_network(host, tmp_path, monkeypatch):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(__file__, "package/dist/leaf.mjs")
    checksum = base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
    package = Package("@farm/leaf", "1.0.0", checksum, {"dist/leaf.mjs": "leaf.js"})
    (published := tmp_path / "registry/@farm/leaf/-/leaf-1.0.0.tgz").parent.mkdir(parents=True)
    registry = host(tmp_path / "registry")
    monkeypatch.setenv("PATH", str(tmp_path))  # without npm
    monkeypatch.delenv("npm_config_registry", raising=False)
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", registry.url)
    with pytest.raises(ExportError, match=r"404.*npm pack @farm/leaf@1\.0\.0.*farm-leaf-1\.0\.0"):
        fetch(package)
    published.write_bytes(packed.getvalue() + b"\0")
    with pytest.raises(ExportError, match="checksum"):
        fetch(package)
    published.write_bytes(packed.getvalue())
    fetch(package).write_bytes(b"damaged in the cache")
    fetch(package)
    registry.close()
    unpack(package, tmp_path / "vendor")
    assert (tmp_path / "vendor/leaf.js").read_bytes() == Path(__file__).read_bytes()


def test_the_types_are_checked_against_the_versions_that_ship():
    checked = json.loads((ROOT / "package.json").read_text())["devDependencies"]
    for package in PACKAGES:
        assert checked[package.name.replace("runtime-web", "runtime-common")] == package.version


def test_every_text_that_the_app_names_is_in_the_english_file():
    app = ROOT / "export/web"
    source = "".join(file.read_text() for file in (*app.rglob("*.js"), app / "index.html"))
    keys = set(re.findall(r'(?:\btext\(|data-text=)"(\w+)"', source))
    keys |= {f"problem_{code}" for code in re.findall(r'new Problem\("(\w+)"', source)}
    reasons = (ROOT / "docs/trust.md").read_text()
    keys |= {f"reason_{code}" for code in re.findall(r"\| `(?:unsure|retake)` \| `(\w+)`", reasons)}
    english = json.loads((app / "app/languages/en.json").read_text())
    assert len(keys) > 80 and not keys - english.keys()


def test_the_service_worker_lists_every_file_that_the_app_needs_offline(site):
    listed = json.loads(
        re.match(r"const FILES = (.*?);", (site / "service-worker.js").read_text(), re.S)[1]
    )
    assert all(sha256_of(site / path) == checksum for path, checksum in listed.items())
    for script in (path for path in listed if path.endswith(".js")):
        for imported in re.findall(r'from "(\.[^"]+)"', (site / script).read_text("utf-8")):
            assert (site / script).parent.joinpath(imported).resolve().relative_to(
                site.resolve()
            ).as_posix() in listed
    icons = json.loads((site / "manifest.webmanifest").read_text())["icons"]
    assert {"index.html", "app/vendor/ort.wasm", *(icon["src"] for icon in icons)} <= listed.keys()
    assert not [
        path for path in listed if Path(path).name.startswith(("_", "."))
    ]  # hosts hide them


def test_requests_that_the_app_cannot_meet_are_refused_before_any_work():
    for flags, cause in ((["--format", "openvino"], "onnx only"), (["--offline"], "wheels")):
        assert cause in leafedge("export", "no-run", "--target", "web", *flags, exit_code=2).output


def test_serve_hosts_the_apps_files_and_no_others(site, tmp_path):
    folder = shutil.copytree(site, tmp_path / "site")
    saved(folder / "scouting", leaves(1))
    (folder / "app/.secret").write_text("the user's")
    with closing(Server("0", app_routes(folder), "key", True)) as server:
        cookie = {"Cookie": "leafedge_token=key", "Accept-Encoding": "gzip"}
        for path, file in (("/app/", "index.html"), ("/app/bundle.json", "bundle.json")):
            status, body = get(server.port, path, **cookie)
            assert status == 200 and gzip.decompress(body) == (folder / file).read_bytes()
        for path in ("scouting/000.png", "app/../scouting/000.png", "app/.secret", "README.md"):
            assert get(server.port, f"/app/{path}", **cookie)[0] == 404
        assert get(server.port, "/app/bundle.json")[0] == 401
        assert get(server.port, "/", **cookie)[0] == 401  # it does not open the API
        assert get(server.port, "/?token=key")[0] == 307


def test_an_inbox_needs_the_app_a_lasting_token_and_a_folder_of_its_own(site, colours, tmp_path):
    for bundle, flags, cause in (
        (colours, [tmp_path, "--token=key"], "--target web"),
        (site, [tmp_path], "LEAFEDGE_TOKEN"),
        (site, [site / "inbox", "--token=key"], "outside"),
    ):
        assert cause in leafedge("serve", bundle, "--inbox", *flags, exit_code=2).output


def test_an_adapted_bundle_keeps_the_app_and_lists_the_test_photos_that_it_learned(site, tmp_path):
    for first, label in ((0, "bean/rust"), (100, "bean/healthy")):
        saved(tmp_path / "farm" / label, leaves(6, True, first, colour=label))
    tests, _ = load_test_photos([str(tmp_path / "farm")], DataOptions())
    folder = shutil.copytree(site, tmp_path / "site")
    write_pack(tests, folder / "tests")
    (left_out := tmp_path / "farm/bean/rust/000.png").rename(tmp_path / left_out.name)
    leafedge("adapt", folder, tmp_path / "farm", "--out", tmp_path / "adapted")
    assert (tmp_path / "adapted/app/main.js").exists() and not (tmp_path / "adapted.zip").exists()
    listed = json.loads((tmp_path / "adapted/learned-tests.json").read_text())
    assert listed["run_id"] == read_bundle(tmp_path / "adapted").origin.run_id
    assert set(listed["ids"]) == set(map(sha256_of, (tmp_path / "farm").rglob("*.png")))
