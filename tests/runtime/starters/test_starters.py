import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from commands import leafedge as cli
from safetensors.numpy import save_file

import leafedge
from leafedge.data.drawn import draw_leaf
from leafedge.formats.bundle import files_for_device, read_bundle
from leafedge.formats.run import read_run
from leafedge.formats.starter import read_starter
from leafedge.runtime import starters
from leafedge.runtime.resolving import resolve_bundle
from leafedge.runtime.starters import filling
from leafedge.runtime.tasks import predictor_for
from leafedge.training.engines import TorchEngine
from leafedge.training.runs import load_run

SMALL_AND_THE_REST = [
    starters.SMALL,
    pytest.param(starters.DEFAULT, marks=pytest.mark.full),
    pytest.param(starters.LARGE, marks=pytest.mark.full),
]


@pytest.fixture(autouse=True)
def leaf(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw_leaf("bean/rust", "field", 1).save("leaf.jpg")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LEAFEDGE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("name", starters.NAMES)
def test_each_is_small_and_learned_the_same_classes_from_the_credited_photos(name):
    folder = starters.FOLDER / name
    assert sum(file.stat().st_size for file in folder.iterdir()) < 10_000_000
    run, bundle = read_run(folder), read_bundle(folder)
    assert run.model == bundle.model and run.origin == bundle.origin and run.origin.name == name
    assert run.model.labels == read_run(starters.FOLDER / starters.DEFAULT).model.labels
    assert run.origin.regions[:3] == ("plantvillage", "plantdoc", "ibean")
    assert {"CC BY-SA 3.0", "CC BY 4.0", "MIT"} <= set(run.origin.licences.values())
    assert not run.origin.synthetic and not run.origin.random_weights


@pytest.mark.parametrize("name", SMALL_AND_THE_REST)
def test_the_filled_graph_answers_as_the_torch_model_does(name):
    run, model = load_run(starters.run_folder(Path(name)))
    expected = predictor_for(TorchEngine(model), run.model).predict("leaf.jpg")
    found = leafedge.load(name).predict("leaf.jpg")
    assert found.probabilities == pytest.approx(expected.probabilities, abs=0.001)


def test_the_small_one_answers_and_adapts_with_no_torch_and_no_hub(empty_cache):
    for disease in ("healthy", "rust"):
        Path("farm", disease).mkdir(parents=True)
        for seed in range(6):
            draw_leaf(f"bean/{disease}", "field", 10 + seed).save(f"farm/{disease}/{seed}.jpg")
    script = """
import sys
sys.modules.update(dict.fromkeys(["torch", "timm", "onnx", "huggingface_hub", "sklearn", "cv2"]))
import leafedge
mine = leafedge.adapt("starter-small", "farm", crop="coffee", out="mine")
print(leafedge.load(mine).predict("leaf.jpg").label)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "coffee/rust", done.stderr
    shutil.rmtree(empty_cache)
    assert leafedge.load("mine").predict("leaf.jpg").label == "coffee/rust"


def test_an_adapted_bundle_keeps_its_network_when_the_starter_changes(tmp_path, monkeypatch):
    for disease in ("healthy", "rust"):
        Path("farm", disease).mkdir(parents=True)
        for seed in range(6):
            draw_leaf(f"bean/{disease}", "field", 10 + seed).save(f"farm/{disease}/{seed}.jpg")
    mine = leafedge.adapt(starters.SMALL, "farm", crop="coffee", out="mine")
    expected = leafedge.load(mine).predict("leaf.jpg").probabilities
    shutil.copytree(starters.FOLDER / starters.DEFAULT, tmp_path / "package" / starters.SMALL)
    monkeypatch.setattr(starters, "FOLDER", tmp_path / "package")
    monkeypatch.setenv("LEAFEDGE_CACHE", str(tmp_path / "another cache"))
    assert leafedge.load(mine).predict("leaf.jpg").probabilities == expected


def test_the_small_one_finds_pictures_of_no_leaf_unfamiliar(shared):
    model = leafedge.load(starters.SMALL)
    unlearned = sorted((shared / "leaves/not-leaves").glob("[a-f]*.jpg"))
    answers = [model.predict(picture) for picture in unlearned]
    reasons = [answer.reason_code for answer in answers if answer.status != "retake"]
    assert len(reasons) > 90 and reasons.count("unfamiliar") >= 0.9 * len(reasons)


def test_photos_alone_are_answered_by_the_default_starter(monkeypatch):
    monkeypatch.setattr(starters, "DEFAULT", starters.SMALL)  # which needs no download
    Path("photos").mkdir()
    shutil.copy("leaf.jpg", "photos")
    named = json.loads(cli("predict", starters.SMALL, "leaf.jpg", "--json").stdout)
    for photos in (["leaf.jpg"], ["photos"], ["leaf.jpg", "photos"]):
        done = cli("predict", *photos, "--json")
        assert "no bundle was given" in done.stderr
        labels = [json.loads(line)["label"] for line in done.stdout.splitlines()]
        assert labels == [named["label"]] * len(photos)


def test_a_mistaken_bundle_is_never_answered_by_a_starter(tiny_run):
    Path("empty").mkdir()
    for bundle in ("bundel", "starter-tiny", "empty", tiny_run):
        assert "bundle" in cli("predict", bundle, "leaf.jpg", exit_code=2).stderr
    assert "no photos were given" in cli("predict", "starter", exit_code=2).stderr


def test_a_users_own_bundle_keeps_a_starters_name(bundles):
    shutil.copytree(bundles("cpu"), "starter")
    assert leafedge.load("starter").labels == leafedge.load(bundles("cpu")).labels


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:100]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_each_damaged_file_of_the_cache_is_filled_again(empty_cache, damage):
    folder = resolve_bundle(starters.SMALL).folder
    whole = {path: path.read_bytes() for path in folder.iterdir()}
    expected = leafedge.load(starters.SMALL).predict("leaf.jpg").probabilities
    for path in whole:
        DAMAGE[damage](path)
        assert leafedge.load(starters.SMALL).predict("leaf.jpg").probabilities == expected
        bundle = resolve_bundle(starters.SMALL)
        files_for_device(bundle.folder, bundle.description)  # which reads the other files
        assert path.read_bytes() == whole[path]


def test_first_uses_at_once_all_succeed_and_fill_the_cache_once(empty_cache, monkeypatch):
    calls, write = [], filling.write_graph_weights

    def slowly(*arguments):
        calls.append(arguments)
        time.sleep(0.2)
        write(*arguments)

    monkeypatch.setattr(filling, "write_graph_weights", slowly)
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(leafedge.load, [starters.SMALL] * 4))
    assert len({model.predict("leaf.jpg").label for model in models}) == len(calls) == 1


def test_what_a_killed_first_use_left_is_removed_and_later_ones_take_no_lock(empty_cache):
    killed = """
import os, leafedge
from leafedge.runtime.starters import filling
filling.write_graph_weights = lambda *_: os._exit(9)
leafedge.load("starter-small")
"""
    assert subprocess.run([sys.executable, "-c", killed]).returncode == 9
    assert list(empty_cache.rglob("*.partial"))
    leafedge.load(starters.SMALL)
    assert not list(empty_cache.rglob("*.partial"))
    later = "import sys, leafedge; sys.modules['filelock'] = None; leafedge.load('starter-small')"
    subprocess.run([sys.executable, "-c", later], check=True)


def test_a_failed_download_names_the_starter_that_needs_none(empty_cache, monkeypatch):
    def offline(*_):
        raise ConnectionError("no route")

    monkeypatch.setattr("leafedge.runtime.starters.filling.weights_file", offline)
    assert "use starter-small" in cli("predict", "leaf.jpg", exit_code=2).stderr
    assert not list(empty_cache.rglob("bundle.json"))


@pytest.mark.parametrize("fault", ["no safetensors", "other tensors", "other values"])
def test_a_damaged_download_is_fetched_once_more_and_never_answers(empty_cache, monkeypatch, fault):
    path, prefix = Path("download.safetensors"), "encoder.backbone."
    tensors = read_starter(starters.FOLDER / starters.DEFAULT).tensors
    names = [name.removeprefix(prefix) for name in tensors if name.startswith(prefix)]
    save_file({name: np.ones(1) for name in names[fault == "other tensors" :]}, path)
    if fault == "no safetensors":
        path.write_text("<html>Sign in to this network</html>")
    asked = []
    monkeypatch.setattr(filling, "weights_file", lambda _, again: asked.append(again) or path)
    with pytest.raises(leafedge.LeafedgeError, match="the weights of starter are damaged"):
        leafedge.load("starter")
    assert not list(empty_cache.rglob("bundle.json"))
    assert asked == [False, True]
