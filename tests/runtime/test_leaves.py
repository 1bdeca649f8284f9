"""A finder and a classifier together. The finder boxes each half, and colour is the disease."""

import csv
import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from benching import altered, bench
from commands import leafedge as cli
from farms import leaf as farm_leaf
from farms import saved
from field.camera.rigs import BLUE, GREEN, RED, picture
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import draw_crowd

import leafedge
from leafedge._support.errors import InputError, LeafedgeError
from leafedge.data.drawn import draw_leaf
from leafedge.formats.bundle import BUNDLE_FILE, Finder, read_bundle
from leafedge.imaging.boxes import Box
from leafedge.imaging.cutouts import part_of, stretched_leaf
from leafedge.imaging.decode import decode
from leafedge.runtime import starters
from leafedge.runtime.leaf_prediction import with_leaves
from leafedge.runtime.pictures import leaf_legend, leaf_marks
from leafedge.runtime.tasks.detection import Detector
from leafedge.runtime.tasks.leaves import LeafPredictor


def pair(left, right, size=(64, 64)):
    image = Image.new("RGB", (2 * size[0], size[1]))
    for at, colour in enumerate((left, right)):
        image.paste(picture(colour, at, size), (at * size[0], 0))
    return image


def encoded(image, **options):
    image.save(file := io.BytesIO(), "JPEG", quality=95, **options)
    return file.getvalue()


@pytest.fixture
def packed(colours, halves, tmp_path):
    """One bundle with both networks."""
    finder = read_bundle(halves)
    added = replace(finder.variants[0], files=("finder-m.onnx",))

    def with_finder(bundle):
        variants = (replace(bundle.variants[0], finder=added),)
        return replace(bundle, finder=Finder(finder.origin, finder.model), variants=variants)

    files = {"finder-m.onnx": (halves / "m.onnx").read_bytes()}
    return altered(colours, tmp_path / "packed", files, with_finder)


def test_a_packed_bundle_answers_as_then_does_and_can_leave_its_finder_out(packed, colours, halves):
    image = pair(GREEN, RED)
    answer = leafedge.load(packed).predict(image)
    assert answer.to_dict() == leafedge.load(halves, then=colours).predict(image).to_dict()
    assert {(box.label, box.xyxy) for box in answer.boxes} == {
        (GREEN, (0, 0, 64, 64)),
        (RED, (64, 0, 128, 64)),
    }
    assert answer.to_dict()["counts"] == {"healthy": 1, "diseased": 1, "unsure": 0}
    assert (answer.status, answer.label) == ("ok", RED)
    alone = leafedge.load(packed, leaves=False).predict(picture(RED))
    assert alone == leafedge.load(colours).predict(picture(RED))
    assert "finder" in json.loads((packed / BUNDLE_FILE).read_text())["requires"]


def test_a_damaged_finder_stops_the_whole_bundle(packed):
    (packed / "finder-m.onnx").write_bytes(b"cut short")
    with pytest.raises(LeafedgeError, match=r"finder-m\.onnx is damaged"):
        leafedge.load(packed)


def test_a_picture_with_no_leaf_is_never_ok(packed):
    answer = leafedge.load(packed).predict(pair("grey", "grey"))
    assert (answer.status, answer.reason_code, answer.label) == ("unsure", "no_leaves", "")
    assert answer.at_site("known").status == "unsure"


def test_a_leaf_that_is_too_small_or_blurred_asks_to_come_closer(packed):
    model = leafedge.load(packed)
    small = model.predict(pair(GREEN, RED, (16, 16))).at_site("known").boxes[0]
    (blurred,) = model.answer([model.cut_out(decode(picture("blurred")), (0, 0, 96, 64))])
    assert (small.reason_code, blurred.reason_code) == ("too_small", "blurred_leaf")
    assert all(
        each.status == "unsure" and "come closer" in each.reason for each in (small, blurred)
    )


def test_a_new_site_takes_ok_from_every_leaf(packed):
    answer = leafedge.load(packed).predict(pair(GREEN, RED)).at_site("new")
    assert answer.counts["unsure"] == 2 and answer.reason_code == "new_site"


def leaf(label, status="ok", side=100, confidence=0.9):
    reason = None if status == "ok" else "doubt"
    return Box(label, (0, 0, side, side), status, confidence, reason, reason, score=0.8)


@pytest.mark.parametrize(
    ("leaves", "expected"),
    [
        ([leaf(GREEN)] * 9 + [leaf(RED, side=10, confidence=0.96)], ("ok", RED)),
        ([leaf(GREEN)] * 9 + [leaf(RED, confidence=0.94)], ("unsure", RED)),
        ([leaf(GREEN)] * 9 + [leaf(RED, confidence=0.89)] * 2, ("unsure", RED)),
        ([leaf(GREEN)] * 9 + [leaf(RED, confidence=0.91)] * 2, ("ok", RED)),
        ([leaf(GREEN)] * 3 + [leaf(RED)], ("ok", RED)),
        ([leaf(GREEN)] * 9 + [leaf(RED, "unsure", confidence=0.4)], ("unsure", GREEN)),
        ([leaf(GREEN), leaf(GREEN, "unsure"), leaf("leaf", "unsure", side=30)], ("ok", GREEN)),
        ([leaf(GREEN, side=30), leaf(RED, "unsure")], ("unsure", RED)),
        ([leaf(GREEN, "unsure")] * 3, ("unsure", GREEN)),
    ],
)
def test_a_picture_is_healthy_only_if_no_leaf_looks_sick(leaves, expected):
    answer = with_leaves(leaves)
    assert (answer.status, answer.label) == expected


def test_a_small_leaf_is_cut_from_the_full_photo(packed, monkeypatch):
    """Stripes of single pixels are lost at any reduced size."""
    stripes = np.zeros((1600, 1600, 3), np.uint8)
    stripes[:, ::2] = 255
    model, cut = leafedge.load(packed), []
    monkeypatch.setattr(model, "_find", lambda *_: (np.array([[800, 800, 830, 830, 0.9]]), None))
    cut_out = model.cut_out
    monkeypatch.setattr(model, "cut_out", lambda *a: cut.append(cut_out(*a)) or cut[-1])
    model.predict(encoded(Image.fromarray(stripes)))
    assert cut[0].pixels.std() > 50


@given(
    st.integers(1, 8), st.sampled_from([None, 150, 70]), st.integers(0, 200), st.integers(0, 200)
)
def test_a_cut_out_shows_its_box_however_the_photo_is_stored(orientation, min_side, left, top):
    ramp = np.indices((301, 333)).transpose(1, 2, 0) * 0.7
    stored, exif = np.dstack([ramp, ramp[..., 0]]).astype(np.uint8), Image.Exif()
    exif[0x0112] = orientation
    data, box = encoded(Image.fromarray(stored), exif=exif), (left, top, left + 100, top + 60)
    expected = np.asarray(decode(data).pixels.crop(box)).mean((0, 1))
    assert part_of(decode(data, min_side), box).array.mean((0, 1)) == pytest.approx(expected, abs=2)


def test_a_cameras_frame_gives_the_same_cut_out_as_pillow():
    image = pair(RED, BLUE).resize((400, 200), Image.Resampling.BICUBIC)
    frame = decode(np.asarray(image)[..., ::-1].copy(), color="bgr")
    found = stretched_leaf(frame, (100, 40, 300, 140), 0.1, (64, 64), "bicubic")
    expected = image.crop((80, 30, 320, 150)).resize((64, 64), Image.Resampling.BICUBIC)
    assert np.abs(found - np.asarray(expected, int)).max() <= 2


def test_a_crowd_is_drawn_with_few_words():
    leaves = [leaf(RED)] * 20 + [leaf(GREEN)] * 20 + [leaf(BLUE, "unsure")] * 10
    assert not any(caption for _, _, caption in leaf_marks(leaves))
    assert [text for _, text in leaf_legend(leaves)] == [f"20 {RED}", f"20 {GREEN}", "10 unsure"]
    captions = {caption for _, _, caption in leaf_marks([*leaves, leaf(BLUE)])}
    assert captions == {"", "rust", "angular_leaf_spot"}


def test_the_leaves_to_check_are_marked():
    leaves = [leaf(GREEN), leaf(GREEN, "unsure"), leaf(RED, "unsure")]
    assert with_leaves(leaves).reason_code == "few_sick_leaves"
    assert [caption for _, _, caption in leaf_marks(leaves, asks=True)] == ["", "", "?"]


def test_predict_prints_counts_and_writes_a_row_for_each_leaf(packed, tmp_path):
    pair(GREEN, RED).save(photo := tmp_path / "row.png")
    printed = cli("predict", packed, photo, "--csv", tmp_path / "a.csv", "--save", tmp_path / "s")
    assert "ok: 1 healthy, 1 diseased, 0 unsure" in printed.stdout and f"1 {RED}" in printed.stdout
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        assert {row["label"] for row in csv.DictReader(file)} == {GREEN, RED}
    assert (tmp_path / "s/row.answer.jpg").is_file()


def test_flags_that_do_not_fit_say_which_does(colours, halves, monkeypatch):
    with pytest.raises(InputError, match="use --then"):
        leafedge.load(halves, leaves=True)
    with pytest.raises(InputError, match="use --leaves"):
        leafedge.load(colours, then=colours)
    monkeypatch.setattr(starters, "FOLDER", Path("a kit has none"))
    with pytest.raises(InputError, match=r"export .* --leaves"):
        leafedge.load(colours, leaves=True)


def test_bench_scores_class_folders_by_photo_and_boxes_by_map(packed, tmp_path):
    sorted_photos, boxed = tmp_path / "sorted", tmp_path / "boxed"
    for number, (label, other) in enumerate([(RED, GREEN), (GREEN, GREEN), (RED, "grey")]):
        (sorted_photos / label).mkdir(parents=True, exist_ok=True)
        pair(label, other, (64 + number, 64)).save(sorted_photos / label / f"{number}.png")
    pair("grey", "grey").save(sorted_photos / GREEN / "missed.png")
    by_photo = bench(packed, tmp_path / "a", "--data", sorted_photos)
    assert by_photo.regions["sorted"].metrics["accuracy"].value == 0.75
    cli("report", tmp_path / "a", "--out", tmp_path / "report.html")

    (boxed / "images").mkdir(parents=True)
    (boxed / "labels").mkdir()
    shutil.copy(sorted_photos / RED / "0.png", boxed / "images")
    (boxed / "labels/0.txt").write_text("0 0.25 0.5 0.5 1\n1 0.75 0.5 0.5 1\n")
    (boxed / "classes.txt").write_text(f"{RED}\n{GREEN}\n")
    by_box = bench(packed, tmp_path / "b", "--data", boxed)
    assert by_box.regions["boxed"].metrics["map50"].value == 1 and "leaves" in by_box.options


def test_a_packed_bundle_is_adapted_from_class_folders_and_says_ok_on_found_leaves(
    packed, tmp_path
):
    """Half of each photo is bare ground, so that its leaf looks unlike the whole."""

    def photo(colour, seed):
        image = picture("grey", seed, (128, 64))
        image.paste(farm_leaf(seed, True, colour), (0, 0))
        return image

    for start, (name, colour) in enumerate({"healthy": GREEN, "rust": RED}.items()):
        saved(tmp_path / "farm" / name, [photo(colour, 100 * start + n) for n in range(15)])
    adapted = leafedge.adapt(packed, tmp_path / "farm", crop="coffee", out=tmp_path / "adapted")
    model = leafedge.load(adapted)
    answers = [model.predict(photo(RED, 500 + n), crop="coffee") for n in range(20)]
    site = model.check_site(answers)
    assert sum(each.at_site(site).counts["diseased"] for each in answers) >= 15
    assert {each.label for each in answers} == {"coffee/rust"}


def test_adapt_takes_boxed_photos(colours, tmp_path):
    for part in ("images", "labels"):
        (tmp_path / "farm" / part).mkdir(parents=True)
    (tmp_path / "farm/classes.txt").write_text("healthy\nrust\n")
    for seed in range(12):
        image = Image.new("RGB", (128, 64))
        for at, colour in enumerate((GREEN, RED)):
            image.paste(farm_leaf(2 * seed + at, True, colour), (64 * at, 0))
        image.save(tmp_path / f"farm/images/{seed}.png")
        (tmp_path / f"farm/labels/{seed}.txt").write_text("0 .25 .5 .5 1\n1 .75 .5 .5 1\n")
    adapted = leafedge.adapt(colours, tmp_path / "farm", crop="coffee", out=tmp_path / "adapted")
    answer = leafedge.load(adapted).predict(farm_leaf(99, True, RED), crop="coffee")
    assert (answer.status, answer.label) == ("ok", "coffee/rust")


def test_leaves_get_the_same_answers_on_several_cores(packed):
    one, three = (leafedge.load(packed, threads=threads) for threads in (1, 3))
    colours = [RED, GREEN, BLUE, "grey"] * 5
    leaves = [one.cut_out(decode(picture(c, n)), (0, 0, 96, 64)) for n, c in enumerate(colours)]
    assert three.answer(leaves) == one.answer(leaves) and three.answer([]) == []


def test_boxes_are_in_the_pixels_of_a_large_photo(packed):
    answer = leafedge.load(packed).predict(encoded(pair(GREEN, RED, (700, 900))))
    assert {box.label: box.xyxy for box in answer.boxes} == {
        GREEN: (0, 0, 700, 900),
        RED: (700, 0, 1400, 900),
    }


def test_predict_suggests_the_flag_for_many_leaves_and_not_for_one(tmp_path):
    for name, image in {"one": draw_leaf("bean/rust", "lab", 0), "many": draw_crowd()}.items():
        image.save(photo := tmp_path / f"{name}.jpg")
        assert ("--leaves" in cli("predict", "starter-small", photo).stderr) == (name == "many")


@pytest.mark.parametrize(("score", "site"), [(0.9, "new"), (0.4, "unchecked")])
def test_only_clear_leaves_can_make_a_site_new(packed, monkeypatch, score, site):
    monkeypatch.setattr(Detector, "labels", ("leaf",))
    model = leafedge.load(packed)
    monkeypatch.setattr(model, "_find", lambda *_: (np.array([[0, 0, 64, 64, score]]), None))
    assert model.check_site([farm_leaf(seed, is_new=True) for seed in range(30)]) == site


def test_a_small_faint_box_is_listed_but_judged_only_on_request(packed, monkeypatch):
    rows = np.array([[0, 0, 64, 64, 0.9], [80, 10, 110, 40, 0.1], [64, 0, 128, 64, 0.1]])
    monkeypatch.setattr(Detector, "labels", ("leaf",))
    monkeypatch.setattr(LeafPredictor, "_find", lambda *_: (rows, None))
    answer = leafedge.load(packed).predict(pair(GREEN, RED)).at_site("known")
    assert [box.reason_code for box in answer.boxes] == [None, "faint_leaf", None]
    assert leafedge.load(packed, min_score=0.05).predict(pair(GREEN, RED)).boxes[1].label == RED
