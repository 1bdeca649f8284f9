"""Trains the leaf finder that ships in the package, and writes its folder.

    python -m recipes.finder.train LEAVES WORK FOLDER

LEAVES holds plantdoc, bean-boxes, plantvillage and not-leaves. Training takes about 70 minutes on
one core, and resumes from the checkpoints in WORK. FOLDER is leafedge/runtime/starters/finder.
"""

import sys
from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
import torch
from PIL import Image

from leafedge.training.detect.finder.learner import Learner
from leafedge.training.detect.finder.mosaics import FILL, Example, certain, mosaic
from leafedge.training.detect.finder.network import FinderNetwork
from recipes.finder.finish import write_finder
from recipes.finder.muon import MuonAndAdamW
from recipes.finder.pasting import close_ups, cut_out, pasted_canopy, tinted
from recipes.finder.photos import Boxed, split_photos
from recipes.finder.unmarked import with_unmarked_leaves

Pools = dict[str, list[Example]]
# Height, width, pictures, and the odds of grids of 1, 2 and 3 photos a side.
BatchKind = tuple[int, int, int, tuple[int, int, int]]


@dataclass(frozen=True)
class Stage:
    steps: int
    lr: float
    shares: dict[str, int]
    batches: dict[int, list[BatchKind]]  # from each step on
    marks_leaves: bool = False  # whether the network so far adds unmarked leaves, from here on
    # From which step, and to what share. Added leaves teach boxes best at a high certainty, but
    # then outrank the clear leaves that a person marked.
    certainty_falls: tuple[int, float] = (0, 1.0)
    muon: bool = False


# Small pictures teach more in the same time, so the input's own size comes last in each stage.
STAGES = {
    "first": Stage(
        steps=13_000,
        lr=2e-3,
        shares={"plantdoc": 58, "bean-boxes": 13, "pasted": 14, "not-leaves": 8, "tinted": 7},
        batches={
            0: [
                (192, 192, 16, (7, 3, 0)),
                (256, 256, 10, (4, 5, 1)),
                (320, 320, 7, (4, 4, 2)),
                (384, 384, 5, (5, 3, 2)),
            ],
            7000: [
                (256, 256, 10, (5, 5, 0)),
                (320, 320, 7, (6, 3, 1)),
                *[(384, 384, 5, (6, 3, 1))] * 2,
            ],
            8250: [
                (256, 256, 10, (5, 5, 0)),
                (320, 384, 6, (7, 2, 1)),
                (384, 448, 5, (7, 2, 1)),
                (384, 576, 4, (9, 1, 0)),
            ],
        },
    ),
    "second": Stage(
        steps=11_250,
        lr=1.5e-3,
        shares={
            "plantdoc": 57,
            "bean-boxes": 11,
            "pasted": 15,
            "close-ups": 6,
            "not-leaves": 5,
            "tinted": 6,
        },
        batches={
            0: [
                (192, 192, 18, (8, 2, 0)),
                (256, 256, 11, (5, 5, 0)),
                (288, 352, 7, (5, 4, 1)),
                (384, 448, 5, (5, 3, 2)),
            ],
            6500: [
                (256, 256, 11, (5, 5, 0)),
                (320, 384, 6, (5, 4, 1)),
                (384, 448, 5, (6, 2, 2)),
                (384, 576, 4, (8, 1, 1)),
            ],
        },
        marks_leaves=True,
        certainty_falls=(9500, 0.4),
    ),
}
_SMALL, _LARGE = STAGES["second"].batches.values()
STAGES["third"] = replace(
    STAGES["second"],
    steps=6500,
    lr=1e-3,
    batches={0: _SMALL, 4250: _LARGE},
    marks_leaves=False,
    certainty_falls=(0, 0.4),
    muon=True,
)


def examples(photos: dict[str, Boxed], leaves: Path, teacher: FinderNetwork | None) -> Pools:
    rng = Random(0)
    pools = {
        name: [Example(Image.open(path).convert("RGB"), certain(b)) for path, b in each.items()]
        for name, each in photos.items()
    }
    # Photos of whole plants are few, and they are what the finder is for.
    plants = [at for at, each in enumerate(pools["plantdoc"]) if len(each.boxes) > 3]
    if teacher:
        for name in ("plantdoc", "bean-boxes"):
            pools[name] = [with_unmarked_leaves(each, teacher) for each in pools[name]]
    plants = [pools["plantdoc"][at] for at in plants]
    pools["close-ups"] = [part for each in pools["plantdoc"] for part in close_ups(each, rng)]
    pools["plantdoc"] += plants
    pools["tinted"] = [Example(tinted(e.image, rng), e.boxes) for e in pools["not-leaves"] * 2]
    cut_outs = [leaf for leaf in map(cut_out, sorted(leaves.glob("plantvillage/*/*"))) if leaf]
    grounds = plants + pools["bean-boxes"] + pools["not-leaves"] + pools["tinted"][:200]
    pools["pasted"] = [pasted_canopy(ground, cut_outs, rng) for ground in grounds * 3]
    return pools


def batch(pools: Pools, stage: Stage, step: int) -> list[Example]:
    rng = Random(f"{stage.lr} {step}")

    def draw() -> Example:
        pool = rng.choices(list(stage.shares), list(stage.shares.values()))[0]
        example, (start, share) = rng.choice(pools[pool]), stage.certainty_falls
        boxes = example.boxes.copy()
        boxes[boxes[:, 5] < 1, 5] *= share if step >= start else 1
        return Example(example.image, boxes)

    side, width, count, odds = rng.choice(stage.batches[max(n for n in stage.batches if n <= step)])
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


def train(
    network: FinderNetwork, stage: Stage, make_pools: Callable[[], Pools], checkpoint: Path
) -> None:
    optimiser = MuonAndAdamW if stage.muon else torch.optim.AdamW
    learner = Learner(
        network, stage.lr, stage.steps, torch.device("cpu"), {"stages": 0.4}, optimiser
    )
    if checkpoint.exists():
        learner.resume(checkpoint)
    pools = make_pools() if learner.done < stage.steps else {}
    while learner.done < stage.steps:
        losses = [learner.step(batch(pools, stage, learner.done)) for _ in range(250)]
        learner.save(checkpoint)
        print(f"{checkpoint.stem}, step {learner.done}: loss {np.mean(losses):.3f}", flush=True)


def main(leaves: Path, work: Path, folder: Path) -> None:
    torch.manual_seed(0)
    photos, network = split_photos(leaves), FinderNetwork(1, imagenet=True)
    work.mkdir(exist_ok=True)
    teacher = None
    for name, stage in STAGES.items():
        teacher = deepcopy(network).eval() if stage.marks_leaves else teacher
        make_pools = partial(examples, photos["train"], leaves, teacher)
        train(network, stage, make_pools, work / f"{name}.pt")
    recipe = {name: asdict(stage) for name, stage in STAGES.items()}
    write_finder(network, photos, leaves, recipe, folder)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
