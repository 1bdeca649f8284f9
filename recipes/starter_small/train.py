"""Trains the network of `starter-small`, and writes WORK/weights.safetensors.

    python -m recipes.starter_small.train LEAVES START WORK

LEAVES holds the datasets, and START is the run whose weights training starts from. It needs a CPU
with bfloat16. If it is interrupted, run the same command again to resume.
"""

import copy
import logging
import sys
from pathlib import Path

import torch
from torch import nn

from leafedge.formats.run import WEIGHTS_FILE
from leafedge.training.classify.tuning.checkpoint import Checkpoint
from leafedge.training.classify.tuning.loop import label_targets
from leafedge.training.runs import load_run, save_weights

from .learn import FIRST, SECOND, Batches, Objective, learn
from .photos import for_the_teacher, gather
from .teach import read_targets, teach


def main(leaves: Path, start: Path, work: Path) -> None:
    manifest = gather(leaves)
    teach(for_the_teacher(manifest), work / "teacher")
    photos = manifest.in_split("train")
    targets = read_targets(photos, work / "teacher")
    run, model = load_run(start)
    torch.manual_seed(0)
    objective = Objective(model, label_targets(photos, run.model.labels), targets)
    batches = Batches(photos, targets.is_taught)
    learn(objective, batches, FIRST, Checkpoint(work / "first"))
    # The first stage buys steady answers with fine detail. Going halfway back keeps most of both.
    _average(model, load_run(start)[1])
    halfway = copy.deepcopy(model)
    learn(objective, batches, SECOND, Checkpoint(work / "second"))
    _average(model, halfway)
    save_weights(model.state_dict(), work / WEIGHTS_FILE)


@torch.no_grad()
def _average(model: nn.Module, other: nn.Module) -> None:
    for value, end in zip(model.state_dict().values(), other.state_dict().values(), strict=True):
        if value.is_floating_point():
            value.lerp_(end, 0.5)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    main(*map(Path, sys.argv[1:]))
