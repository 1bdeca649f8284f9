"""Rewrites tests/vectors, which every port must pass: cd tests && python -m ports.cases

Run it only when an answer is meant to change, or to add cases. README.md describes them.
"""

import hashlib
import io
import json
import shutil
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image
from ports import answers
from ports.models import (
    ADAPTED_CROPS,
    adapted,
    classifier,
    detector,
    encoded,
    needing_batches,
    public,
    spoilt,
    texture,
    thresholds,
    tuned,
    with_features,
    without,
)

from leafedge.formats.model import Postprocessing, tree_of
from leafedge.imaging.decode import decode
from leafedge.imaging.preprocess import Preprocessing

FOLDER = Path(__file__).parents[1] / "vectors"
SMALL_MODELS = [
    classifier(preprocessing=Preprocessing(12, 12, 13)),
    tuned(classifier(preprocessing=Preprocessing(16, 10, 17, "bilinear"))),
    tuned(detector(size=(20, 16))),
    detector("rfdetr", (14, 14)),
]


def resizing(folder, models, count, longest):
    """Stored pixels in every orientation, enlarged, shrunk and decoded at a reduced scale."""
    rng = np.random.default_rng(1)
    for number in range(count):
        model, orientation = models[number % len(models)], 1 + number // len(models) % 8
        size = rng.integers(9, longest, 2)
        if number < 3 * len(models):
            size = [(1, 1), (longest - 12, 2), (3, longest - 20)][number % 3]
        photo = encoded(spoilt(texture(rng, *size), number % 7), "JPEG", orientation)
        stored = Image.open(io.BytesIO(photo))
        original, side = stored.size, model.preprocessing.short_side
        stored.draft("RGB", (side, side))
        pixels, quality = answers.input_and_quality(model, decode(photo, side))
        yield {
            "model": stored_form(model),
            "photo": saved(folder, photo),
            "original": original,
            "stored": stored.size,
            "orientation": orientation,
            "rgba": saved(folder, stored.convert("RGBA").tobytes()),
            "input": saved(folder, pixels),
            **quality,
        }


def classes(length):
    """Runs of leaves that look alike, each decoded alone, with its neighbours and over time."""
    rng = np.random.default_rng(2)
    usual = {"min_familiarity": 0.45, "min_confidence": 0.6, "min_confidence_known_crop": 0.8}
    never = usual | {"min_confidence": 1.01, "min_confidence_known_crop": 0.3}
    runs = [
        (classifier(kind, **trust), crop)
        for kind in ("flat", "hilead_greedy", "hilead_joint")
        for trust, crop in ((usual, None), (usual, "bean"), (never, None))
    ]
    runs += [(classifier(**never), "maize"), (without(classifier(**usual), "familiarity"), None)]
    runs += [(tuned(classifier(**usual)), None), (tuned(classifier(**never)), "bean")]
    runs += [(public(classifier(**usual), but=["bean"]), None)]
    runs += [(needing_batches(classifier(**usual)), None)]
    for model, crop in runs:
        yield run_of(rng, model, length, 8, crop=crop)
    # An earlier release's threshold for a crop may be below the model's, above it, or out of reach.
    for by_crop, healthy in (
        ({"bean": 0.4, "tomato": 0.9, "maize": 0.2}, {}),
        ({}, {"bean": 1.01, "tomato": 0.95}),
        ({"bean": 0.7, "tomato": 1.01}, {"bean": 0.3, "tomato": 1.01}),
    ):
        old = thresholds(**usual, min_confidence_by_crop=by_crop, min_confidence_healthy=healthy)
        stored = stored_form(classifier()) | {"trust": old}
        for crop in (None, "bean", "tomato"):
            yield run_of(rng, classifier(), length, 2, crop=crop, model=stored)


def sites(length):
    """The same, under a verdict of the site check."""
    rng = np.random.default_rng(7)
    model = public(classifier(min_familiarity=0.5, min_confidence=0.5), but=["bean"])
    model = needing_batches(model)
    for site in ("known", "new"):
        yield run_of(rng, model, length, 2, crop=None, site=site)


def run_of(rng, spec, length, per_leaf, **keys):
    case = {"model": stored_form(spec), "steps": list(frames(rng, spec, length, per_leaf)), **keys}
    return case | answers.classes(case)


def frames(rng, model, length, per_leaf):
    clock = 0.0
    for number in range(length):
        if number % per_leaf == 0:
            look = {name: rng.normal(0, 1.5, shape) for name, shape in model.outputs.items()}
        outputs = {name: rng.normal(each, 0.7) for name, each in look.items()}
        if "familiarity" in outputs:
            outputs["familiarity"] = rng.uniform(0.005, 0.7, look["familiarity"].shape)
        clock += rng.choice([0.0413, 0.1107, 0.3511, 2.5], p=[0.4, 0.3, 0.27, 0.03])
        yield {
            "outputs": flattened(outputs),
            "retake": "blurred" if rng.random() < 0.15 else None,
            "leaves": min(number + 1, int(rng.integers(1, 5))),
            "seconds": round(clock, 4),
        }


def adapted_classes(folder, length):
    """For any crop, and for one with a new disease, a new one and one that was not adapted."""
    rng = np.random.default_rng(5)
    trust = {"min_familiarity": 0.55, "min_confidence": 0.6, "min_confidence_known_crop": 0.8}
    for kind in ("flat", "hilead_greedy", "hilead_joint"):
        network = with_features(classifier(kind, **trust), 6)
        model, head = adapted(rng, network)
        if kind != "flat":
            model = needing_batches(model, despite_tests=kind == "hilead_greedy")
        stored = stored_adaptation(folder, network, model, head.to_bytes())
        for crop in (None, "bean", "coffee", "tomato"):
            steps = list(frames(rng, network, length, 4))
            # No features have no direction, and huge ones take probabilities to their floor.
            for step, factor in zip(steps[-3:], (0, 20, 1000), strict=True):
                features = factor * np.array(step["outputs"]["features"])
                step["outputs"] |= flattened({"features": features})
            case = stored | {"crop": crop, "steps": steps}
            yield case | answers.adapted(case, folder)


def damaged_heads(folder):
    """Each must be refused, in a message that holds `names`."""
    network = with_features(classifier(), 6)
    model, head = adapted(np.random.default_rng(6), network)
    data = head.to_bytes()
    intact = stored_adaptation(folder, network, model, data)
    for what, wrong in (("cut short", data[:-4]), ("too long", data + data[:4]), ("empty", b"")):
        stored = stored_adaptation(folder, network, model, wrong)
        yield {"what": what, "names": "does not fit", **stored}
    fewer = intact["adaptation"] | {"crops": ADAPTED_CROPS[:1]}
    yield {"what": "for other crops", "names": "does not fit", **intact, "adaptation": fewer}
    flipped = stored_adaptation(folder, network, model, bytes([data[0] ^ 1]) + data[1:])
    flipped["sha256"] = {flipped["adaptation"]["head"]: hashlib.sha256(data).hexdigest()}
    yield {"what": "one bit flipped", "names": "checksum is wrong", **flipped}
    absent = intact["adaptation"] | {"head": "files/absent"}
    yield {"what": "missing", "names": "lacks its file", **intact, "adaptation": absent}


def boxes(rows):
    """Crowded boxes with tied scores, some in the padding, and more than are kept."""
    rng = np.random.default_rng(3)
    scenes = [
        (detector(kind, (96, 64), rows, min_score=min_score), crop)
        for kind in ("yolo_nms", "yolo_top_k", "rfdetr")
        for min_score, crop in ((0.001, None), (0.001, "bean"), (0.5, None), (0.99999, None))
    ]
    scenes += [(tuned(model), crop) for model, crop in scenes[::4]]
    scenes += [(detector("rfdetr", (96, 64), 80, min_score=0.0), None)]
    for model, crop in scenes:
        count = model.outputs["boxes"][1] // 4
        places = rng.uniform((0, 0, 0.02, 0.02), (1, 1, 0.5, 0.5), (count, 4)).repeat(4, 0)
        logits = rng.normal(-1, 2, model.outputs["logits"]).round(1)
        case = {
            "model": stored_form(model),
            "crop": crop,
            "size": rng.integers(40, 3000, 2).tolist(),
            "outputs": flattened({"boxes": rng.normal(places, 0.02), "logits": logits}),
        }
        yield case | answers.boxes(case)


def leaves(folder):
    """Pictures of both shapes, with leaves that overlap, reach the edge, or are small or faint."""
    rng = np.random.default_rng(8)
    finder = detector(size=(40, 24), rows=8)
    turning = replace(finder, preprocessing=replace(finder.preprocessing, turns=True))
    usual = classifier(preprocessing=Preprocessing(24, 24, 27), min_confidence=0.4)
    models = [usual, public(usual, but=["bean"]), replace(usual, task="patches")]
    of_leaves = replace(
        detector(size=(40, 24), rows=8, min_score=0.05),
        labels=("leaf",),
        tree=tree_of(["leaf"]),
        outputs={"boxes": (1, 8, 4), "logits": (1, 8, 1)},
    )
    for number in range(24):
        model, detecting = models[number % 3], (finder if number % 4 == 3 else turning)
        if number >= 18:
            detecting = of_leaves
        size = [(60, 40), (36, 64)][number % 2]
        pixels = spoilt(texture(rng, *size), {5: 1, 6: 3}.get(number, 0)).convert("RGBA")
        places = rng.uniform((0.1, 0.1, 0.03, 0.05), (0.9, 0.9, 0.5, 0.7), (8, 4))
        logits = rng.normal(-9 if number == 7 else -2, 1.5, detecting.outputs["logits"])
        case = {
            "model": stored_form(model),
            "finder": stored_form(detecting),
            "size": size,
            "rgba": saved(folder, pixels.tobytes()),
            "crop": [None, "bean", None][number // 9],
            "found": flattened({"boxes": places, "logits": logits}),
            "outputs": [step["outputs"] for step in frames(rng, model, 8, 2)],
        }
        expected = answers.leaves(case, folder)
        yield case | expected | {"inputs": saved(folder, expected["inputs"])}


def tiles():
    models = detector(tile=150), tuned(detector(tile=150))
    for model, size in product(models, ((100, 150), (151, 270), (401, 391))):
        case = {"model": stored_form(model), "size": size}
        yield case | answers.tiles(case)


def refusals():
    """Each must be refused as the work of a later release, in a message that holds `names`."""
    crop, letterbox = stored_form(classifier()), stored_form(detector())
    for key, value in (("task", "count"), ("decoder", "beam"), ("decoder", "yolo_nms")):
        yield {"names": value, "model": crop | {key: value}}
    for model, key, value, names in (
        (crop, "mode", "five_crop", "five_crop"),
        (crop, "filter", "lanczos", "lanczos"),
        (crop, "rounding", "ceiling", "ceiling"),
        (crop, "rounding", "half_even_size_floor_offset", "half_even_size_floor_offset"),
        (crop, "antialias", False, "antialias"),
        (letterbox, "antialias", True, "antialias"),
        (letterbox, "filter", "bicubic", "bicubic"),
    ):
        resize = model["preprocessing"] | {key: value}
        yield {"names": names, "model": model | {"preprocessing": resize}}


def selftest():
    """Each verdict follows from what was done to the outputs, and not from Python's own check."""
    rng = np.random.default_rng(4)
    yolo, detr = detector(rows=21, familiar=0.5), detector("rfdetr", rows=21, familiar=0.5)
    embedder = with_features(classifier(min_familiarity=0.5), 24)
    cells = np.concatenate([(np.indices((n, n)).reshape(2, -1).T + 0.5) / n for n in (4, 2, 1)])
    scene = {
        "boxes": np.column_stack([cells[:, ::-1], rng.uniform(0.1, 0.3, (21, 2))]),
        "logits": rng.normal(-3, 2, (21, 5)),
        "familiarity": rng.uniform(0.3, 0.7, 4),
    }
    leaf = {name: rng.normal(0, 2, shape[1]) for name, shape in embedder.outputs.items()}
    leaf |= {"familiarity": rng.uniform(0.3, 0.7, 9), "features": rng.normal(0, 0.03, 24)}
    grid = scene | {"logits": scene["logits"][:, :4]}

    def case(what, model, right, passes, precision="fp32", stored=True, **wrong):
        return {
            "what": f"{model.decoder}, {precision}: {what}",
            "model": stored_form(model),
            "precision": precision,
            "expected": flattened(right, 5) if stored else None,
            "found": flattened(right | wrong, 5),
            "passes": passes,
        }

    for model, right in ((embedder, leaf), (yolo, grid), (detr, scene)):
        for precision, noise in (("fp32", 0.001), ("fp16", 0.02), ("int8", 0.1)):
            noisy = {name: rng.normal(each, noise * each.std()) for name, each in right.items()}
            yield case("rounding", model, right, True, precision, **noisy)
        for name, each in right.items():
            yield case(f"zero {name}", model, right, False, "int8", **{name: 0 * each})
        yield case("older and right", model, right, True, stored=False)
        zero = 0 * right["familiarity"]
        yield case("older, zero familiarity", model, right, False, stored=False, familiarity=zero)

    shuffled, same = rng.permutation(scene["boxes"]), np.tile(scene["boxes"].mean(0), (21, 1))
    for model, right in ((yolo, grid), (detr, scene)):
        for precision in ("fp32", "fp16", "int8"):
            yield case("shuffled boxes", model, right, False, precision, boxes=shuffled)
            yield case("identical boxes", model, right, False, precision, boxes=same)
        yield case("older, identical boxes", model, right, False, stored=False, boxes=same)
        order = [1, 0, *range(2, 21)]
        swapped = {"boxes": right["boxes"][order], "logits": right["logits"][order]}
        swapped["logits"][:2] += 0.5
        yield case("two rows swap and change", model, right, model is detr, **swapped)
    yield case("older, shuffled boxes", yolo, grid, False, stored=False, boxes=shuffled)
    moved = grid["boxes"].copy()
    moved[7, 0] += 0.012
    yield case("one box moves", yolo, grid, False, boxes=moved)


def stored_form(model):
    """Without the constants at their defaults, as older bundles are."""
    stored = asdict(model)
    if model.postprocessing == Postprocessing():
        del stored["postprocessing"]
    for key in ("resemblance", "needs_site_evidence", "confusion"):
        if not stored["trust"][key]:
            del stored["trust"][key]
    return stored


def stored_adaptation(folder, network, model, head):
    """The keys of an adapted bundle's bundle.json that describe its head."""
    file = saved(folder, head)
    return {
        "model": stored_form(model),
        "adaptation": {
            "network": stored_form(network),
            "network_run_id": "0" * 16,
            "head": file,
            "crops": ADAPTED_CROPS,
        },
        "sha256": {file: hashlib.sha256(head).hexdigest()},
    }


def flattened(outputs, digits=3):
    return {name: values.round(digits).ravel().tolist() for name, values in outputs.items()}


def saved(folder, data):
    name = f"files/{hashlib.sha256(data).hexdigest()[:12]}"
    (folder / name).write_bytes(data)
    return name


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    (FOLDER / "files").mkdir(parents=True)
    kinds = {
        "resizing": resizing(FOLDER, SMALL_MODELS, 32, 150),
        "classes": classes(16),
        "sites": sites(24),
        "adapted": adapted_classes(FOLDER, 16),
        "damaged_heads": damaged_heads(FOLDER),
        "boxes": boxes(24),
        "leaves": leaves(FOLDER),
        "tiles": tiles(),
        "refusals": refusals(),
        "selftest": selftest(),
    }
    for kind, cases in kinds.items():
        lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
        (FOLDER / f"{kind}.json").write_text(f'{{"cases": [\n{lines}\n]}}\n')
