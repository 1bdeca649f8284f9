"""OpenVINO bundles against Ultralytics' YOLO11n-cls at 224 px, each in its fastest precision.

python benchmarks/starter_speed.py PHOTO BUNDLE... [--work FOLDER]

Every precision that a bundle holds is timed, and so are Ultralytics' three. Its network is built
from yolo11n-cls.yaml with untrained weights, and its exports are kept in FOLDER for the next run.
"""

import argparse
import random
import sys
from pathlib import Path

import numpy as np
from timing import FIGURES, Contender, fastest, race
from ultralytics_int8 import CALIBRATION_PHOTOS, as_input, quantise

from leafedge._support.machine import cache_dir, describe_machine
from leafedge.formats.bundle import PRECISIONS
from leafedge.imaging.decode import decode
from leafedge.imaging.preprocess import Preprocessing, random_part
from leafedge.runtime.resolving import resolve_bundle

CLASSES, SIZE = 41, 224
PEER = f"Ultralytics, YOLO11n-cls at {SIZE} px"


def export_yolo(photo, work):
    import torch

    from leafedge.training.detect.yolo import ultralytics

    image, rng = decode(photo, SIZE).pixels, random.Random(0)
    load = Preprocessing(SIZE, SIZE, SIZE).load
    inputs = [as_input(load(random_part(image, rng))) for _ in range(CALIBRATION_PHOTOS)]
    torch.manual_seed(0)
    network = ultralytics.nn.tasks.ClassificationModel("yolo11n-cls.yaml", nc=CLASSES)
    # Without batch statistics, activations fade towards denormal numbers, which are slow.
    batches = torch.from_numpy(np.concatenate(inputs)).split(8)
    torch.optim.swa_utils.update_bn(batches, network)
    model = ultralytics.YOLO("yolo11n-cls.yaml")
    network.task, network.args = "classify", model.model.args | {"imgsz": SIZE}
    model.model = network.eval()
    work.mkdir(parents=True, exist_ok=True)
    for precision, options in {"fp32": {}, "fp16": {"quantize": 16}}.items():
        network.pt_path = str(work / f"{precision}.pt")
        model.export(format="openvino", **options)
    quantise(work / "fp32_openvino_model", inputs, work / "int8_openvino_model")


def yolo_precisions(photo, work):
    exports = {precision: work / f"{precision}_openvino_model" for precision in PRECISIONS}
    if not all((folder / "metadata.yaml").exists() for folder in exports.values()):
        export_yolo(photo, work)
    return {
        precision: Contender("ultralytics", folder, "classify", {"imgsz": SIZE})
        for precision, folder in exports.items()
    }


def bundle_precisions(path):
    variants = resolve_bundle(path).description.variants
    if any(variant.format != "openvino" for variant in variants):
        sys.exit(f"{path} is not an OpenVINO bundle. Export it with --target intel.")
    return {each.precision: Contender("leafedge", path, each.precision) for each in variants}


def print_ratios(contenders):
    """A row for each contender. In brackets is how many times better than the first it is."""
    peer, *_ = contenders.values()
    print(f"| {describe_machine()['name']} | {' | '.join(FIGURES)} |")
    print("|---" * (len(FIGURES) + 1) + "|")
    for name, each in contenders.items():
        cells = []
        for figure in FIGURES.values():
            value = figure(each)
            ratio = "" if each is peer else f" ({figure(peer) / value:.2f}x)"
            cells.append(f"{value:.{1 if value < 100 else 0}f}{ratio}")
        print(f"| {name} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("bundles", type=Path, nargs="+")
    parser.add_argument("--work", type=Path)
    given = parser.parse_args()
    ours = {f"leafedge, {path}": bundle_precisions(path) for path in given.bundles}
    work = (given.work or cache_dir("benchmarks/yolo11n-cls")).absolute()
    contenders = {}
    for name, precisions in ({PEER: yolo_precisions(given.photo, work)} | ours).items():
        precision, frame_ms = fastest(precisions, given.photo)
        times = ", ".join(f"{key.upper()} {ms:.1f} ms" for key, ms in frame_ms.items())
        print(f"{name}, on a frame: {times}", flush=True)
        contenders[f"{name}, {precision.upper()}"] = precisions[precision]
    race(contenders.values(), given.photo)
    print()
    print_ratios(contenders)


if __name__ == "__main__":
    main()
