"""Trains the network of `starter-small`, and writes WORK/weights.safetensors.

    python -m recipes.starter_small.train LEAVES START WORK

LEAVES holds the datasets, and START is the run whose weights training starts from. They are also
written to WORK/start.safetensors, in a form that can be averaged with the result. It needs a CPU
with bfloat16. If it is interrupted, run the same command again to resume.
"""

import logging
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from sklearn.linear_model import Ridge

from leafedge.formats.manifest import Photo
from leafedge.formats.run import WEIGHTS_FILE
from leafedge.training.classify.features import photo_features
from leafedge.training.classify.model import Classifier, build_classifier
from leafedge.training.classify.tuning.checkpoint import Checkpoint
from leafedge.training.runs import load_run, save_weights

from .batches import Batches
from .learn import RECIPE, Objective, learn
from .photos import for_the_teacher, gather
from .teach import read_targets, teach

RIDGE = 0.03


@torch.no_grad()
def new_student(start: Path, photos: Sequence[Photo]) -> Classifier:
    """START with the recipe's taps, and a head that answers as its own does."""
    run, earlier = load_run(start)
    model = build_classifier(replace(RECIPE, weights=str(start)), run.model.labels, seed=0)[0]
    leaves, head = [photo for photo in photos if photo.label], model.head
    features = photo_features(model.encoder, run.model.preprocessing, leaves)
    channels = model.encoder.backbone.feature_info.channels()
    taps = features.split([channels[at] for _, at in model.encoder.taps], 1)
    head.centre = features.mean(0)
    head.scale = torch.cat([tap.square().mean().rsqrt().expand(tap.shape[1]) for tap in taps])

    wanted = earlier.head(photo_features(earlier.encoder, run.model.preprocessing, leaves))
    ridge = Ridge(RIDGE * len(leaves)).fit(head.standardise(features), wanted["logits"])
    head.label.weight.copy_(torch.from_numpy(ridge.coef_))
    head.label.bias.copy_(torch.from_numpy(ridge.intercept_))
    return model


def main(leaves: Path, start: Path, work: Path) -> None:
    manifest = gather(leaves)
    teach(for_the_teacher(manifest), work / "teacher")
    photos = manifest.in_split("train")
    targets = read_targets(photos, work / "teacher")
    model = new_student(start, photos)
    save_weights(model.state_dict(), work / "start.safetensors")
    learn(Objective(model), Batches(photos, targets), Checkpoint(work / "checkpoint"))
    save_weights(model.state_dict(), work / WEIGHTS_FILE)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    main(*map(Path, sys.argv[1:]))
