"""Whether the fast path for large pictures keeps the answer of a full decode and Pillow's resize.

python benchmarks/fast_path.py RUN PHONE_PHOTOS BUNDLE...

The run's validation photos are enlarged to 720p frames and to 12 MP JPEGs, which are cached.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import leafedge
from leafedge._support.machine import cache_dir
from leafedge.formats.bundle import read_bundle
from leafedge.formats.manifest import Manifest
from leafedge.imaging.decode import decode

PHOTOS = 200


def slow_input(image, preprocessing):
    box = np.multiply(preprocessing.window(image.size), image.size * 2)
    size = preprocessing.width, preprocessing.height
    return np.asarray(
        image.resize(size, Image.Resampling[preprocessing.filter.upper()], tuple(box))
    )


def as_frame(photo, preprocessing):
    frame = decode(photo.path).pixels.resize((1280, 720))
    return slow_input(frame, preprocessing), preprocessing.load(np.asarray(frame))


def as_12_megapixels(photo, preprocessing):
    large = cache_dir("benchmarks/12mp") / f"{photo.id}.jpg"
    slow = large.with_suffix(f".{preprocessing.width}-{preprocessing.short_side}.npy")
    if not slow.exists():
        decode(photo.path).pixels.resize((4000, 3000)).save(large, quality=90)
        np.save(slow, slow_input(Image.open(large), preprocessing))
    return np.load(slow), preprocessing.load(large)


def with_minimal_noise(pixels):
    """A tenth of the values moved by one level, which shows how steady the model itself is."""
    noise = np.random.default_rng(0).choice([-1, 0, 1], pixels.shape, p=[0.05, 0.9, 0.05])
    return (pixels + noise).clip(0, 255).astype(np.uint8)


def agreement(answers, expected):
    pairs = list(zip(answers, expected, strict=True))
    same = [one.label == other.label for one, other in pairs]
    sure = [one.label == other.label for one, other in pairs if "ok" in (one.status, other.status)]
    return f"{np.mean(same):.1%} ({sum(sure)} of {len(sure)} `ok`)"


def main(run, phone_photos, *folders):
    validation = Manifest.load(Path(run)).in_split("val")
    photos = sorted(validation, key=lambda photo: photo.id)[:PHOTOS]
    (preprocessing,) = {read_bundle(Path(folder)).model.preprocessing for folder in folders}
    frames, large = (
        [way(p, preprocessing) for p in photos] for way in (as_frame, as_12_megapixels)
    )

    print(f"| Same label, of {len(photos)} | 720p | 12 MP | Slow path with least noise |")
    print("|---|---|---|---|")
    for folder in folders:
        predict, cells = leafedge.load(folder).predict, []
        for pairs in (frames, large):
            expected = [predict(slow) for slow, _ in pairs]
            cells.append(agreement([predict(fast) for _, fast in pairs], expected))
        cells.append(agreement([predict(with_minimal_noise(slow)) for slow, _ in large], expected))
        print(f"| {Path(folder).name} | {' | '.join(cells)} |")

    print("\n| Input's error, in levels | Mean | 99th percentile | Largest |\n|---|---|---|---|")
    for file in sorted(Path(phone_photos).iterdir()):
        slow = slow_input(ImageOps.exif_transpose(Image.open(file)), preprocessing)
        error = np.abs(preprocessing.load(file).astype(int) - slow)
        print(
            f"| {file.name} | {error.mean():.2f} | {np.percentile(error, 99):.0f} | {error.max()} |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
