"""Leaves on a video that pans over mosaics of a farm's photos: how many are counted, and how fast.

python benchmarks/leaf_video.py count BUNDLE FOLDER...     a folder of photos for each farm
python benchmarks/leaf_video.py speed BUNDLE FOLDER [WORK]

BUNDLE is `export MODEL --target intel --leaves`. A mosaic is easier than a real canopy. YOLO11n has
untrained weights, so it finds nothing and spends no time on boxes. WORK keeps its exports.
"""

import random
import sys
import tempfile
import time
from datetime import datetime, timezone
from pathlib import Path
from statistics import fmean, median

import numpy as np
from PIL import Image, ImageOps
from timing import Contender
from ultralytics_int8 import as_input, quantise

import leafedge
from leafedge._support.machine import cache_dir, describe_machine
from leafedge.formats.bundle import PRECISIONS, read_bundle
from leafedge.imaging.decode import decode
from leafedge.imaging.preprocess import Preprocessing
from leafedge.runtime.tracking.leaves import LeafFollower

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from panning import frame_at, path

SIZE, FPS, TILE, ROWS = (1280, 720), 30, (256, 240), 3
STEP = 14  # pixels a frame, so that a leaf crosses the picture in three seconds
PAUSE_S, ROUNDS, SPEED_FRAMES = 5, 3, 150
YOLO_SIZE = [384, 640]


def mosaic(photos, tile=TILE, rows=ROWS):
    """Column by column."""
    strip = Image.new("RGB", (len(photos) // rows * tile[0], rows * tile[1]))
    for at, photo in enumerate(photos):
        part = ImageOps.fit(decode(photo).pixels, tile)
        strip.paste(part, (at // rows * tile[0], at % rows * tile[1]))
    return np.asarray(strip)


def some_photos(folder, count):
    return random.Random(0).sample(sorted(Path(folder).rglob("*.jpg")), count)


def filmed(strip, pauses=(), step=STEP, pause_s=PAUSE_S):
    """With a hand's shaking and swaying, and a sensor's noise."""
    corners = path(strip.shape[1] - SIZE[0], step, pauses, round(pause_s * FPS))
    noise = np.random.default_rng(0).integers(0, 7, (SIZE[1] + 50, SIZE[0], 3), np.uint8)
    strip = np.minimum(strip, 249)
    for number, corner in enumerate(corners):
        sway = 12 * np.sin(number / 9), 8 * np.sin(number / 13)
        yield frame_at(strip, corner + sway, SIZE) + noise[number * 7 % 50 :][: SIZE[1]]


def counted(model, frames):
    follower, now = LeafFollower(model), datetime.now(timezone.utc)
    for number, frame in enumerate(frames):
        follower.update(decode(frame), number / FPS, now, None)
    follower.finish()
    return len(follower.take_finished())


def count(bundle, *folders):
    """The reference is what `predict` finds clearly, and can judge, on stills of the mosaic."""
    model = leafedge.load(bundle, site_check=False, threads=1)
    print(
        "| Photos | Tiles | Leaves on stills | Counted on video | With pauses |"
        + "\n|---"
        + "|---" * 4
        + "|"
    )
    for folder in folders:
        strip = mosaic(photos := some_photos(folder, 90))
        stills = np.split(strip, strip.shape[1] // SIZE[0], axis=1)
        answers = map(model.predict, stills)
        found = [pair for each in answers for pair in zip(each.boxes, each.seen, strict=True)]
        leaves = sum(box.score >= model.score_to_count and not seen.retake for box, seen in found)
        counts = [counted(model, filmed(strip, pauses)) for pauses in ((), (900, 2900, 4700))]
        cells = " | ".join(f"{each} ({each / leaves - 1:+.0%})" for each in counts)
        print(f"| {Path(folder).name} | {len(photos)} | {leaves} | {cells} |", flush=True)


def yolo_exports(frames, work):
    """YOLO11n at 384x640 in OpenVINO, by precision. `frames` are RGB, to calibrate it on."""
    exports = {precision: work / f"{precision}_openvino_model" for precision in PRECISIONS}
    if all((folder / "metadata.yaml").exists() for folder in exports.values()):
        return exports
    import torch

    from leafedge.training.detect.yolo import ultralytics

    load = Preprocessing.whole("letterbox", *YOLO_SIZE[::-1]).load
    inputs = [as_input(load(frame)) for frame in frames]
    torch.manual_seed(0)
    model = ultralytics.YOLO("yolo11n.yaml")
    network = ultralytics.nn.tasks.DetectionModel("yolo11n.yaml", nc=1, verbose=False)
    # Without batch statistics, activations fade towards denormal numbers, which are slow.
    torch.optim.swa_utils.update_bn([torch.from_numpy(np.concatenate(inputs))], network)
    network.task, network.args = "detect", model.model.args
    model.model = network.eval()
    work.mkdir(parents=True, exist_ok=True)
    for precision, options in {"fp32": {}, "fp16": {"quantize": 16}}.items():
        network.pt_path = str(work / f"{precision}.pt")
        model.export(format="openvino", imgsz=YOLO_SIZE, **options)
    quantise(exports["fp32"], inputs, exports["int8"])
    return exports


def speed(bundle, folder, work=None):
    """The mean over every frame, since a median would leave out the frames that cost the most."""
    strip = mosaic(some_photos(folder, 68), (200, 180), 4)
    frames = [
        frame[..., ::-1] for frame, _ in zip(filmed(strip), range(SPEED_FRAMES), strict=False)
    ]
    work = Path(work or cache_dir("benchmarks/yolo11n")).absolute()
    exports = yolo_exports([frame[..., ::-1] for frame in frames[::40]], work)
    options = {"imgsz": YOLO_SIZE, "conf": 0.99}
    precisions = [each.precision for each in read_bundle(Path(bundle)).variants]
    sides = {
        "YOLO11n": {
            p: Contender("ultralytics", at, "detect", options) for p, at in exports.items()
        },
        "leafedge": {p: Contender("leaf_video", bundle, p, True) for p in precisions},
        "leafedge --no-skip": {p: Contender("leaf_video", bundle, p, False) for p in precisions},
    }
    with tempfile.TemporaryDirectory() as temporary:
        np.save(video := Path(temporary, "video.npy"), np.array(frames))
        np.save(first := Path(temporary, "first.npy"), frames[0].copy())
        fastest = {}
        for name, contenders in sides.items():
            trials = {}
            for precision, contender in contenders.items():
                contender.start(first)
                trials[precision] = fmean(each[0] for each in contender.ask(video, 40)[10:])
            best = min(trials, key=trials.get)
            print(f"{name}: " + ", ".join(f"{p.upper()} {ms:.1f} ms" for p, ms in trials.items()))
            fastest[f"{name}, {best.upper()}"] = contenders.pop(best)
            for contender in contenders.values():
                contender.stop()
        runs = {name: [] for name in fastest}
        for _ in range(ROUNDS):
            for name, contender in fastest.items():
                time.sleep(0.05)
                runs[name].append(contender.ask(video, SPEED_FRAMES))
        for contender in fastest.values():
            contender.stop()
    print(f"\n| {describe_machine()['name']} | Mean ms | Ratio | Slowest 5% | Leaves in view |")
    print("|---" * 5 + "|")
    means = {name: median(fmean(s[0] for s in run) for run in own) for name, own in runs.items()}
    for name, own in runs.items():
        times, _, leaves = np.concatenate(own).T
        ratio, slow = next(iter(means.values())) / means[name], np.quantile(times, 0.95)
        print(
            f"| {name} | {means[name]:.2f} | {ratio:.2f} | {slow:.1f} | {np.median(leaves):.0f} |"
        )


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[1] not in ("count", "speed"):
        sys.exit(__doc__)
    globals()[sys.argv[1]](*sys.argv[2:])
