"""Times decoding and the search for copies apart, on small drawn images.

    python benchmarks/audit_scale.py 17000 170000

Each size holds 5,000 copies of one image (half identical, half saved again with slight noise),
5,000 blank images and 1% planted copies. The rest are distinct, so any other pair is false.
"""

import io
import os
import random
import resource
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
from audit_planted import altered
from PIL import Image, ImageDraw

from leafedge.data.audit.findings import audit_datasets
from leafedge.data.duplicates import scan
from leafedge.data.duplicates.similarity import find_copies
from leafedge.data.options import DataOptions
from leafedge.data.splitting import groups

CROWD = 5000


def draw(rng: random.Random) -> Image.Image:
    """Always one leaf near the middle of a plain ground, as in a lab: the hard case."""
    image = Image.new("RGB", (64, 64), (rng.randint(140, 190),) * 3)
    pen = ImageDraw.Draw(image)
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False) + rng.random()
    radii = [rng.uniform(17, 30) for _ in angles]
    outline = [(32 + r * np.cos(a), 32 + r * np.sin(a)) for r, a in zip(radii, angles, strict=True)]
    pen.polygon(outline, fill=(50, rng.randint(90, 140), 40))
    for _ in range(rng.randint(6, 14)):
        x, y, side = rng.randint(14, 46), rng.randint(14, 46), rng.randint(2, 6)
        pen.ellipse((x, y, x + side, y + side), fill=rng.choice([(60, 30, 10), (220, 200, 90)]))
    return image


def images(count: int) -> Iterator[tuple[str, Image.Image]]:
    """Each with the name of the original that it shows."""
    rng, noise = random.Random(0), np.random.default_rng(0)
    crowded = draw(rng)
    for number in range(CROWD):
        grain = noise.integers(0, 4, (64, 64, 1), np.uint8)
        yield "crowd", Image.fromarray(np.asarray(crowded) + grain) if number % 2 else crowded
        yield "blank", Image.fromarray(grain.repeat(3, axis=2) + np.uint8(number % 250))
    planted = count // 100
    for number in range(count - 2 * CROWD - planted):
        image = draw(rng)
        yield f"leaf{number}", image
        if number < planted:
            yield f"leaf{number}", Image.open(io.BytesIO(altered(image, rng, smallest=0.75)))


@contextmanager
def timed(stage: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(
        f"  {stage}: {wall:.1f} s wall, {cpu:.1f} s CPU, peak memory so far {peak} MB", flush=True
    )


def measure(count: int, folder: Path) -> None:
    paths, originals = [], []
    for number, (original, image) in enumerate(images(count)):
        paths.append(folder / ("healthy", "rust")[number % 2] / f"{number}x.jpg")
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        image.save(paths[-1], quality=90)
        originals.append(original)
    print(f"{len(paths)} images")
    with timed("decode"):
        scans, _ = scan.scan_photos(paths)
    with timed("search"):
        pairs = find_copies([scans[path] for path in paths])
    sets = [each for each in groups.merged(len(paths), pairs) if len(each) > 1]
    found = Counter(originals[each[0]] for each in sets)
    ordinary = [each for each in sets if originals[each[0]].startswith("leaf")]
    planted = sum(len({originals[at] for at in each}) < len(each) for each in ordinary)
    print(f"  planted copies found: {planted} of {count // 100}")
    print(f"  false pairs: {sum(originals[one] != originals[other] for one, other in pairs)}")
    print(
        f"  largest other group: {max(map(len, ordinary))}; groups in the crowd: {found['crowd']}"
    )
    del scans, pairs
    with (
        mock.patch.object(scan, "decode", wraps=scan.decode) as decode,
        timed("second run, whole audit"),
    ):
        audit_datasets([str(folder)], DataOptions(crop="bean"))
    print(f"  images decoded in the second run: {decode.call_count}")


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or ["17000", "170000"]):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["LEAFEDGE_CACHE"] = str(Path(scratch, "cache"))
            measure(size, Path(scratch, "drawn"))
