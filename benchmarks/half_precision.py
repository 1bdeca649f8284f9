"""Whether a bundle's FP16 variant answers as its FP32 variant does, on this CPU.

python benchmarks/half_precision.py BUNDLE PHOTOS [--crop CROP]

PHOTOS is a folder. Both variants also check the site, on the same random samples of its photos.
Statuses are compared as at a known site, where most answers can be `ok`.
"""

import argparse
import random
from pathlib import Path

import leafedge
from leafedge.imaging.file_types import is_photo

SITE_CHECKS, SITE_PHOTOS = 30, 30


def answers_and_sites(model, photos, crop):
    answers, rng = [model.predict(photo, crop=crop) for photo in photos], random.Random(0)
    sites = [model.check_site(rng.sample(answers, SITE_PHOTOS)) for _ in range(SITE_CHECKS)]
    return [answer.at_site("known") for answer in answers], sites


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("photos", type=Path)
    parser.add_argument("--crop")
    given = parser.parse_args()
    photos = sorted(filter(is_photo, given.photos.rglob("*")))
    models = [leafedge.load(given.bundle, precision=each, threads=1) for each in ("fp32", "fp16")]
    (full, full_sites), (half, half_sites) = (
        answers_and_sites(model, photos, given.crop) for model in models
    )
    pairs = list(zip(full, half, strict=True))
    relabelled = [pair for pair in pairs if pair[0].label != pair[1].label]
    figures = {
        "arithmetic": models[1].runtime["compute"],
        "photos": len(photos),
        "labels changed": len(relabelled),
        "of which `ok` in either": sum("ok" in (a.status, b.status) for a, b in relabelled),
        "`ok` in FP32": sum(answer.status == "ok" for answer in full),
        "`ok` lost": sum(a.status == "ok" != b.status for a, b in pairs),
        "`ok` gained": sum(a.status != "ok" == b.status for a, b in pairs),
        f"site verdicts changed, of {SITE_CHECKS}": sum(map(str.__ne__, full_sites, half_sites)),
    }
    print(", ".join(f"{name}: {value}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
