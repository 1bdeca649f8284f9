"""How much a model still answers when it is trained on few photos per class, over five draws.

python benchmarks/small_data.py DATA [PHOTOS_PER_CLASS...]

DATA has an official test split, on which each trained model is scored.
"""

import logging
import random
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import leafedge
from leafedge.data.load import load_manifest
from leafedge.runtime.evaluation import answer_photos, score
from leafedge.runtime.tasks import predictor_for
from leafedge.training.engines import TorchEngine
from leafedge.training.runs import load_run

DRAWS = 5
FIGURES = ("macro_f1", "ok_share", "ok_accuracy", "sick_ok_healthy")


def trial(manifest, per_class, seed, work):
    photos, rng = sorted(manifest.in_split("train"), key=lambda p: p.path), random.Random(seed)
    for label in sorted({photo.label for photo in photos}):
        (folder := work / "photos" / label).mkdir(parents=True)
        for photo in rng.sample([each for each in photos if each.label == label], per_class):
            shutil.copyfile(photo.path, folder / photo.path.name)
    run, model = load_run(leafedge.train(work / "photos", out=work / "run").path)
    predictor = predictor_for(TorchEngine(model), run.model)
    figures = score(run.model.kind, answer_photos(predictor, manifest.in_split("test"), "testing"))
    return [figures[name].value if name in figures else np.nan for name in FIGURES]


def main(data, *sizes):
    logging.getLogger("leafedge").setLevel(logging.ERROR)
    manifest = load_manifest([data])
    print(f"| Photos per class | {' | '.join(FIGURES)} |\n" + "|---" * 5 + "|")
    for size in map(int, sizes or [40]):
        rows = []
        for seed in range(DRAWS):
            with tempfile.TemporaryDirectory() as work:
                rows.append(trial(manifest, size, seed, Path(work)))
        spans = 100 * np.array([f(rows, axis=0) for f in (np.nanmean, np.nanmin, np.nanmax)]).T
        cells = (f"{mean:.1f} ({low:.0f} to {high:.0f})" for mean, low, high in spans)
        print(f"| {size} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
