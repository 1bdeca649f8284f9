"""Noticing a new farm, and learning it from ten photos per class. Every figure is a mean of draws.

python benchmarks/new_farms.py BUNDLE FOLDER [PART...]

FOLDER holds farms/ (apple-usa, maize-ghana, sugarcane-india) and leaves/ (plantvillage, plantdoc,
ibean, bean-boxes). The parts are accuracy, sites, days and cost. By default all run.
"""

import hashlib
import logging
import math
import random
import shutil
import sys
import tempfile
from collections import defaultdict
from datetime import datetime, timezone
from functools import cache, partial
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import numpy as np
from adapt_cost import measure_cost
from PIL import Image, ImageEnhance
from sklearn.metrics import f1_score

import leafedge
from leafedge.data.load import load_labelled_photos, load_manifest
from leafedge.data.options import DataOptions
from leafedge.data.sources import read_datasets
from leafedge.formats.taxonomy.labels import HEALTHY, crop_of, disease_of
from leafedge.imaging.decode import decode
from leafedge.imaging.preprocess import random_part
from leafedge.runtime.backends import open_engine

FARMS = {"apple-usa": "apple", "maize-ghana": "corn", "sugarcane-india": "sugarcane"}
REGIONS = ("plantvillage", "plantdoc", "ibean")
DRAWS, PER_CLASS, BATCH, BATCHES = 5, 10, 20, 100
# Adapting never changes the network, so all adapted bundles share its engine and its outputs.
ENGINES, OUTPUTS = {}, {}


class RememberingEngine:
    """The real engine, which runs once for each distinct input."""

    def __init__(self, *arguments):
        self._name = arguments[1].name
        if self._name not in ENGINES:
            ENGINES[self._name] = open_engine(*arguments)
        self._engine = ENGINES[self._name]
        self.info = self._engine.info

    def run(self, image):
        key = self._name, hashlib.sha256(image.tobytes()).digest()
        if key not in OUTPUTS:
            OUTPUTS[key] = {name: each.copy() for name, each in self._engine.run(image).items()}
        return OUTPUTS[key]


def by(key, items):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def drawn(photos, per_class, seed):
    """`photos` maps paths to labels. Returns the chosen ones, and the rest."""
    rng, classes = random.Random(seed), by(photos.get, sorted(photos))
    chosen = {path for label in sorted(classes) for path in rng.sample(classes[label], per_class)}
    return tuple({p: photos[p] for p in photos if (p in chosen) == each} for each in (True, False))


def answers(model, photos, crop=None):
    crop = crop if crop in map(crop_of, model.labels) else None
    return [model.predict(path, crop=crop) for path in photos]


def figures(photos, predictions):
    """Macro-F1, the share answered ok, the share of those that are right, and missed disease."""
    truth, labels = np.array(list(photos.values())), np.array([p.label for p in predictions])
    ok = np.array([p.status == "ok" for p in predictions])
    sick = np.array([disease_of(label) != HEALTHY for label in truth])
    return (
        f1_score(truth, labels, labels=np.unique(truth), average="macro"),
        ok.mean(),
        (labels == truth)[ok].mean() if ok.any() else np.nan,
        (ok & [p.disease == HEALTHY for p in predictions])[sick].mean(),
    )


def share_new(model, *pools, batches=BATCHES, size=BATCH):
    """Of random batches, which take equally from each pool of predictions."""
    rng, each = random.Random(0), math.ceil(size / len(pools))
    samples = ([p for pool in pools for p in rng.sample(pool, each)] for _ in range(batches))
    return mean(model.check_site(sample) == "new" for sample in samples)


def share_new_by_class(model, photos, predictions):
    classes = by(lambda pair: pair[0], zip(photos.values(), predictions, strict=True)).values()
    pools = [[prediction for _, prediction in each] for each in classes if len(each) >= BATCH]
    return mean(share_new(model, pool, batches=20) for pool in pools)


def next_shot(image, rng):
    """The same leaf a moment later: moved, tilted and lit a little differently."""
    side = rng.uniform(0.8, 0.95)
    left, top = (rng.uniform(0, 1 - side) * each for each in image.size)
    box = left, top, left + side * image.width, top + side * image.height
    moved = image.rotate(rng.uniform(-8, 8), Image.Resampling.BICUBIC).crop(box)
    return ImageEnhance.Brightness(moved).enhance(rng.uniform(0.85, 1.15))


def show(name, *values):
    print(f"| {name} | {' | '.join(f'{100 * each:.1f}' for each in values)} |", flush=True)


def header(*names):
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


class Benchmark:
    def __init__(self, bundle, folder, work):
        self.bundle, self.folder, self.work = bundle, folder, work
        self.model = leafedge.load(bundle)
        self.farms = {name: self._farm(name) for name in FARMS}
        manifest = load_manifest([str(folder / "leaves" / name) for name in REGIONS])
        regions = by(lambda photo: photo.region, manifest.in_split("test"))
        self.tests = {name: {p.path: p.label for p in regions[name]} for name in REGIONS}
        self.draw = cache(self._draw)

    def _farm(self, name):
        options = DataOptions(crop=FARMS[name], model_labels=self.model.labels)
        photos = load_labelled_photos([str(self.folder / "farms" / name)], options).photos
        return {photo.path: photo.label for photo in photos}

    def as_folder(self, photos):
        folder = Path(tempfile.mkdtemp(dir=self.work))
        for path, label in photos.items():
            (folder / "farm" / label).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / "farm" / label / path.name)
        return folder / "farm"

    def adapted(self, photos):
        """A refusal leaves the user with the model as it was."""
        folder = self.as_folder(photos)
        try:
            return leafedge.load(leafedge.adapt(self.bundle, folder, out=folder.parent / "bundle"))
        except leafedge.LeafedgeError as error:
            print(error, file=sys.stderr)
            return self.model
        finally:
            shutil.rmtree(folder)

    def _draw(self, farm, seed):
        """The adapted model, and the photos that it did not learn from."""
        chosen, rest = drawn(self.farms[farm], PER_CLASS, seed)
        return self.adapted(chosen), rest

    def accuracy(self):
        header("", "Macro-F1", "Answered ok", "Right when ok", "Sick, answered ok: healthy")
        plantdoc = self.tests["plantdoc"]
        for farm, crop in FARMS.items():
            tests = {
                "PlantDoc's other crops": {p: x for p, x in plantdoc.items() if crop_of(x) != crop},
                f"PlantDoc's {crop}": {p: x for p, x in plantdoc.items() if crop_of(x) == crop},
            }
            rows = defaultdict(list)
            for model, rest in (self.draw(farm, seed) for seed in range(DRAWS)):
                for when, each in (("before", self.model), ("after", model)):
                    rows[f"{farm}, {when}"].append(figures(rest, answers(each, rest, crop)))
                rows[f"{farm}, after, not told the crop"].append(
                    figures(rest, answers(model, rest))
                )
                for name, photos in filter(lambda item: item[1], tests.items()):
                    for when, each in (("before", self.model), ("after", model)):
                        rows[f"  {name}, {when}"].append(figures(photos, answers(each, photos)))
            for name, values in rows.items():
                show(name, *np.ma.masked_invalid(values).mean(0).filled(np.nan))

    def sites(self):
        header("Called new", "20 photos", "20 of one class", "10 and 10 known", "20 and 20 known")
        known = {name: answers(self.model, photos) for name, photos in self.tests.items()}
        for farm, photos in self.farms.items():
            own = answers(self.model, photos)
            by_class = share_new_by_class(self.model, photos, own)
            mixed = [share_new(self.model, own, known["plantdoc"], size=n) for n in (20, 40)]
            show(f"{farm}, before", share_new(self.model, own), by_class, *mixed)
            after = []
            for model, rest in (self.draw(farm, seed) for seed in range(DRAWS)):
                own, share = answers(model, rest), partial(share_new, model, batches=40)
                by_class = share_new_by_class(model, rest, own)
                mixed = [share(own, known["plantdoc"], size=n) for n in (20, 40)]
                after.append((share(own), by_class, *mixed))
            show(f"{farm}, after", *np.mean(after, 0))
        header("Batches of 20 called new", "Share")
        for name, own in known.items():
            show(name, share_new(self.model, own))
        show(
            "ibean, one class", share_new_by_class(self.model, self.tests["ibean"], known["ibean"])
        )
        show("plantdoc and ibean mixed", share_new(self.model, known["plantdoc"], known["ibean"]))
        for name, view in (("a burst of one leaf", next_shot), ("parts of one photo", random_part)):
            show(f"plantdoc, half {name}", self._with_views(view, known["plantdoc"]))
        farms = [answers(self.model, photos) for photos in self.farms.values()]
        show("the three farms mixed", share_new(self.model, *farms))
        others = (
            share_new(self.draw(farm, 0)[0], answers(self.model, self.farms[other]))
            for farm in FARMS
            for other in FARMS
            if other != farm
        )
        show("a farm, after adapting to another", mean(others))

    def _with_views(self, view, others):
        shares, rng = [], random.Random(0)
        for path in rng.sample(sorted(self.tests["plantdoc"]), 10):
            pixels = decode(path, None).pixels
            burst = [self.model.predict(view(pixels, rng)) for _ in range(BATCH // 2)]
            shares.append(share_new(self.model, burst, others, batches=10))
        return mean(shares)

    def days(self):
        """The names in bean-boxes start with the capture time."""
        (beans,) = read_datasets([str(self.folder / "leaves/bean-boxes")], DataOptions())
        photos = {each.path: each.boxes[0].label for each in beans.samples if each.boxes}
        days = by(
            lambda path: datetime.fromtimestamp(int(path.name[:10]), timezone.utc).date(), photos
        )
        tested = {day: random.Random(0).sample(sorted(days[day]), 60) for day in sorted(days)}
        seen = {day: answers(self.model, paths) for day, paths in tested.items()}
        header("Batches of 20 called new", *map(str, seen))
        show("before", *(share_new(self.model, each) for each in seen.values()))
        for day in seen:
            spare = sorted(set(days[day]) - set(tested[day]))
            chosen = random.Random(0).sample(spare, 2 * PER_CLASS)
            model = self.adapted({path: photos[path] for path in chosen})
            show(f"adapted on {day}", *(share_new(model, each) for each in seen.values()))

    def cost(self):
        header("", "Photos", "Running the model, s", "The rest, s", "Memory beyond predict, MB")
        for farm, photos in self.farms.items():
            chosen = drawn(photos, PER_CLASS, 0)[0]
            running, rest, memory = measure_cost(self.bundle, self.as_folder(chosen))
            print(f"| {farm} | {len(chosen)} | {running:.1f} | {rest:.1f} | {memory:.0f} |")


def main(bundle, folder, *parts):
    logging.getLogger("leafedge").setLevel(logging.ERROR)
    with (
        tempfile.TemporaryDirectory() as work,
        patch("leafedge.runtime.loader.open_engine", RememberingEngine),
    ):
        benchmark = Benchmark(Path(bundle), Path(folder), work)
        for part in parts or ("accuracy", "sites", "days", "cost"):
            getattr(benchmark, part)()


if __name__ == "__main__":
    main(*sys.argv[1:])
