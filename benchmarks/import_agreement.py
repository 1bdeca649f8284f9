"""Whether an imported model's FP32 bundle answers as the model does in its own library.

python benchmarks/import_agreement.py IBEAN BEAN_BOXES WORK

It trains a small model with each library, which takes some minutes, and keeps them in WORK.
"""

import sys
from pathlib import Path

import foreign_models as foreign
import numpy as np

import leafedge

CLASSIFIERS = {
    "timm": ("timm", foreign.train_timm, foreign.timm_answers),
    "Hugging Face": ("huggingface", foreign.train_huggingface, foreign.huggingface_answers),
    "Ultralytics": ("yolo11n-cls.pt", foreign.train_ultralytics, foreign.ultralytics_answers),
    "ONNX": ("model.onnx", foreign.train_onnx, foreign.onnx_answers),
}


def bundle_of(model, **options):
    run = leafedge.import_model(model, crop="bean", out=f"{model}-run", **options)
    return leafedge.export(run, target="cpu", precision="fp32", out=f"{model}-bundle")


def compare_classifiers(data, work):
    photos = sorted(data.glob("test/*/*"))
    names = sorted({photo.parent.name for photo in photos})
    truth = np.array([names.index(photo.parent.name) for photo in photos])
    (work / "classes.txt").write_text("\n".join(names))
    told = {"classes": work / "classes.txt", "mean": 0, "std": "1/255", "resize": "stretch"}
    print("| Source | Accuracy | Same label | Largest gap in a probability |\n|---|---|---|---|")
    for source, (name, train, answers) in CLASSIFIERS.items():
        if not (model := work / name).exists():
            train(data, model)
        predictor = leafedge.load(bundle_of(model, **(told if source == "ONNX" else {})))
        ours = np.array([list(predictor.predict(each).probabilities.values()) for each in photos])
        theirs = answers(model, photos)
        accuracy, same = (np.sum(ours.argmax(1) == each) for each in (truth, theirs.argmax(1)))
        gap = np.abs(ours - theirs).max()
        print(f"| {source} | {accuracy / len(photos):.1%} | {same} of {len(photos)} | {gap:.4f} |")


def compare_detector(data, work):
    if not (model := work / "detector.pt").exists():
        foreign.train_detector(data, model)
    bundle = bundle_of(model)
    print("\n| Photos | mAP@50 by `bench` | By Ultralytics' `val` |\n|---|---|---|")
    results = leafedge.bench(bundle, data=data, quick=True, out=work / "results")
    (ours,) = results.variants[0].metrics.values()
    print(f"| test | {ours['map50']:.4f} | {foreign.detector_map50(model, 'test'):.4f} |")


if __name__ == "__main__":
    beans, boxes, work = map(Path, sys.argv[1:])
    work.mkdir(parents=True, exist_ok=True)
    compare_classifiers(beans, work)
    compare_detector(boxes, work)
