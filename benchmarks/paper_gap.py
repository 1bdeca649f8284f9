"""How much the split and the pretrained weights move a ResNet-18's macro-F1 on PlantDoc.

python benchmarks/paper_gap.py PLANTDOC

Fine-tuning takes too long to repeat on a CPU, so this fits a logistic regression on frozen
features. Each figure is the mean and standard deviation of ten draws. As with one of five folds, a
draw trains on four fifths of the photos that are not tested.
"""

import sys

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from leafedge.data.load import load_manifest
from leafedge.imaging.preprocess import Preprocessing
from leafedge.optional import switch_telemetry_off

WEIGHTS = ("resnet18.a1_in1k", "resnet18.tv_in1k")
DRAWS = 10
INPUT = Preprocessing(224, 224, 256, "bilinear")


def features_of(photos, weights):
    import timm
    import torch
    from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

    model = timm.create_model(weights, pretrained=True, num_classes=0).eval()
    rows = []
    for photo in photos:
        pixels = (INPUT.load(photo.path) / 255 - IMAGENET_DEFAULT_MEAN) / IMAGENET_DEFAULT_STD
        with torch.inference_mode():
            rows.append(model(torch.from_numpy(pixels).float().permute(2, 0, 1)[None])[0].numpy())
    return np.stack(rows)


def macro_f1(features, labels, train, test, seed):
    train, _ = train_test_split(train, test_size=0.2, stratify=labels[train], random_state=seed)
    regression = LogisticRegression(C=0.01, class_weight="balanced", max_iter=500)
    model = make_pipeline(StandardScaler(), regression).fit(features[train], labels[train])
    return 100 * f1_score(labels[test], model.predict(features[test]), average="macro")


def main(data):
    switch_telemetry_off()
    manifest = load_manifest([data])
    train, test = manifest.in_split("train", "val"), manifest.in_split("test")
    photos = [*train, *test, *manifest.left_out]
    labels = np.array([photo.path.parent.name for photo in photos])
    everything = np.arange(len(photos))
    official = np.split(everything, [len(train), len(train) + len(test)])[:2]
    splits = {
        "Official split, without copies": [official] * DRAWS,
        "Random 80/20 split": [
            train_test_split(everything, test_size=0.2, stratify=labels, random_state=seed)
            for seed in range(DRAWS)
        ],
    }
    print(f"| Weights | {' | '.join(splits)} |\n|---|---|---|")
    for weights in WEIGHTS:
        features, cells = features_of(photos, weights), []
        for draws in splits.values():
            scores = [macro_f1(features, labels, *draw, seed) for seed, draw in enumerate(draws)]
            cells.append(f"{np.mean(scores):.1f} ± {np.std(scores):.1f}")
        print(f"| `{weights}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
