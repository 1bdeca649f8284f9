"""How often `field` declines to answer for a crop that it never saw.

python benchmarks/unknown_crops.py REGION DATA...

Leaves each crop out of training and validation in turn, exports the model, and shows it that
crop's test photos from REGION.
"""

import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import leafedge
from leafedge.data.load import load_manifest
from leafedge.formats.manifest import MANIFEST_FILE
from leafedge.formats.taxonomy.labels import crop_of
from leafedge.metrics.intervals import wilson
from leafedge.training.classify.classifier import train_classifier
from leafedge.training.classify.recipes import RECIPES

CROPS = ("tomato", "potato", "apple", "grape", "corn")


def declined(manifest, crop, region, work):
    others = tuple(photo for photo in manifest.photos if crop_of(photo.label) != crop)
    run = train_classifier(replace(manifest, photos=others), RECIPES["field"], work / "run")
    (run / MANIFEST_FILE).unlink()  # FP32 is then checked on drawn pictures, which is quicker
    bundle = leafedge.export(run, target="intel", precision="fp32", out=work / "bundle")
    model = leafedge.load(bundle, site_check=False)
    tested = [photo for photo in manifest.in_split("test") if photo.region == region]
    return [model.predict(p.path).status != "ok" for p in tested if crop_of(p.label) == crop]


def main(region, *data):
    manifest, shares = load_manifest(data), []
    for crop in CROPS:
        with tempfile.TemporaryDirectory() as work:
            outcomes = declined(manifest, crop, region, Path(work))
        shares.append(statistics.mean(outcomes))
        low, high = wilson(shares[-1], len(outcomes))
        print(f"{crop}: {shares[-1]:.1%} ({low:.0%} to {high:.0%}) of {len(outcomes)}", flush=True)
    print(f"mean: {statistics.mean(shares):.1%} not answered ok")


if __name__ == "__main__":
    main(*sys.argv[1:])
