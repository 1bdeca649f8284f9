"""The same YOLO weights in the same format, through leafedge and through Ultralytics' `predict`.

python benchmarks/yolo_speed.py BEST.PT BUNDLE PHOTO

BUNDLE is `leafedge export BEST.PT` in FP32, as ONNX or OpenVINO. Ultralytics' export is cached.
"""

import shutil
import sys
from pathlib import Path

from timing import FIGURES, Contender, print_table, race

from leafedge._support.machine import cache_dir
from leafedge.formats.bundle import read_bundle
from leafedge.formats.files import sha256_of
from leafedge.runtime.options import IOU

EXPORTED = {"onnx": "best.onnx", "openvino": "best_openvino_model"}


def main(checkpoint, folder, photo):
    bundle = read_bundle(Path(folder))
    variant, shape = bundle.variants[0], bundle.model.preprocessing
    if variant.precision != "fp32" or variant.format not in EXPORTED:
        sys.exit(__doc__)
    size = [shape.height, shape.width]
    work = cache_dir(f"benchmarks/{sha256_of(Path(checkpoint))[:16]}-{shape.width}x{shape.height}")
    exported = work / EXPORTED[variant.format]
    if not exported.exists():
        from leafedge.training.detect.yolo import ultralytics

        model = ultralytics.YOLO(shutil.copyfile(checkpoint, work / "best.pt"))
        head = {"nms": False} if bundle.model.decoder == "yolo_top_k" else {}
        model.export(format=variant.format, imgsz=size, **head)

    options = {"imgsz": size, "conf": bundle.model.trust.min_confidence, "iou": IOU}
    contenders = {
        "Ultralytics": Contender("ultralytics", exported, "detect", options),
        "leafedge": Contender("leafedge", folder),
    }
    race(contenders.values(), photo)
    outside = {"Photo, outside inference, ms": lambda each: each.outside_inference("photo")}
    print_table(contenders, outside | FIGURES)
    print()
    for name, each in contenders.items():
        print(
            f"{name}: {each.boxes('photo')} boxes on the photo, {each.boxes('frame')} on the frame"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
