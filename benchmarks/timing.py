"""Times ways of answering a photo in one run, interleaved, each in a process of its own."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from leafedge._support.machine import cache_dir, describe_machine
from leafedge._support.processes import start_python

STARTS, ROUNDS = 3, 8
QUERIES = {"photo": 3, "plain photo": 3, "frame": 8}  # per round, after one that warms up
_REST_S = 0.05  # lets the previous contender's threads fall asleep
# Each library runs with its own defaults, whatever this shell has set.
_UNSET = ("OMP_NUM_THREADS", "OMP_WAIT_POLICY", "PYTHONDONTWRITEBYTECODE", "ULTRALYTICS_API_KEY")
_UNSET += ("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_")


class Contender:
    """`kind` and `arguments` name a function in contenders.py and what it takes."""

    def __init__(self, kind, *arguments):
        script = Path(__file__).with_name("contenders.py")
        self._arguments = [str(script), kind, json.dumps(arguments, default=str)]
        self._process = None
        self.forget()

    def forget(self):
        self.starts_ms, self.peak_mb = [], 0
        self.samples = {subject: [] for subject in QUERIES}

    def start(self, photo):
        self.stop()
        for name in _UNSET:
            os.environ.pop(name, None)
        os.environ["YOLO_CONFIG_DIR"] = str(cache_dir("ultralytics"))
        began, pipe = time.perf_counter(), subprocess.PIPE
        self._process = start_python(*self._arguments, stdin=pipe, stdout=pipe, text=True)
        self.ask(photo, 1)
        self.starts_ms.append((time.perf_counter() - began) * 1000)

    def ask(self, image, count):
        print(json.dumps([str(image), count]), file=self._process.stdin, flush=True)
        samples, self.peak_mb = json.loads(self._process.stdout.readline())
        return samples

    def stop(self):
        if self._process:
            self._process.communicate()
            self._process = None

    def total(self, subject):
        return median(total for total, _, _ in self.samples[subject])

    def outside_inference(self, subject):
        return median(total - inference for total, inference, _ in self.samples[subject])

    def boxes(self, subject):
        return self.samples[subject][-1][2]


def write_subjects(jpeg, folder):
    """The photo at its own quality, with and without restart markers, and as a 720p BGR frame."""
    marked, plain, frame = folder / "marked.jpg", folder / "plain.jpg", folder / "frame.npy"
    with Image.open(jpeg) as image:
        kept = {key: image.info[key] for key in ("exif", "icc_profile") if key in image.info}
        image.save(marked, quality="keep", restart_marker_rows=1, **kept)
        image.save(plain, quality="keep", **kept)
        np.save(frame, np.asarray(image.convert("RGB").resize((1280, 720)))[..., ::-1].copy())
    return {"photo": marked, "plain photo": plain, "frame": frame}


def race(contenders, photo, starts=STARTS, rounds=ROUNDS, subjects=tuple(QUERIES)):
    """Fills each contender's figures. A start ends with the answer for the photo with markers."""
    for contender in contenders:
        contender.forget()
    with tempfile.TemporaryDirectory() as folder:
        images = write_subjects(photo, Path(folder))
        for _ in range(starts):
            for contender in contenders:
                contender.start(images["photo"])
        for _ in range(rounds):
            for subject in subjects:
                for contender in contenders:
                    time.sleep(_REST_S)
                    samples = contender.ask(images[subject], QUERIES[subject] + 1)
                    contender.samples[subject] += samples[1:]
    for contender in contenders:
        contender.stop()


def fastest(contenders, photo):
    """The name of the one that answers a frame soonest in a short race, and each one's time."""
    race(contenders.values(), photo, starts=1, rounds=3, subjects=["frame"])
    frame_ms = {name: each.total("frame") for name, each in contenders.items()}
    return min(frame_ms, key=frame_ms.get), frame_ms


FIGURES = {
    "Photo with restart markers, ms": lambda each: each.total("photo"),
    "Photo without them, ms": lambda each: each.total("plain photo"),
    "720p frame to answer, ms": lambda each: each.total("frame"),
    "Process start to first answer, ms": lambda each: median(each.starts_ms),
    "Peak memory, MB": lambda each: each.peak_mb,
}


def print_table(contenders, figures=FIGURES):
    """`contenders` maps names to contenders. The last is compared with the best of the others."""
    print(f"| {describe_machine()['name']} | {' | '.join(contenders)} | Ratio |")
    print("|---" * (len(contenders) + 2) + "|")
    for title, figure in figures.items():
        values = [figure(each) for each in contenders.values()]
        cells = [f"{value:.{1 if value < 100 else 0}f}" for value in values]
        print(f"| {title} | {' | '.join(cells)} | {min(values[:-1]) / values[-1]:.2f} |")
