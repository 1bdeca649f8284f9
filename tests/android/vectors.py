"""The cases for the JVM's tests: python -m android.vectors DIR

These are the shared ones of tests/vectors, larger ones of the same kinds, and what only Android
has: camera frames and TFLite bundles.
"""

import json
import shutil
import sys
from dataclasses import asdict
from itertools import chain, product
from pathlib import Path

import numpy as np
from android.farm import FARM_LABELS, leaf, write_adapted
from android.models import write_bundle
from PIL import Image, ImageCms
from ports import cases
from ports.answers import described, input_and_quality
from ports.cases import saved
from ports.models import (
    LABELS,
    classifier,
    detector,
    encoded,
    spoilt,
    texture,
    tuned,
    with_features,
    without,
)

import leafedge
from leafedge.imaging.decode import Picture
from leafedge.imaging.preprocess import Preprocessing

FLOORED = "floor_size_floor_offset"
MODELS = [
    classifier(preprocessing=Preprocessing(224, 224, 235)),
    classifier(preprocessing=Preprocessing(48, 40, 51, "bilinear")),
    classifier(),
    detector(size=(320, 256)),
    detector(size=(64, 64)),
    detector("rfdetr", (56, 56)),
    classifier(preprocessing=Preprocessing(48, 40, 48, "bilinear", "stretch_crop")),
    classifier(preprocessing=Preprocessing(40, 40, 47, mode="stretch_crop", rounding=FLOORED)),
    classifier(preprocessing=Preprocessing(40, 40, 43, rounding=FLOORED)),
]
rng = np.random.default_rng(8)


def frames(folder):
    """Planar and both interleaved layouts, with padded rows. Pillow converts the colours."""
    layouts = product((MODELS[2], MODELS[4]), ("I420", "NV12", "NV21"), (0, 24), (0, 90, 180, 270))
    cases = [(*layout, (122, 90)) for layout in layouts]
    cases += [(MODELS[0], "NV21", 0, 90, (640, 480)), (MODELS[0], "NV21", 0, 90, (1280, 720))]
    for model, layout, padding, degrees, (width, height) in cases:
        ycc = np.array(Image.fromarray(texture(rng, width, height)).convert("YCbCr"))
        ycc[..., 1:] = ycc[::2, ::2, 1:].repeat(2, 0).repeat(2, 1)
        y, u, v = ycc[..., 0], ycc[::2, ::2, 1], ycc[::2, ::2, 2]
        if layout != "I420":
            both = np.dstack((u, v) if layout == "NV12" else (v, u)).reshape(len(u), -1)
            u, v = (both[:, :-1], both[:, 1:])[:: 1 if layout == "NV12" else -1]
        y_stride, uv_stride = width + padding, width // (2 if layout == "I420" else 1) + padding
        rgb = Image.frombytes("YCbCr", (width, height), ycc.tobytes()).convert("RGB")
        upright = rgb.rotate(-degrees, expand=True)
        pixels, quality = input_and_quality(model, Picture(upright, upright.size))
        yield {
            "model": asdict(model),
            "input": saved(folder, pixels),
            "planes": [
                saved(folder, padded(plane, stride))
                for plane, stride in ((y, y_stride), (u, uv_stride), (v, uv_stride))
            ],
            "stored": [width, height],
            "strides": [y_stride, uv_stride, 1 if layout == "I420" else 2],
            "degrees": degrees,
            **quality,
        }


def bundles(folder):
    """Real TFLite models, and what `leafedge.load` answers for photos of every kind."""
    models = {
        "classifier": classifier(labels=LABELS[:6]),
        "doubter": classifier("flat", labels=LABELS[3:6], min_confidence=1.01),
        "detector": detector(),
        "tiled": detector("rfdetr", tile=150),
        "wary": detector(tile=150, familiar=0.62),
        "tuned": tuned(detector(tile=150)),
        "trusting": without(classifier(min_familiarity=0.9), "familiarity"),
        "cautious": with_features(
            classifier(labels=LABELS[:6], min_confidence_healthy={"bean": 1.01, "tomato": 1.01}), 48
        ),
    }
    photos = {name: saved(folder, photo) for name, photo in photo_files().items()}
    for name, model in models.items():
        precisions = ("int8", "fp32") if name == "classifier" else ("fp32",)
        write_bundle(folder / name, model, precisions, synthetic=name == "doubter")
        shutil.make_archive(str(folder / name), "zip", folder / name)
        predictor = leafedge.load(folder / name, threads=1)
        for (kind, photo), crop in product(photos.items(), (None, "bean")):
            answer = described(predictor.predict(folder / photo, crop=crop))
            yield {"bundle": name, "kind": kind, "photo": photo, "crop": crop, "answer": answer}


def adapted_bundles(folder):
    """Made by `leafedge.adapt`, and asked about other leaves than those that it learned."""
    labels = (*FARM_LABELS, "tomato/healthy", "maize/rust") * 2
    photos = [(label, saved(folder, encoded(leaf(rng, label), "PNG"))) for label in labels]
    for name, decoder in (("adapted-flat", "flat"), ("adapted-hilead", "hilead_joint")):
        predictor = leafedge.load(write_adapted(folder / name, decoder), threads=1)
        for (label, photo), crop in product(photos, (None, "bean", "coffee", "tomato")):
            answer = described(predictor.predict(folder / photo, crop=crop))
            kind = f"png of {label}"
            yield {"bundle": name, "kind": kind, "photo": photo, "crop": crop, "answer": answer}


def photo_files():
    def drawn(width=203, height=157):
        return Image.fromarray(texture(rng, width, height))

    clear, deep = drawn(), np.asarray(drawn().convert("L")).astype(np.uint16) * 257
    clear.putalpha(drawn().convert("L").point(lambda level: 255 * (level > 110)))
    return {
        "png": encoded(drawn(401, 260), "PNG"),
        "png, small": encoded(drawn(100, 149), "PNG"),
        "png, dark": encoded(spoilt(np.asarray(drawn()), 1), "PNG"),
        **{f"orientation {each}": encoded(drawn(), "JPEG", each) for each in range(1, 9)},
        **{f"jpeg {side}": encoded(drawn(side, side + 30), "JPEG", 6) for side in (51, 99, 411)},
        "progressive": encoded(drawn(), "JPEG", progressive=True),
        "grey": encoded(drawn().convert("L"), "JPEG"),
        "profile": encoded(drawn(), "JPEG", icc_profile=wide_profile()),
        "transparent": encoded(clear, "PNG"),
        "16 bits": encoded(Image.fromarray(deep), "PNG"),
        "webp": encoded(drawn(), "WEBP", lossless=True),
    }


def wide_profile():
    """sRGB with its red and green swapped, which any library converts to the same pixels."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"tXYZ").replace(b"gXYZ", b"rXYZ").replace(b"tXYZ", b"gXYZ")


def padded(plane, stride):
    """Noise fills each row to the stride, except the last, as on phones."""
    rows = rng.integers(0, 256, (len(plane), stride), np.uint8)
    rows[:, : plane.shape[1]] = plane
    return rows.tobytes()[: (len(plane) - 1) * stride + plane.shape[1]]


if __name__ == "__main__":
    out = Path(shutil.copytree(cases.FOLDER, sys.argv[1]))
    more = {
        "resizing": cases.resizing(out, MODELS, 120, 512),
        "classes": cases.classes(90),
        "adapted": cases.adapted_classes(out, 90),
        "boxes": cases.boxes(700),
        "frames": frames(out),
        "bundles": chain(bundles(out), adapted_bundles(out)),
    }
    for kind, added in more.items():
        file = out / f"{kind}.json"
        shared = json.loads(file.read_text())["cases"] if file.exists() else []
        file.write_text(json.dumps({"cases": [*shared, *added]}))
