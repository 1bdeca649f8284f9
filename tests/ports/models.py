"""Small model descriptions and pictures for the test vectors."""

import io
from copy import deepcopy
from dataclasses import asdict, replace

import msgspec
import numpy as np
from PIL import Image, ImageFilter

from leafedge.formats.adapted_head import AdaptedHead
from leafedge.formats.model import ModelSpec, Postprocessing, Smoothing, tree_of
from leafedge.formats.rules import Resemblance, Trust
from leafedge.formats.upgrades import upgrade_model
from leafedge.imaging.preprocess import Preprocessing
from leafedge.imaging.quality import Quality

# Crops are out of alphabetical order. Squash has one class, and maize no healthy one.
LABELS = (
    *("tomato/healthy", "tomato/early_blight", "tomato/leaf_mold", "bean/healthy", "bean/rust"),
    *("bean/angular_leaf_spot", "squash/powdery_mildew", "maize/rust", "maize/gray_leaf_spot"),
)
# The new disease lies between the new crop's labels, and the crops are not in the tree's order.
ADDED_LABELS = ("coffee/healthy", "bean/anthracnose", "coffee/rust")
ADAPTED_CROPS = ("coffee", "bean")
QUALITY = Quality(40, 5, 0.12)
CROP = Preprocessing(32, 32, 36)
# Every constant differs from its default, so that a port which has one built in fails.
TUNED = Postprocessing(
    iou=0.4,
    max_boxes=9,
    max_candidates=14,
    tile_overlap=0.45,
    tile_merge_iou=0.1,
    tile_edge_margin=0.1,
    quality_rounding_noise=40,
    quality_sample_side=5,
    smoothing=Smoothing(0.5, 3, 2, 0.7, 0.55, 0.6, 0.3),
)


def classifier(decoder="hilead_joint", preprocessing=CROP, labels=LABELS, **trust):
    outputs = {"logits": (1, len(labels)), "familiarity": (1, len(labels))}
    if decoder != "flat":
        outputs["crop_logits"] = (1, len(tree_of(labels)))
    model = ModelSpec("classify", labels, tree_of(labels), decoder, preprocessing, outputs)
    return read_model(asdict(model) | {"trust": thresholds(**trust)})


def thresholds(**given):
    """`trust` as earlier releases stored it, which is shorter to write than rules are."""
    usual = {"min_confidence": 0, "min_confidence_known_crop": 0, "min_familiarity": -1}
    usual["needs_site_evidence"] = False  # or no single photo would be `ok`
    return usual | {"temperature": 0.7, "min_quality": asdict(QUALITY)} | given


def read_model(stored):
    document = {"model": deepcopy(stored), "origin": {"name": ""}}
    upgrade_model(document)
    return msgspec.convert(document["model"], ModelSpec)


def public(model, but=()):
    """As if it had learned these crops from public photos alone."""
    rules = {
        label: replace(rule, needs_known_site=not label.startswith(tuple(but)))
        for label, rule in model.trust.rules.items()
    }
    return replace(model, trust=replace(model.trust, rules=rules))


def needing_batches(model, despite_tests=False):
    tests = {k: replace(t, needs_batch=despite_tests) for k, t in model.trust.resemblance.items()}
    return replace(model, trust=replace(model.trust, needs_site_evidence=True, resemblance=tests))


def with_features(model, width):
    return replace(model, outputs=model.outputs | {"features": (1, width)})


def adapted(rng, network):
    """The model that `adapt` might make of a network, and a random head for it."""
    labels, width = (*network.labels, *ADDED_LABELS), network.outputs["features"][1]
    trust = {
        "min_confidence": network.trust.min_confidence,
        "min_confidence_known_crop": 0.8,
        "min_familiarity": network.trust.min_familiarity,
        "temperature": 1.0,
        "min_confidence_by_crop": {"coffee": 0.45, "bean": 0.5},
        "min_confidence_healthy": {"coffee": 1.01, "bean": 0.9},
    }
    model = with_features(classifier(network.decoder, labels=labels, **trust), width)
    resemblance = {"bean": Resemblance(tuple(rng.normal(0, 1, width).round(3).tolist()), -2.0)}
    model = replace(model, trust=replace(model.trust, resemblance=resemblance))
    crops, rows = len(ADAPTED_CROPS), sum(len(model.tree[crop]) for crop in ADAPTED_CROPS)
    prototypes = rng.normal(0, 1, (rows, width))
    return model, AdaptedHead(
        crop_weights=rng.normal(0, 0.5, (crops, width)),
        crop_bias=rng.normal(-1, 0.5, crops),
        label_weights=rng.normal(0, 0.5, (rows, width)),
        label_bias=rng.normal(0, 0.5, rows),
        scale=rng.uniform(0.2, 3, width),
        prototypes=prototypes / np.linalg.norm(prototypes, axis=1, keepdims=True),
        familiarity_offset=rng.uniform(0.2, 0.6, rows),
    )


def detector(decoder="yolo_nms", size=(32, 32), rows=12, tile=None, min_score=0.3, familiar=None):
    shape = Preprocessing.whole("stretch" if decoder == "rfdetr" else "letterbox", *size)
    labels = LABELS[1:5]
    outputs = {"boxes": (1, rows, 4), "logits": (1, rows, len(labels) + (decoder == "rfdetr"))}
    trust = Trust(min_confidence=min_score, min_quality=QUALITY)
    if familiar:
        outputs["familiarity"] = (1, len(labels))
        trust = replace(trust, min_familiarity=familiar)
    return ModelSpec("detect", labels, tree_of(labels), decoder, shape, outputs, trust, tile)


def texture(rng, width, height):
    """Patches of colour with fine noise, so that a shift, a turn or another filter shows."""
    patches = Image.fromarray(rng.integers(0, 256, (5, 7, 3), np.uint8)).resize((width, height))
    return (np.asarray(patches) + rng.normal(0, 25, (height, width, 3))).clip(0, 255).astype("u1")


def tuned(model):
    return replace(model, postprocessing=TUNED)


def without(model, output):
    return replace(model, outputs={k: v for k, v in model.outputs.items() if k != output})


def spoilt(pixels, way):
    image = Image.fromarray({1: pixels // 9, 2: pixels // 30 + 120}.get(way, pixels))
    return image.filter(ImageFilter.GaussianBlur(30)) if way == 3 else image


def encoded(image, kind, orientation=1, **options):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    image.save(file, kind, **({"exif": exif} if orientation > 1 else {}), **options)
    return file.getvalue()
