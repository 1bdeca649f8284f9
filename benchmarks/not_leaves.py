"""How often a model names a disease, or a healthy leaf, in pictures that show no leaf.

python benchmarks/not_leaves.py FOLDER BUNDLE...
"""

import sys
from pathlib import Path

import leafedge
from leafedge.runtime.batch import find_images


def main(folder, *bundles):
    pictures = find_images([Path(folder)])
    for bundle in bundles:
        model = leafedge.load(bundle, site_check=False)
        answers = [model.predict(picture) for picture in pictures]
        labelled = [each for each in answers if each.label and each.status != "retake"]
        sure = sum(each.status == "ok" for each in labelled)
        strange = sum(each.reason_code == "unfamiliar" for each in labelled)
        print(
            f"{bundle}: of {len(pictures)} pictures, {len(labelled)} get a label, {strange} of "
            f"those are called unfamiliar, and {sure} are ok"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
