"""A 12 MP photo of many leaves, from file to answers, against Ultralytics' YOLO11n at 384x640.

python benchmarks/leaves_speed.py FOLDER BUNDLE... [--work FOLDER]

The photo is a mosaic of FOLDER's photos, enlarged, with enough grain to weigh what a phone's does.
Each BUNDLE is an `export MODEL --leaves`. Every side runs in its fastest precision. YOLO11n runs
in OpenVINO with untrained weights, so it finds nothing and spends no time on boxes.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from leaf_video import YOLO_SIZE, mosaic, some_photos, yolo_exports
from PIL import Image
from timing import Contender, race

from leafedge._support.machine import cache_dir, describe_machine
from leafedge.formats.bundle import read_bundle

TILE, ROWS, TILES, GRAIN = (1000, 750), 4, 16, 3
SUBJECTS = {"photo": "With restart markers, ms", "plain photo": "Without them, ms"}


def write_photo(folder, path):
    pixels = mosaic(some_photos(folder, TILES), TILE, ROWS)
    grain = np.random.default_rng(0).integers(0, 2 * GRAIN + 1, (*pixels.shape[:2], 1), np.uint8)
    Image.fromarray(np.minimum(pixels, 255 - 2 * GRAIN) + grain).save(path, quality=90)


def fastest(contenders, photo):
    """The precision and the contender that win a short race."""
    if len(contenders) == 1:
        return next(iter(contenders.items()))
    race(contenders.values(), photo, starts=1, rounds=2, subjects=["frame"])
    return min(contenders.items(), key=lambda item: item[1].total("frame"))


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("bundles", type=Path, nargs="+")
    parser.add_argument("--work", type=Path)
    given = parser.parse_args()
    work = (given.work or cache_dir("benchmarks/yolo11n")).absolute()
    exports = yolo_exports([mosaic(some_photos(given.folder, 15))], work)
    options = {"imgsz": YOLO_SIZE, "conf": 0.99}
    yolo = {name: Contender("ultralytics", at, "detect", options) for name, at in exports.items()}
    sides = {"YOLO11n, openvino": yolo}
    for path in given.bundles:
        variants = read_bundle(path).variants
        precisions = {v.precision: Contender("leafedge", path, v.precision) for v in variants}
        sides[f"leafedge, {variants[0].format}"] = precisions
    with tempfile.TemporaryDirectory() as folder:
        write_photo(given.folder, photo := Path(folder, "mosaic.jpg"))
        winners = {name: fastest(contenders, photo) for name, contenders in sides.items()}
        race([each for _, each in winners.values()], photo, 1, 6, list(SUBJECTS))
        megabytes = photo.stat().st_size / 1e6
    title = f"{describe_machine()['name']}, {megabytes:.1f} MB"
    print(f"| {title} | {' | '.join(SUBJECTS.values())} | Leaves |")
    print("|---" * 4 + "|")
    (_, peer), *_ = winners.values()
    for name, (precision, each) in winners.items():
        cells = [f"{each.total(s):.1f} ({peer.total(s) / each.total(s):.2f}x)" for s in SUBJECTS]
        print(f"| {name} {precision} | {' | '.join(cells)} | {each.boxes('photo')} |")


if __name__ == "__main__":
    main()
