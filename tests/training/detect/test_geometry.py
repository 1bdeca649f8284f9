"""Resizing, decoding and mAP, against OpenCV, torchvision and pycocotools."""

import contextlib
import io
import random
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from leafedge.formats.model import ModelSpec, tree_of
from leafedge.imaging.boxes import Box, tile_windows
from leafedge.imaging.preprocess import Preprocessing
from leafedge.metrics.detection import best_f1_score, match_boxes, mean_ap
from leafedge.runtime.tasks.box_decoding import CLASS, SCORE, XYXY, best_first, decode_boxes, nms

LABELS = ("bean/rust", "tomato/healthy", "tomato/leaf_mold")
sizes = st.tuples(st.integers(40, 700), st.integers(40, 700))
seeds = st.integers(0, 10_000)


def model(decoder="yolo_nms", mode="letterbox", size=(96, 64)):
    return ModelSpec(
        "detect", LABELS, tree_of(LABELS), decoder, Preprocessing.whole(mode, *size), {}
    )


@given(sizes, st.sampled_from(["letterbox", "stretch"]), seeds)
def test_the_input_is_opencvs_bilinear_resize(size, mode, seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)
    shape = model(mode=mode).preprocessing
    left, top, width, height = shape.placement(size)
    expected = np.full((64, 96, 3), 114)
    expected[top : top + height, left : left + width] = cv2.resize(pixels, (width, height))
    assert np.abs(shape.load(pixels) - expected).max() <= 2
    assert width == 96 or height == 64


@given(sizes)
def test_a_turning_letterbox_sees_a_photo_and_its_transpose_alike(size):
    pixels = np.random.default_rng(0).integers(0, 256, (min(size), max(size) + 1, 3), np.uint8)
    plain = model().preprocessing
    for photo in (pixels, pixels.swapaxes(0, 1).copy()):
        turned = replace(plain, turns=True).load(photo)
        assert np.abs(turned.astype(int) - plain.load(pixels)).max() <= 2


@given(sizes, st.sampled_from([("letterbox", False), ("letterbox", True), ("stretch", False)]))
def test_a_box_seen_in_the_input_returns_to_its_place_in_the_photo(size, resizing):
    box = size[0] // 5, size[1] // 3, size[0] * 3 // 4, size[1] * 7 // 8
    photo = Image.new("RGB", size)
    photo.paste((255, 255, 255), box)
    spec = model(mode=resizing[0], size=(800, 736))
    spec = replace(spec, preprocessing=replace(spec.preprocessing, turns=resizing[1]))
    rows, columns = np.nonzero(spec.preprocessing.load(photo)[..., 0] > 127)
    x0, x1, y0, y1 = columns.min(), columns.max() + 1, rows.min(), rows.max() + 1
    seen = np.array([(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]) / (800, 736, 800, 736)
    outputs = {"boxes": seen[None, None], "logits": np.array([[[3.0, 0, 0]]])}
    assert decode_boxes(outputs, spec, size, 0.6, 0.7, 9)[0, XYXY] == pytest.approx(box, abs=0.55)


@given(seeds, st.floats(0.1, 0.9), st.booleans())
def test_nms_is_torchvisions(seed, iou, across_classes):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (80, 2))
    xyxy = np.concatenate([corners, corners + rng.uniform(5, 50, (80, 2))], 1)
    boxes = best_first(np.column_stack([xyxy, rng.random(80), rng.integers(0, 3, 80)]))
    groups = boxes[:, CLASS] * (not across_classes)
    kept = torchvision.ops.batched_nms(
        *map(torch.tensor, (boxes[:, XYXY], boxes[:, SCORE], groups)), iou
    )
    assert np.array_equal(nms(boxes, iou, None, across_classes), boxes[kept.numpy()])


@pytest.mark.parametrize(
    ("decoder", "classes"), [("yolo_nms", [2]), ("yolo_top_k", [2, 2, 0]), ("rfdetr", [2, 2, 0])]
)
def test_each_head_is_decoded_by_its_own_rule(decoder, classes):
    logits = np.array([[[1.0, -5, 3], [-5, -5, 2]]])
    if decoder == "rfdetr":
        logits = np.concatenate([logits, np.full((1, 2, 1), 9.0)], 2)  # its background slot
    outputs = {"boxes": np.full((1, 2, 4), 0.5), "logits": logits}
    boxes = decode_boxes(outputs, model(decoder, "stretch"), (200, 100), 0.5, 0.7, 300)
    assert boxes[:, CLASS].tolist() == classes
    assert boxes[0, SCORE] == pytest.approx(0.9526, abs=1e-4)
    assert boxes[0, XYXY].tolist() == [50, 25, 150, 75]


@given(sizes, st.integers(32, 300), st.floats(0, 1), st.floats(0, 1))
def test_a_lesion_smaller_than_the_overlap_is_whole_in_some_tile(size, side, across, down):
    extent = min(side // 5 - 1, *size)
    x, y = across * (size[0] - extent), down * (size[1] - extent)
    windows = tile_windows(size, side)
    assert any(w[0] <= x <= w[2] - extent and w[1] <= y <= w[3] - extent for w in windows)
    assert all(min(w) >= 0 and w[2] <= size[0] and w[3] <= size[1] for w in windows)


def scenes(seed, photos=8, most=12):
    rng, truth, predicted = random.Random(seed), [], []

    def near(x, y, slack):
        return tuple(value + rng.uniform(-slack, slack) for value in (x, y, x + 40, y + 30))

    for _ in range(photos):
        places = [(rng.uniform(0, 900), rng.uniform(0, 900)) for _ in range(rng.randint(0, most))]
        truth.append([Box(rng.choice(LABELS), near(*place, 0)) for place in places])
        predicted.append(
            [
                Box(rng.choice([box.label] * 5 + [*LABELS]), near(*place, 8), score=rng.random())
                for box, place in zip(truth[-1], places, strict=True)
                for _ in range(rng.randint(0, 2))
            ]
        )
    return truth, predicted


def coco_figures(truth, predicted):
    def rows(photos):
        return [
            {"image_id": i, "category_id": LABELS.index(b.label), "score": getattr(b, "score", 1)}
            | {"bbox": [*b.xyxy[:2], b.xyxy[2] - b.xyxy[0], b.xyxy[3] - b.xyxy[1]]}
            for i, boxes in enumerate(photos)
            for b in boxes
        ]

    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": index} for index in range(len(truth))],
        "categories": [{"id": index} for index in range(3)],
        "annotations": [
            r | {"id": n, "area": 9, "iscrowd": 0} for n, r in enumerate(rows(truth), 1)
        ],
    }
    with contextlib.redirect_stdout(io.StringIO()):
        coco.createIndex()
        evaluator = COCOeval(coco, coco.loadRes(rows(predicted)), "bbox")
        evaluator.evaluate(), evaluator.accumulate(), evaluator.summarize()
    return evaluator.stats[1], evaluator.stats[0]


@pytest.mark.parametrize("seed", range(8))
def test_map_is_cocos_and_a_weight_counts_as_copies_of_its_photo(seed):
    truth, predicted = scenes(seed)
    matches = list(match_boxes(truth, predicted).values())
    for counts in ([1] * 8, [2, 0, 1, 3, 0, 1, 1, 2]):
        copies = [index for index, count in enumerate(counts) for _ in range(count)]
        expected = coco_figures([truth[i] for i in copies], [predicted[i] for i in copies])
        found = [mean_ap(matches, each, np.array([counts], float))[0] for each in (1, 10)]
        assert found == pytest.approx(expected, abs=1e-9)


def test_a_dense_scene_is_not_cut_off_at_100_boxes():
    truth = [Box("bean/rust", (10 * n, 0, 10 * n + 8, 8)) for n in range(350)]
    predicted = [Box(box.label, box.xyxy, score=0.9) for box in truth]
    assert mean_ap(list(match_boxes([truth], [predicted]).values()), 10, np.ones((1, 1)))[0] == 1


def test_the_least_score_parts_right_boxes_from_wrong_ones():
    truth = [Box("bean/rust", (20 * n, 0, 20 * n + 8, 8)) for n in range(4)]
    right = [Box(box.label, box.xyxy, score=0.9 - n / 10) for n, box in enumerate(truth)]
    wrong = [Box("bean/rust", (0, 50, 9, 59), score=0.5)] * 3
    assert best_f1_score(list(match_boxes([truth], [right + wrong]).values())) == pytest.approx(0.6)
    assert best_f1_score(list(match_boxes([truth], [wrong]).values())) is None
