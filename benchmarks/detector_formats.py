"""A detector's mAP@50 in each format, on its test photos and on non-square cuts of them.

python benchmarks/detector_formats.py WORK RUN

Float files that matrix.py left in WORK are used again.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from leafedge.exporting.candidates import Converter
from leafedge.formats.manifest import Manifest
from leafedge.imaging.boxes import Box, clipped
from leafedge.imaging.decode import decode
from leafedge.metrics.detection import match_boxes, mean_ap
from leafedge.runtime.backends import BACKENDS
from leafedge.runtime.evaluation import answer_photos
from leafedge.runtime.tasks.detection import Detector
from leafedge.training.trained import load_trained, trained_engine


def cut(photo, number, folder):
    """The top or the left 65% of the photo, in turn."""
    pixels = decode(photo.path).pixels
    size = [
        round(side * (0.65 if axis == number % 2 else 1)) for axis, side in enumerate(pixels.size)
    ]
    pixels.crop((0, 0, *size)).save(path := folder / f"cut-{number}.jpg", quality=95)
    boxes = [Box(box.label, clipped(box.xyxy, tuple(size))) for box in photo.boxes]
    kept = [box for box in boxes if min(box.xyxy[2] - box.xyxy[0], box.xyxy[3] - box.xyxy[1]) > 16]
    return replace(photo, path=path, boxes=tuple(kept))


def map50(engine, model, photos):
    answers = answer_photos(Detector(engine, model), photos, "scoring")
    matches = match_boxes([a.true_boxes for a in answers], [a.boxes for a in answers])
    return mean_ap(list(matches.values()), 1, np.ones((1, len(photos))))[0]


def main(work, folder):
    run, network = load_trained(folder)
    work = work / "files" / run.origin.backbone
    work.mkdir(parents=True, exist_ok=True)
    tested = Manifest.load(folder).in_split("test")
    sets = tested, [cut(photo, number, work) for number, photo in enumerate(tested)]
    engines = {"trained": trained_engine(network)}
    for format, backend in BACKENDS.items():
        if not backend.stand_in:
            converter = Converter(folder, backend, work, run.model, [])
            engines[format] = converter.make("fp32").open_on_host()
    for name, engine in engines.items():
        figures = (f"{map50(engine, run.model, photos):.4f}" for photos in sets)
        print(f"| {run.origin.backbone} | {name} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
