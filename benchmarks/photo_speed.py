"""A ResNet-18's OpenVINO bundle against timm + torch, and Ultralytics at the same precision.

python benchmarks/photo_speed.py RUN BUNDLE PHOTO

The peers get the run's backbone and an untrained last layer. They are made once, and cached.
"""

import sys
from pathlib import Path

from timing import Contender, print_table, race
from ultralytics_int8 import CALIBRATION_PHOTOS, as_input, quantise

from leafedge._support.machine import cache_dir, physical_cores
from leafedge.formats.bundle import read_bundle
from leafedge.formats.manifest import Manifest


def prepare_peers(run_folder, work):
    import timm
    import torch

    from leafedge.training.detect.yolo import ultralytics
    from leafedge.training.runs import load_run

    run, ours = load_run(run_folder)
    labels, preprocessing = len(run.model.labels), run.model.preprocessing
    plain = timm.create_model("resnet18", num_classes=labels).eval()
    plain.load_state_dict(plain.state_dict() | ours.encoder.backbone.state_dict())
    torch.save(plain.state_dict(), work / "timm.pt")

    # yolo11-cls-resnet18.yaml, without its download and without its head's extra convolution.
    layers = {
        "backbone": [[-1, 1, "TorchVision", [512, "resnet18", None, True, 2]]],
        "head": [[-1, 1, "Classify", ["nc"]]],
    }
    theirs = ultralytics.nn.tasks.ClassificationModel(layers | {"nc": labels}, verbose=False)
    backbone, head = theirs.model
    weights = ours.encoder.backbone.state_dict().values()
    backbone.load_state_dict(dict(zip(backbone.state_dict(), weights, strict=True)))
    head.conv, head.linear = torch.nn.Identity(), plain.fc
    model = ultralytics.YOLO("yolo11n-cls.yaml")
    theirs.pt_path, theirs.task = str(work / "fp32.pt"), "classify"
    theirs.args = model.model.args | {"imgsz": preprocessing.width}
    model.model = theirs.eval()
    exported = Path(model.export(format="openvino"))

    photos = sorted(Manifest.load(run_folder).in_split("train"), key=lambda photo: photo.id)
    inputs = [as_input(preprocessing.load(photo.path)) for photo in photos[:CALIBRATION_PHOTOS]]
    quantise(exported, inputs, work / "int8_openvino_model")


def main(run, folder, photo):
    bundle, threads = read_bundle(Path(folder)), physical_cores()
    variant, size = bundle.variants[0], bundle.model.preprocessing.width
    work = cache_dir(f"benchmarks/{bundle.origin.run_id}")
    if not (work / "int8_openvino_model/metadata.yaml").exists():
        prepare_peers(Path(run), work)
    precision = variant.precision.upper()
    exported = work / f"{variant.precision}_openvino_model"
    ours = Contender("leafedge", folder)
    contenders = {
        "timm + torch, FP32": Contender(
            "timm", work / "timm.pt", len(bundle.model.labels), size, threads
        ),
        f"Ultralytics, {precision}": Contender(
            "ultralytics", exported, "classify", {"imgsz": size}
        ),
        f"leafedge, {precision}": ours,
    }
    bare = Contender("bare_openvino", Path(folder) / variant.files[0], threads)
    race([*contenders.values(), bare], photo)
    print_table(contenders)
    beyond = ours.total("frame") - bare.total("frame")
    print(
        f"\nA frame takes {beyond:.1f} ms, or {beyond / bare.total('frame'):.0%}, beyond bare "
        f"OpenVINO's {bare.total('frame'):.1f} ms. By leafedge's own stopwatch, "
        f"{ours.outside_inference('frame'):.1f} ms are outside inference."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
