"""The accuracy of --leaves, and the smallest leaf that can be judged.

python benchmarks/leaves.py BUNDLE FOLDER [PART...]

FOLDER holds farms/ and leaves/, as for new_farms.py. The parts are plantdoc, mosaics and sizes.
By default all run.
"""

import io
import logging
import random
import shutil
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import leafedge
from leafedge.data.duplicates.learned import learned_from
from leafedge.data.load import load_labelled_photos, load_test_photos
from leafedge.data.options import DataOptions
from leafedge.formats.model import DETECTION
from leafedge.formats.taxonomy.labels import HEALTHY, crop_of, disease_of
from leafedge.imaging.cutouts import leaf_side
from leafedge.imaging.decode import decode
from leafedge.runtime.evaluation import answer_photos, score
from leafedge.runtime.leaf_prediction import with_leaves
from leafedge.runtime.resolving import resolve_bundle, shipped_finder

sys.path.insert(0, str(Path(__file__).parents[1]))
from recipes.starter_small.photos import labelled_photos

FARMS = {
    "farms/apple-usa": "apple",
    "farms/maize-ghana": "corn",
    "farms/sugarcane-india": "sugarcane",
}
DRAWS, PER_CLASS, CANOPIES = 3, 10, 15
COLUMNS, ROWS, TILE = 4, 3, 288
SIDES = (128, 96, 64, 48, 32)


def table(*names):
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def show(name, values):
    print(f"| {name} | {' | '.join(f'{100 * each:.1f}' for each in values)} |", flush=True)


def plantdoc(bundle, folder):
    model = leafedge.load(bundle, leaves=True)
    options = DataOptions(task="detect", model_labels=model.labels)
    photos = load_test_photos([str(folder / "leaves/plantdoc")], options)[0].in_split("test")
    networks = resolve_bundle(bundle), shipped_finder()
    seen = {id for each in networks for id in learned_from(each.folder, each.description, photos)}
    answers = answer_photos(model, [each for each in photos if each.id not in seen], "scoring")
    best_only = [replace(answer, multi_label_boxes=()) for answer in answers]
    table(f"PlantDoc, {len(answers)} test photos", "mAP@50", "From", "To")
    for name, each in (("Every label of a leaf", answers), ("Its best label only", best_only)):
        figure = score(DETECTION, each)["map50"]
        show(name, (figure.value, figure.low, figure.high))


def mosaic(paths, columns=COLUMNS, tile=(TILE, TILE)):
    rows = len(paths) // columns
    image = Image.new("RGB", (columns * tile[0], rows * tile[1]))
    for at, path in enumerate(paths):
        part = ImageOps.fit(decode(path).pixels, tile, Image.Resampling.LANCZOS)
        image.paste(part, (at % columns * tile[0], at // columns * tile[1]))
    return image


def adapted(bundle, photos, work):
    farm = Path(tempfile.mkdtemp(dir=work)) / "farm"
    for photo in photos:
        (farm / photo.label).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo.path, farm / photo.label / f"{photo.id[:16]}{photo.path.suffix}")
    return leafedge.adapt(bundle, farm, out=farm.parent / "bundle")


def at_their_site(model, predictions):
    site = model.check_site(predictions)
    return [each.at_site(site) for each in predictions]


def figures(truths, answers):
    """The shares that are right, that are ok, and that are right of those."""
    right = np.array([each.label == truth for truth, each in zip(truths, answers, strict=True)])
    ok = np.array([each.status == "ok" for each in answers])
    return right.mean(), ok.mean(), right[ok].mean() if ok.any() else np.nan


def in_mosaics(model, photos, crop):
    """The judged leaves whose centres lie in each photo's tile."""
    count, tiles = COLUMNS * ROWS, [[] for _ in photos]
    groups = (photos[at : at + count] for at in range(0, len(photos), count))
    pictures = (mosaic([photo.path for photo in each]) for each in groups)
    answers = at_their_site(model, [model.predict(each, crop=crop) for each in pictures])
    for number, answer in enumerate(answers):
        for box in (each for each in answer.boxes if each.reason_code != "faint_leaf"):
            x, y = (int((box.xyxy[axis] + box.xyxy[axis + 2]) / 2 / TILE) for axis in (0, 1))
            tiles[number * count + y * COLUMNS + x].append(box)
    return tiles


def canopies(photos, others, rng):
    """Mosaics that are answered whole and one at a time, by kind. Each has one label, or none."""
    healthy = [photo for photo in photos if disease_of(photo.label) == HEALTHY]
    count = COLUMNS * ROWS
    for _ in range(CANOPIES):
        label = rng.choice(sorted({photo.label for photo in photos} - {healthy[0].label}))
        sick = [photo for photo in photos if photo.label == label]
        for number in (0, 1, 6):
            tiles = rng.sample(sick, number) + rng.sample(healthy, count - number)
            yield f"{number} of {count} sick", tiles[0].label, rng.sample(tiles, count)
        if others:
            yield "from PlantDoc", None, rng.sample(others, count)


def mosaics(bundle, folder, farms=FARMS, draws=DRAWS):
    """A tile's answer is what its leaves would give as a picture. With none, it is wrong."""
    table("Ten photos per class", "Right", "Answered ok", "Right when ok")
    labels = leafedge.load(bundle).labels
    public = load_labelled_photos([str(folder / "leaves/plantdoc")], DataOptions()).photos
    for farm, crop in farms.items():
        options = DataOptions(crop=crop, model_labels=labels)
        photos = sorted(
            load_labelled_photos([str(folder / farm)], options).photos, key=lambda p: p.id
        )
        others = [photo for photo in public if crop_of(photo.label) == crop]
        rows, whole = defaultdict(list), defaultdict(list)
        for seed in range(draws):
            random.Random(seed).shuffle(photos)
            classes = defaultdict(list)
            for photo in photos:
                classes[photo.label].append(photo)
            chosen = [photo for each in classes.values() for photo in each[:PER_CLASS]]
            rest = [photo for photo in photos if photo not in chosen]
            random.Random(seed).shuffle(rest)
            rest = rest[: len(rest) - len(rest) % (COLUMNS * ROWS)]
            with tempfile.TemporaryDirectory() as work:
                own = adapted(bundle, chosen, work)
                model = leafedge.load(own, leaves=False)
                alone = at_their_site(model, [model.predict(p.path, crop=crop) for p in rest])
                model = leafedge.load(own, leaves=True)
                tiles = in_mosaics(model, rest, crop)
                for kind, truth, each in canopies(rest, others, random.Random(seed)):
                    answer = model.predict(mosaic([photo.path for photo in each]), crop=crop)
                    whole[kind].append((truth, answer))
            truths = [photo.label for photo in rest]
            rows["alone"].append(figures(truths, alone))
            rows["in mosaics"].append(figures(truths, list(map(with_leaves, tiles))))
            found = [at for at, each in enumerate(tiles) if each]
            of_found = [truths[at] for at in found], [with_leaves(tiles[at]) for at in found]
            rows["in mosaics, where a leaf was found"].append(figures(*of_found))
            leaves = [
                (truth, box) for truth, each in zip(truths, tiles, strict=True) for box in each
            ]
            rows["in mosaics, leaf by leaf"].append(figures(*zip(*leaves, strict=True)))
        for name, values in rows.items():
            show(f"{Path(farm).name}, {name}", np.ma.masked_invalid(values).mean(0).filled(np.nan))
        for kind, pairs in whole.items():
            show(f"{Path(farm).name}, a whole mosaic, {kind}", figures(*zip(*pairs, strict=True)))


def shrunk(image, scale):
    """As a camera that is further away would have saved it."""
    file, size = io.BytesIO(), (round(image.width * scale), round(image.height * scale))
    image.resize(size, Image.Resampling.BICUBIC).save(file, "JPEG", quality=90)
    return decode(file.getvalue())


def sizes(bundle, folder):
    """On the largest leaf of each validation photo from a field, with the limit on size lifted."""
    model = leafedge.load(bundle, leaves=True, site_check=False)
    model.smallest_leaf, rows = 0, defaultdict(list)
    photos = labelled_photos(folder / "leaves").in_split("val")
    for photo in (each for each in photos if each.region != "plantvillage"):
        image = decode(photo.path).pixels
        box = max((each.xyxy for each in photo.boxes), key=leaf_side, default=(0, 0, *image.size))
        for side in (leaf_side(box), *SIDES) if leaf_side(box) > SIDES[0] else ():
            scale = side / leaf_side(box)
            leaf = model.cut_out(shrunk(image, scale), tuple(scale * each for each in box))
            (answer,) = model.answer([leaf], crop_of(photo.label))
            is_blurred = answer.reason_code == "blurred_leaf"
            name = f"{side} px" if side in SIDES else "As taken"
            rows[name].append((answer.label == photo.label, answer.status == "ok", is_blurred))
    table(f"Side of {len(rows['As taken'])} leaves", "Right", "Answered ok", "Called blurred")
    for name, values in rows.items():
        show(name, np.mean(values, 0))


def main(bundle, folder, *parts):
    logging.getLogger("leafedge").setLevel(logging.ERROR)
    for part in parts or ("plantdoc", "mosaics", "sizes"):
        globals()[part](Path(bundle), Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
