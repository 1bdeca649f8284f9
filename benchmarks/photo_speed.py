"""Photo to answer: a bundle against Pillow + timm + torch on the same weights, interleaved.

python benchmarks/photo_speed.py RUN BUNDLE PHOTO
"""

import sys
from pathlib import Path

import torch
from PIL import Image
from timing import race
from timm.data import create_transform

import leafedge
from leafedge.machine import physical_cores
from leafedge.train.runs import load_run


def usual_script(run_folder):
    torch.set_num_threads(physical_cores())
    run, model = load_run(run_folder)
    size, shape = run.model.preprocessing, run.architecture
    transform = create_transform(
        size.width,
        crop_pct=size.width / size.short_side,
        interpolation=size.filter,
        mean=shape.mean,
        std=shape.std,
    )

    @torch.inference_mode()
    def answer(photo):
        pixels = transform(Image.open(photo).convert("RGB"))
        scores = model.head.log_probabilities(model.head(model.encoder.backbone(pixels[None])))
        return run.model.labels[scores.argmax()]

    return answer


def main(run, bundle, photo):
    model = leafedge.load(bundle)
    contenders = {
        "Pillow + timm + torch": usual_script(Path(run)),
        f"leafedge on {model.runtime['runtime']}": lambda path: model.predict(path).label,
    }
    race(contenders, photo)


if __name__ == "__main__":
    main(*sys.argv[1:])
