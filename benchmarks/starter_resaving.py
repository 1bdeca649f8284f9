"""Teaches a shipped starter's site check to ignore a photo's size and compression.

python benchmarks/starter_resaving.py NAME LEAVES [PHOTOS]

Training does this with worse copies of its own photos. A starter's photos have only 256 px, so they
cannot show what a sharper one looks like. Here the larger photos of LEAVES/bean-boxes do. Run it
after `leafedge.exporting.starter_files`, whose files it changes.
"""

import io
import random
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import leafedge
from leafedge.formats.bundle import BUNDLE, BUNDLE_FILE, read_bundle
from leafedge.formats.features import FEATURES_FILE, FeatureSample
from leafedge.formats.files import sha256_of
from leafedge.formats.run import RUN, RUN_FILE, read_run
from leafedge.imaging.decode import decode
from leafedge.runtime import starters
from leafedge.training.classify.features import RESAVED
from leafedge.trust.site import ignored_directions

TRAINING_PHOTOS = ("plantvillage", "plantdoc/train", "ibean/train")
TRAINING_SIDE, TRAINING_QUALITY = 256, 85


def as_in_training(picture, photo, rng):
    small = picture.pixels.resize((TRAINING_SIDE,) * 2, Image.Resampling.LANCZOS)
    small.save(file := io.BytesIO(), "JPEG", quality=TRAINING_QUALITY)
    return file.getvalue()


def changes(model, folder, count, ways):
    rng = random.Random(0)
    for path in rng.sample(sorted(folder.rglob("*.[jJ][pP][gG]")), count):
        picture, features = decode(path, None), model.predict(path).features
        yield from (model.predict(way(picture, None, rng)).features - features for way in ways)


def main(name, leaves, photos="30"):
    model, folder, count = leafedge.load(name, threads=1), starters.FOLDER / name, int(photos)
    rows = [*changes(model, Path(leaves) / "bean-boxes/train", 2 * count, [as_in_training])]
    for region in TRAINING_PHOTOS:
        rows += changes(model, Path(leaves) / region, count, RESAVED.values())
    sample = FeatureSample.load(folder / FEATURES_FILE)
    replace(sample, ignored=ignored_directions(sample, np.array(rows))).save(folder / FEATURES_FILE)
    bundle = read_bundle(folder)
    bundle.sha256[FEATURES_FILE] = sha256_of(folder / FEATURES_FILE)
    BUNDLE.write(bundle, folder / BUNDLE_FILE)
    RUN.write(read_run(folder), folder / RUN_FILE)


if __name__ == "__main__":
    main(*sys.argv[1:])
