import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import TINY, leafedge
from PIL import Image

from leafedge.data.drawn import draw_leaf, write_drawn_dataset
from leafedge.formats.manifest import Manifest
from leafedge.formats.run import read_run
from leafedge.training.cache import ArrayCache, weights_digest
from leafedge.training.classify.distill import _teacher_outputs
from leafedge.training.classify.explain import grad_cam
from leafedge.training.classify.features import feature_cache, photo_features
from leafedge.training.classify.model import build_classifier
from leafedge.training.classify.recipes import RECIPES
from leafedge.training.models import NamedModel
from leafedge.training.runs import load_run


@pytest.fixture(scope="module")
def field_run(drawn, tmp_path_factory):
    run = tmp_path_factory.mktemp("field") / "run"
    leafedge("train", *drawn, *TINY, "--out", run)
    return run


def test_the_run_learns_and_says_what_it_is(field_run):
    run = read_run(field_run)
    assert min(score.accuracy for score in run.validation.values()) > 0.5  # chance is 1 in 6
    assert run.origin.synthetic and run.origin.random_weights
    assert run.model.tree["bean"] == ("angular_leaf_spot", "healthy", "rust")


def test_adding_a_region_computes_features_for_its_photos_only(drawn, field_run, tmp_path):
    farm = tmp_path / "farm"
    for label in ("bean/rust", "bean/healthy"):
        (farm / label).mkdir(parents=True)
        for seed in range(100, 110):
            draw_leaf(label, "field", seed).save(farm / label / f"{seed * 7919}x.png")
    output = leafedge("train", *drawn, farm, *TINY, "--out", tmp_path / "run").stderr
    before, now = (
        len(Manifest.load(run).in_split("train")) for run in (field_run, tmp_path / "run")
    )
    assert now > before
    assert f"features from {now - before} photos ({before} more are cached)" in output


def test_a_torn_cache_entry_reads_as_missing(monkeypatch, tmp_path):
    monkeypatch.setenv("LEAFEDGE_CACHE", str(tmp_path))
    cache = ArrayCache("features", np.float32, "model")
    cache.put(np.arange(4), "photo")
    assert cache.get("photo").tolist() == [0, 1, 2, 3]
    assert ArrayCache("features", np.float32, "other model").get("photo") is None
    (entry,) = (path for path in tmp_path.rglob("*") if path.is_file())
    entry.write_bytes(entry.read_bytes()[:-4])
    assert cache.get("photo") is None


def test_a_run_is_never_written_into_its_dataset(drawn, monkeypatch):
    monkeypatch.chdir(drawn[0])
    assert "never writes to" in leafedge("train", ".", *TINY, exit_code=2).stderr


def test_one_class_is_refused(tmp_path):
    data = write_drawn_dataset(tmp_path / "data", "lab", 6) / "bean"
    shutil.rmtree(data / "healthy"), shutil.rmtree(data / "angular_leaf_spot")
    assert "two classes" in leafedge("train", data.parent / "bean", *TINY, exit_code=2).stderr


def test_training_warns_of_a_crop_that_can_never_be_ok(drawn, tmp_path):
    data = shutil.copytree(drawn[0], tmp_path / "data")
    shutil.rmtree(data / "bean/healthy")
    told = leafedge("train", data, *TINY, "--out", tmp_path / "run").stderr
    assert "answers for bean will always be `unsure`" in told


def test_a_student_learns_from_loose_photos_but_not_from_test_photos(field_run, tmp_path):
    loose = tmp_path / "loose"
    loose.mkdir()
    for seed in range(200, 205):
        draw_leaf("bean/rust", "field", seed).save(loose / f"{seed}.jpg")
    tested = Manifest.load(field_run).in_split("test")
    Image.open(tested[0].path).resize((200, 175)).save(loose / "copy.png")
    settings = [
        *TINY[:-1],
        "32",
        "--epochs",
        "10",
        "--set",
        "backbone_lr=0.005",
        "--set",
        "batch_size=16",
    ]
    leafedge("distill", field_run, loose, *settings, "--out", tmp_path / "student")

    student, manifest = read_run(tmp_path / "student"), Manifest.load(tmp_path / "student")
    names = sorted(photo.path.name for photo in manifest.in_split("train") if not photo.label)
    assert names == [f"{seed}.jpg" for seed in range(200, 205)]
    assert {photo.id for photo in manifest.in_split("test")} == {photo.id for photo in tested}
    assert student.model.labels == read_run(field_run).model.labels
    assert student.model.preprocessing.width == 32
    assert student.validation["lab"].accuracy > 0.35


def test_two_teachers_average_their_answers_and_join_their_features(field_run, tiny_run):
    labels = read_run(field_run).model.labels
    views = {"plain": Manifest.load(field_run).in_split("val")[:4]}

    def lessons(*teachers):
        loaded = [(*load_run(each), NamedModel(each)) for each in teachers]
        return _teacher_outputs(loaded, views, labels, torch.device("cpu"))

    first, second, both = lessons(field_run), lessons(tiny_run), lessons(field_run, tiny_run)
    geometric_mean = (first[0].exp().double() * second[0].exp().double()).sqrt()
    expected = geometric_mean / geometric_mean.sum(1, keepdim=True)
    assert torch.allclose(both[0].exp().double(), expected, atol=1e-5)
    assert torch.equal(both[1], torch.cat([first[1], second[1]], 1))


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "swin_tiny_patch4_window7_224"])
def test_grad_cam_points_at_what_decides_the_class(name):
    size = 224 if "swin" in name else 128
    recipe = RECIPES["field"].with_overrides({"model": name, "weights": "none", "size": size})
    model, *_ = build_classifier(recipe, ["a/a", "a/b"], 0)
    plain = np.full((size, size, 3), 120, np.uint8)
    marked = plain.copy()
    marked[: size // 4, -size // 4 :] = (255, 0, 0)
    with torch.no_grad():
        features = model.encoder(torch.tensor(np.stack([marked, plain])))
        model.head.label.weight[0] = features[0] - features[1]
    heat = grad_cam(model, marked, 0)
    row, column = np.unravel_index(heat.argmax(), heat.shape)
    assert row < size / 3 and column > 2 * size / 3


def test_explain_draws_three_panels_and_spares_other_files(tiny_run, tmp_path):
    photo = Manifest.load(tiny_run).photos[0].path
    for _ in range(2):
        leafedge("explain", tiny_run, photo, "--out", tmp_path / "why.png")
    width, height = Image.open(tmp_path / "why.png").size
    assert width > 2.5 * height
    other = Path(shutil.copy(photo, tmp_path))
    refusal = leafedge("explain", tiny_run, photo, "--out", other, exit_code=2).stderr
    assert (
        "not a picture that leafedge drew" in refusal and other.read_bytes() == photo.read_bytes()
    )


def test_the_weights_digest_covers_settings_and_weights_but_not_the_mode():
    def network(stride=1, activation=torch.nn.ReLU, seed=0):
        torch.manual_seed(seed)
        return torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3, stride), activation())

    assert weights_digest(network().train()) == weights_digest(network().eval())
    others = [network(), network(stride=2), network(activation=torch.nn.GELU), network(seed=1)]
    assert len(set(map(weights_digest, others))) == 4


def test_other_taps_of_one_backbone_get_other_cached_features():
    tiny = {"model": "test_vit", "weights": "none", "size": 32}
    recipes = [RECIPES["field"].with_overrides(tiny | {"taps": [t]}) for t in ("mean:-1", "max:-1")]
    first, second = (build_classifier(recipe, ["a/a", "a/b"], 0)[0].encoder for recipe in recipes)
    feature_cache(first).put(np.ones(4), "photo")
    assert feature_cache(first).get("photo") is not None
    assert feature_cache(second).get("photo") is None


def test_bfloat16_features_are_close_to_float32_ones_and_cached_apart(field_run):
    photos = Manifest.load(field_run).in_split("val")[:4]

    def features(**settings):
        tiny = {"model": "test_vit", "weights": "none", "size": 32} | settings
        model, spec, _ = build_classifier(RECIPES["field"].with_overrides(tiny), ["a/a", "a/b"], 0)
        return photo_features(model.encoder, spec.preprocessing, photos)

    exact, rounded = features(), features(cpu_bfloat16=True)
    assert rounded.dtype == torch.float32 and not torch.equal(exact, rounded)
    assert torch.cosine_similarity(exact, rounded).min() > 0.999
