"""Made-up farms for the colour model. A leaf is a texture, and a new farm adds a shadow to it."""

from dataclasses import replace

import numpy as np
from field.camera.rigs import BLUE, GREEN, RED, colour_bundle, picture
from PIL import Image

from leafedge import load
from leafedge.data.duplicates.fingerprints import pack_fingerprints
from leafedge.formats.bundle import BUNDLE, BUNDLE_FILE, read_bundle
from leafedge.formats.features import FEATURES_FILE, FeatureSample
from leafedge.formats.files import sha256_of
from leafedge.formats.run import FINGERPRINTS_FILE
from leafedge.trust.site import fit_site_limit


def pattern(seed, strength):
    return (
        np.random.default_rng(seed)
        .choice([-strength, strength], (16, 16, 1))
        .repeat(4, 0)
        .repeat(4, 1)
    )


SHADOW = pattern(0, 6)


def leaf(seed, is_new=False, colour=RED, marks=0):
    pixels = np.asarray(picture(colour, seed, (64, 64))) + is_new * SHADOW + marks
    return Image.fromarray(pixels.astype(np.uint8))


def leaves(count, is_new=False, first=0, **looks):
    return [leaf(first + seed, is_new, **looks) for seed in range(count)]


def saved(folder, images):
    folder.mkdir(parents=True)
    for number, image in enumerate(images):
        image.save(folder / f"{number:03}.png")
    return folder


def bundle_with_features(folder):
    predictor, rows = load(colour_bundle(folder, features=True)), np.arange(240)
    labels = np.array([RED, GREEN, BLUE])[rows % 3]
    photos = (leaf(10_000 + row, colour=labels[row]) for row in rows)
    features = np.array([predictor.predict(photo).features for photo in photos])
    sample = FeatureSample(features, labels, rows.astype(str), np.full(len(rows), ""), 0 * rows)
    sample = replace(sample, site_limit=fit_site_limit(sample, rows // 120, rows % 7 == 0))
    sample.save(folder / FEATURES_FILE)
    (folder / FINGERPRINTS_FILE).write_bytes(pack_fingerprints([]))
    description = read_bundle(folder)
    for name in (FEATURES_FILE, FINGERPRINTS_FILE):
        description.sha256[name] = sha256_of(folder / name)
    BUNDLE.write(description, folder / BUNDLE_FILE)
    return folder
