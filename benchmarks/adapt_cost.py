"""The time and memory that `adapt` takes beyond running the model, each in a new process.

python benchmarks/adapt_cost.py BUNDLE PHOTOS
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from unittest.mock import patch

import leafedge
from leafedge._support.machine import peak_memory
from leafedge.runtime.batch import find_images


def predicting(bundle, photos):
    model = leafedge.load(bundle)
    for path in find_images([photos]):
        model.predict(path)
    return peak_memory()


def adapting(bundle, photos):
    started, running = perf_counter(), []
    from leafedge.training.adapting.photos import run_on_photos

    def timed(*arguments):
        start = perf_counter()
        result = run_on_photos(*arguments)
        running.append(perf_counter() - start)
        return result

    with (
        tempfile.TemporaryDirectory() as work,
        patch("leafedge.training.adapting.adapt.run_on_photos", timed),
    ):
        leafedge.adapt(bundle, photos, out=Path(work) / "bundle")
        return sum(running), perf_counter() - started - sum(running), peak_memory()


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure_cost(bundle, photos):
    """Seconds running the model, seconds for the rest, and megabytes beyond those of predicting."""
    running, rest, memory = in_new_process(adapting, bundle, photos)
    return running, rest, (memory - in_new_process(predicting, bundle, photos)) / 1e6


if __name__ == "__main__":
    print("%.1f s, %.1f s, %.0f MB" % measure_cost(*map(Path, sys.argv[1:])))  # noqa: UP031
