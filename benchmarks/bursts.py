"""How well bursts are found: python benchmarks/bursts.py FOLDER..., each with a folder per class.

The bursts are simulated from real photos. The different leaves are real, and some may be bursts.
"""

import io
import random
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from PIL import Image, ImageEnhance

from leafedge.data.load import load_labelled_photos
from leafedge.data.options import DataOptions


def next_shot(image, rng):
    """The same leaf a moment later: nearer, tilted, from another side and lit differently."""
    side = rng.uniform(0.7, 0.95)
    left, top = (rng.uniform(0, 1 - side) for _ in range(2))
    corners = [(left + x * side, top + y * side) for x, y in ((0, 0), (0, 1), (1, 1), (1, 0))]
    quad = [
        (share + rng.uniform(-0.03, 0.03)) * length
        for corner in corners
        for share, length in zip(corner, image.size, strict=True)
    ]
    turned = image.rotate(rng.uniform(-12, 12), Image.Resampling.BICUBIC)
    moved = turned.transform(image.size, Image.Transform.QUAD, quad, Image.Resampling.BICUBIC)
    return ImageEnhance.Brightness(moved).enhance(rng.uniform(0.85, 1.15))


def as_jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def save_as_a_camera(jpeg, folder, number):
    """With consecutive names and EXIF times five seconds apart. The pixels do not change."""
    exif, taken = Image.Exif(), datetime(2026, 5, 4, 9, 30) + timedelta(seconds=5 * number)
    exif[0x8769] = {0x9003: f"{taken:%Y:%m:%d %H:%M:%S}"}
    segment = b"\xff\xe1" + (len(tags := exif.tobytes()) + 2).to_bytes(2, "big") + tags
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / f"IMG_{number:04}.jpg").write_bytes(jpeg[:2] + segment + jpeg[2:])
    return path


def groups_per_class(classes, is_named):
    with tempfile.TemporaryDirectory() as work:
        for label, images in enumerate(classes):
            (folder := Path(work, f"class {label}")).mkdir()
            for number, image in enumerate(images):
                if is_named:
                    save_as_a_camera(as_jpeg(image), folder, 1000 * label + number)
                else:
                    (folder / f"{number}x.jpg").write_bytes(as_jpeg(image))
        photos = load_labelled_photos([work], DataOptions(crop="plant")).photos
    return len({photo.group for photo in photos}) / len(classes)


def main(*folders):
    print("| Groups per class | 30 leaves | named | 2 leaves, 10 shots each | named |")
    print("|---|---|---|---|---|")
    for folder in map(Path, folders):
        rng = random.Random(0)
        classes = [sorted(each.iterdir()) for each in sorted(folder.iterdir()) if each.is_dir()]
        leaves = [[Image.open(p).convert("RGB") for p in rng.sample(each, 30)] for each in classes]
        shots = [[next_shot(leaf, rng) for leaf in each[:2] for _ in range(10)] for each in leaves]
        counts = [groups_per_class(each, named) for each in (leaves, shots) for named in (0, 1)]
        print(f"| {folder.name} | {' | '.join(f'{each:.1f}' for each in counts)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
