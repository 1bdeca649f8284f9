"""How often a label changes between a photo and its copy at half the size and JPEG quality 50.

python benchmarks/saved_copies.py FOLDER BUNDLE...

FOLDER holds leaves/ (plantdoc, ibean) and farms/. The model is not told the crop.
"""

import io
import sys
from pathlib import Path
from statistics import mean

from PIL import Image
from sklearn.metrics import f1_score

import leafedge
from leafedge.data.load import load_manifest
from leafedge.imaging.decode import decode

REGIONS = ("plantdoc", "ibean")  # which have official test splits


def saved_copy(path):
    pixels, file = decode(path, None).pixels, io.BytesIO()
    half = pixels.resize((pixels.width // 2, pixels.height // 2), Image.Resampling.BICUBIC)
    half.save(file, "JPEG", quality=50)
    return file.getvalue()


def row(model, paths, truth=None):
    labels = [model.predict(path).label for path in paths]
    of_copies = [model.predict(saved_copy(path)).label for path in paths]
    shares = [mean(label != other for label, other in zip(labels, of_copies, strict=True))]
    for each in (labels, of_copies) if truth else ():
        shares.append(f1_score(truth, each, labels=sorted(set(truth)), average="macro"))
    return " | ".join(f"{100 * share:.1f}" for share in shares)


def main(folder, *bundles):
    tested = load_manifest([f"{folder}/leaves/{name}" for name in REGIONS]).in_split("test")
    print("| Model | Photos | Labels that change | Macro-F1 | Macro-F1 of the copies |")
    for bundle in bundles:
        model = leafedge.load(bundle)
        for region in REGIONS:
            photos = [photo for photo in tested if photo.region == region]
            figures = row(model, [p.path for p in photos], [p.label for p in photos])
            print(f"| {bundle} | {region} | {figures} |")
        print(f"| {bundle} | farms | {row(model, sorted(Path(folder).glob('farms/*/*/*')))} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
