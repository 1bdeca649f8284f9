"""Trains the network of `starter-small`, and writes WORK/weights.safetensors.

    python -m recipes.starter_small.train LEAVES START WORK

LEAVES holds the datasets, and START is the run whose weights training starts from. It needs a CPU
with bfloat16. If it is interrupted, run the same command again to resume.
"""

import logging
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from leafedge.formats.manifest import Photo
from leafedge.formats.run import WEIGHTS_FILE, read_run
from leafedge.training.classify.features import photo_features
from leafedge.training.classify.model import Classifier, build_classifier
from leafedge.training.classify.tuning.checkpoint import Checkpoint
from leafedge.training.runs import save_weights

from .batches import Batches
from .learn import RECIPE, Objective, learn
from .photos import for_the_teacher, gather
from .teach import read_targets, teach


def new_student(start: Path, photos: Sequence[Photo]) -> Classifier:
    """START's backbone, and a head to which every tap's features are equally large."""
    labels = read_run(start).model.labels
    model, spec, _ = build_classifier(replace(RECIPE, weights=str(start)), labels, seed=0)
    leaves = [photo for photo in photos if photo.label][::8]
    features = photo_features(model.encoder, spec.preprocessing, leaves)
    channels = model.encoder.backbone.feature_info.channels()
    taps = features.split([channels[at] for _, at in model.encoder.taps], 1)
    model.head.centre = features.mean(0)
    model.head.scale = torch.cat([tap.square().mean().rsqrt().expand(tap.shape[1]) for tap in taps])
    return model


def main(leaves: Path, start: Path, work: Path) -> None:
    manifest = gather(leaves)
    teach(for_the_teacher(manifest), work / "teacher")
    photos = manifest.in_split("train")
    targets = read_targets(photos, work / "teacher")
    model = new_student(start, photos)
    learn(Objective(model), Batches(photos, targets), Checkpoint(work / "checkpoint"))
    save_weights(model.state_dict(), work / WEIGHTS_FILE)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    main(*map(Path, sys.argv[1:]))
