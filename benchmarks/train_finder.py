"""Trains the leaf finder that ships in the package, and writes its folder.

python benchmarks/train_finder.py LEAVES CHECKPOINT FOLDER

LEAVES holds plantdoc, bean-boxes, plantvillage and not-leaves. Training takes about 25 minutes on
one core, and resumes from the file CHECKPOINT. FOLDER is leafedge/runtime/starters/finder.
"""

import sys
from pathlib import Path
from random import Random

import numpy as np
import torch
from finder_files import write_finder
from finder_photos import NO_BOXES, Boxed, cut_out, pasted_canopy, split_photos, tinted
from PIL import Image

from leafedge.training.detect.finder.learner import Learner
from leafedge.training.detect.finder.mosaics import FILL, Example, mosaic
from leafedge.training.detect.finder.network import FinderNetwork

STEPS, LR = 13_000, 2e-3
SHARES = {"plantdoc": 58, "bean-boxes": 13, "pasted": 14, "not-leaves": 8, "tinted": 7}
# From each step on, the kinds of batch: height, width, pictures, and the odds of grids of 1, 2 and
# 3 photos a side. Small pictures teach more in the same time, so the input's own size comes last.
BATCHES = {
    0: [
        (192, 192, 16, (7, 3, 0)),
        (256, 256, 10, (4, 5, 1)),
        (320, 320, 7, (4, 4, 2)),
        (384, 384, 5, (5, 3, 2)),
    ],
    7000: [(256, 256, 10, (5, 5, 0)), (320, 320, 7, (6, 3, 1)), *[(384, 384, 5, (6, 3, 1))] * 2],
    8250: [
        (256, 256, 10, (5, 5, 0)),
        (320, 384, 6, (7, 2, 1)),
        (384, 448, 5, (7, 2, 1)),
        (384, 576, 4, (9, 1, 0)),
    ],
}


def examples(photos: dict[str, Boxed], leaves: Path) -> dict[str, list[Example]]:
    rng = Random(0)
    pools = {
        name: [Example(Image.open(path).convert("RGB"), boxes) for path, boxes in each.items()]
        for name, each in photos.items()
    }
    pools["tinted"] = [Example(tinted(e.image, rng), NO_BOXES) for e in pools["not-leaves"] * 2]
    cut_outs = [leaf for leaf in map(cut_out, sorted(leaves.glob("plantvillage/*/*"))[::2]) if leaf]
    grounds = pools["bean-boxes"] + pools["not-leaves"] + pools["tinted"][:200]
    pools["pasted"] = [pasted_canopy(ground, cut_outs, rng) for ground in grounds * 2]
    # Photos of whole plants are few, and they are what the finder is for.
    pools["plantdoc"] += [each for each in pools["plantdoc"] if len(each.boxes) > 3]
    return pools


def batch(pools: dict[str, list[Example]], step: int) -> list[Example]:
    rng = Random(step)

    def draw() -> Example:
        return rng.choice(pools[rng.choices(list(SHARES), list(SHARES.values()))[0]])

    side, width, count, odds = rng.choice(BATCHES[max(at for at in BATCHES if at <= step)])
    grids = rng.choices((1, 2, 3), odds, k=count)
    pictures = [mosaic(draw, side, grid, 1.0 if grid == 1 else 1.15, rng) for grid in grids]
    return [letterboxed(picture, width, rng) for picture in pictures]


def letterboxed(square: Example, width: int, rng: Random) -> Example:
    """Between grey bars, as a close-up photo is in the finder's wide input."""
    side = square.image.width
    image, left = Image.new("RGB", (width, side), FILL), rng.randint(0, width - side)
    image.paste(square.image, (left, 0))
    boxes = square.boxes.copy()
    boxes[:, [0, 2]] = (boxes[:, [0, 2]] * side + left) / width
    return Example(image, boxes)


def train(photos: dict[str, Boxed], leaves: Path, checkpoint: Path) -> FinderNetwork:
    torch.manual_seed(0)
    network = FinderNetwork(1, imagenet=True)
    learner = Learner(network, LR, STEPS, torch.device("cpu"), rates={"stages": 0.4})
    if checkpoint.exists():
        learner.resume(checkpoint)
    pools = examples(photos, leaves) if learner.done < STEPS else {}
    while learner.done < STEPS:
        losses = [learner.step(batch(pools, learner.done)) for _ in range(250)]
        learner.save(checkpoint)
        print(f"step {learner.done} of {STEPS}: loss {np.mean(losses):.3f}", flush=True)
    return network


def main(leaves: Path, checkpoint: Path, folder: Path) -> None:
    photos = split_photos(leaves)
    network = train(photos["train"], leaves, checkpoint)
    write_finder(network, photos, leaves, {"steps": STEPS, "lr": LR, "shares": SHARES}, folder)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
