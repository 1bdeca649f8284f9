"""Fits the rules and the feature sample of `starter-small`, and writes its folder in the package.

    python -m recipes.starter_small.finish LEAVES [WEIGHTS...]

Several WEIGHTS, trained from one start, are averaged. With none, the network stays as it is.
"""

import logging
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import load_file

from leafedge.data.options import DataOptions
from leafedge.exporting.starter_files import write_starter
from leafedge.formats.run import RUN, RUN_FILE, WEIGHTS_FILE, read_run
from leafedge.runtime import starters
from leafedge.training.classify.classifier import finish_run
from leafedge.training.classify.features import photo_features
from leafedge.training.classify.model import build_classifier
from leafedge.training.classify.tuning.loop import label_targets

from .learn import RECIPE
from .photos import CREDITS, gather
from .teach import TEACHER

SHIPPED = starters.FOLDER / starters.SMALL


def main(leaves: Path, *weights: Path) -> None:
    manifest = gather(leaves)
    labels, seed = read_run(SHIPPED).model.labels, DataOptions.seed
    model, spec, architecture = build_classifier(RECIPE, labels, seed)
    states = [load_file(each) for each in weights or [SHIPPED / WEIGHTS_FILE]]
    model.load_state_dict(
        {name: torch.stack([each[name].float() for each in states]).mean(0) for name in states[0]}
    )
    with torch.no_grad():  # the rules must fit the weights as the package stores them
        for value in model.parameters():
            value.copy_(value.half() if value.ndim > 1 else value)
    labelled = [photo for photo in manifest.in_split("train") if photo.label]
    features = photo_features(model.encoder, spec.preprocessing, labelled)
    model.head.remember_classes(features, label_targets(labelled, labels))
    with tempfile.TemporaryDirectory() as work:
        out = Path(work, "run")
        finish_run(model, spec, architecture, RECIPE, manifest, seed, [], {}, out, [TEACHER])
        run = read_run(out)
        origin = replace(run.origin, licences=run.origin.licences | CREDITS)
        RUN.write(replace(run, origin=origin), out / RUN_FILE)
        write_starter(out, SHIPPED, int8_formats=[], fp16_formats=["openvino"])


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    main(*map(Path, sys.argv[1:]))
