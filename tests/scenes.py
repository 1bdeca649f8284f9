"""Drawn leaves with boxes, for detectors."""

import random

import yaml
from PIL import Image

from leafedge.data import drawn

LABELS = ("tomato/healthy", "bean/rust", "tomato/leaf_mold")


def draw_scene(labels, seed, size=(144, 96)):
    """One or two leaves side by side on a plain ground, and each one's (label, xyxy)."""
    rng = random.Random(seed)
    image, boxes = drawn._background("lab", size, rng), []
    for half in rng.sample((0, 1), rng.randint(1, 2)):
        label, room = rng.choice(labels), min(size[0] // 2, size[1])
        leaf = drawn._leaf(label, round(room * rng.uniform(0.7, 1)), rng)
        leaf = leaf.rotate(rng.uniform(0, 360))
        leaf = leaf.crop(leaf.getbbox())
        left = half * (size[0] // 2) + rng.randint(0, size[0] // 2 - leaf.width)
        top = rng.randint(0, size[1] - leaf.height)
        image.paste(leaf, (left, top), leaf)
        boxes.append((label, (left, top, left + leaf.width, top + leaf.height)))
    return image, boxes


def draw_crowd(side=200):
    """Twelve leaves, which the shipped finder finds."""
    image = Image.new("RGB", (4 * side, 3 * side))
    for at in range(12):
        leaf = drawn.draw_leaf(LABELS[at % 2], "lab", at).resize((side, side))
        image.paste(leaf, (at % 4 * side, at // 4 * side))
    return image


def write_scenes(folder, labels, counts=(48, 12, 12), size=(144, 96)):
    """A YOLO dataset with `counts` photos for training, validation and testing."""
    splits = [s for s, n in zip(("train", "valid", "test"), counts, strict=True) for _ in range(n)]
    for seed, split in enumerate(splits):
        image, boxes = draw_scene(labels, seed, size)
        name = "".join(random.Random(seed).choices("bcdfghjklm", k=10))
        for part in ("images", "labels"):
            (folder / split / part).mkdir(parents=True, exist_ok=True)
        image.save(folder / split / "images" / f"{name}.jpg", quality=90)
        rows = [
            f"{labels.index(label)} {(x0 + x1) / 2 / size[0]} {(y0 + y1) / 2 / size[1]} "
            f"{(x1 - x0) / size[0]} {(y1 - y0) / size[1]}\n"
            for label, (x0, y0, x1, y1) in boxes
        ]
        (folder / split / "labels" / f"{name}.txt").write_text("".join(rows))
    layout = {"train": "train/images", "val": "valid/images", "test": "test/images"}
    (folder / "data.yaml").write_text(yaml.safe_dump(layout | {"names": list(labels)}))
    (folder / drawn.MARKER).write_text("These leaves are drawn.\n")
    return folder


def write_micro_yolo(path):
    """Starting weights for a YOLO of four layers, which learns these scenes in seconds."""
    import torch

    from leafedge.training.detect import yolo

    layers = [[-1, 1, "Conv", [width, 3, 2]] for width in (8, 16, 16, 16)]
    layout = {"backbone": layers, "head": [[[3], 1, "Detect", ["nc"]]], "nc": 2, "reg_max": 4}
    torch.manual_seed(0)
    torch.save({"model": yolo.build(layout | {"yaml_file": "micro.yaml"})}, path)
    steady = "train_args={mosaic: 0, scale: 0.1, hsv_h: 0, optimizer: AdamW, lr0: 0.01}"
    return ["--task=detect", f"--weights={path}", "--size=64", "--epochs=30", f"--set={steady}"]
