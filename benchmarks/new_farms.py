"""What `ok` is worth on a new farm, before and after learning it from ten photos per class.

python benchmarks/new_farms.py BUNDLE FOLDER [PART...]

FOLDER holds farms/ (apple-usa, maize-ghana, sugarcane-india) and leaves/ (plantdoc and ibean).
Photos are answered one at a time, with the crop named if the model knows it. The parts are
accuracy, names, left_out, sites and cost. By default all run. Every figure is a mean of draws.
"""

import hashlib
import io
import logging
import random
import shutil
import sys
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import numpy as np
from adapt_cost import measure_cost
from bursts import save_as_a_camera
from PIL import Image
from sklearn.metrics import f1_score

import leafedge
from leafedge.data.load import load_labelled_photos
from leafedge.data.options import DataOptions
from leafedge.formats.taxonomy.labels import HEALTHY, crop_of, disease_of
from leafedge.runtime.backends import open_engine

FARMS = {"apple-usa": "apple", "maize-ghana": "corn", "sugarcane-india": "sugarcane"}
PER_CLASS, BATCH, RESAVED_PHOTOS = 10, 20, 40
# The factor for a photo's sides, and the JPEG quality.
RESAVINGS = {"half": (0.5, 90), "double": (2, 90), "JPEG 50": (1, 50), "JPEG 95": (1, 95)}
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


def drawn(photos, seed):
    """`photos` maps paths to labels. Returns the chosen ones, and the rest."""
    rng, classes = random.Random(seed), defaultdict(list)
    for path in sorted(photos):
        classes[photos[path]].append(path)
    chosen = {path for label in sorted(classes) for path in rng.sample(classes[label], PER_CLASS)}
    return tuple({p: photos[p] for p in photos if (p in chosen) == each} for each in (True, False))


def having(photos, is_wanted):
    return {path: label for path, label in photos.items() if is_wanted(label)}


def answers(model, photos, crop=None):
    crop = crop if crop in map(crop_of, model.labels) else None
    return [model.predict(path, crop=crop) for path in photos]


def figures(photos, predictions):
    truth, labels = np.array(list(photos.values())), np.array([p.label for p in predictions])
    ok = np.array([p.status == "ok" for p in predictions])
    sick = np.array([disease_of(label) != HEALTHY for label in truth])
    return {
        "macro-F1": f1_score(truth, labels, labels=np.unique(truth), average="macro"),
        "answered ok": ok.mean(),
        "right when ok": (labels == truth)[ok].mean() if ok.any() else np.nan,
        "wrong ok": (ok & (labels != truth)).mean(),
        "sick, ok: healthy": (ok & [p.disease == HEALTHY for p in predictions])[sick].mean(),
    }


def means(rows):
    """Of dicts with the same keys. NaN is left out."""
    columns = np.ma.masked_invalid([list(row.values()) for row in rows])
    return dict(zip(rows[0], columns.mean(0).filled(np.nan), strict=True))


def resaved(path, factor, quality):
    with Image.open(path) as image:
        size = round(image.width * factor), round(image.height * factor)
        image.resize(size, Image.Resampling.LANCZOS).save(
            file := io.BytesIO(), "JPEG", quality=quality
        )
    return file.getvalue()


class Benchmark:
    """Each part returns its table, as figures by row and column."""

    def __init__(self, bundle, folder, work, draws, batches):
        self.bundle, self.folder, self.work = bundle, folder, work
        self.seeds, self.batches = range(draws), batches
        self.model = leafedge.load(bundle, threads=1)
        self.farms = {name: self._photos(f"farms/{name}", crop) for name, crop in FARMS.items()}
        self.plantdoc = self._photos("leaves/plantdoc/test")
        self.adapted = cache(self._adapted)

    def _photos(self, name, crop=None):
        options = DataOptions(crop=crop, model_labels=self.model.labels)
        photos = load_labelled_photos([str(self.folder / name)], options).photos
        return {photo.path: photo.label for photo in photos}

    def as_folder(self, photos, as_a_camera=True):
        """A camera took them class by class, a few seconds apart."""
        folder = Path(tempfile.mkdtemp(dir=self.work)) / "farm"
        for number, (path, label) in enumerate(sorted(photos.items())):
            (folder / label).mkdir(parents=True, exist_ok=True)
            if as_a_camera:
                save_as_a_camera(path.read_bytes(), folder / label, number)
            else:
                shutil.copyfile(path, folder / label / path.name)
        return folder

    def _adapted(self, farm, seed, left_out=None, as_a_camera=True):
        """The model, and the photos that it did not learn from."""
        chosen, rest = drawn(self.farms[farm], seed)
        folder = self.as_folder(having(chosen, lambda label: label != left_out), as_a_camera)
        try:
            bundle = leafedge.adapt(self.bundle, folder, out=folder.parent / "bundle", threads=1)
        except leafedge.LeafedgeError as error:  # which leaves the user with the model as it was
            print(error, file=sys.stderr)
            return self.model, rest
        return leafedge.load(bundle, threads=1), rest

    def accuracy(self):
        rows = defaultdict(list)
        for farm, crop in FARMS.items():
            photos = self.farms[farm]
            rows[f"{farm}, before"].append(figures(photos, answers(self.model, photos, crop)))
            elsewhere = having(self.plantdoc, lambda label, crop=crop: crop_of(label) == crop)
            for model, rest in (self.adapted(farm, seed) for seed in self.seeds):
                rows[f"{farm}, after"].append(figures(rest, answers(model, rest, crop)))
                if elsewhere:
                    found = answers(model, elsewhere, crop)
                    rows[f"then PlantDoc's {crop}"].append(figures(elsewhere, found))
        table = {name: means(each) for name, each in rows.items()}
        return table | {"mean, after": means([table[f"{farm}, after"] for farm in FARMS])}

    def names(self):
        """With the farms' own random names, to compare with `accuracy`."""
        table = {}
        for farm, crop in FARMS.items():
            draws = (self.adapted(farm, seed, as_a_camera=False) for seed in self.seeds)
            table[farm] = means([figures(rest, answers(each, rest, crop)) for each, rest in draws])
        return table | {"mean": means(list(table.values()))}

    def left_out(self):
        """The model is adapted without one disease, and then shown its leaves."""
        table = {}
        for farm, crop in FARMS.items():
            for disease in sorted(set(self.farms[farm].values()) - {f"{crop}/{HEALTHY}"}):
                is_known, rows = disease in self.model.labels, []
                for seed in self.seeds if is_known else self.seeds[:1]:
                    model, rest = self.adapted(farm, seed, disease)
                    sick = having(rest, disease.__eq__)
                    rows.append(figures(sick, answers(model, sick, crop)))
                table[disease + " (known)" * is_known] = means(rows)
        return table | {"mean": means(list(table.values()))}

    def sites(self):
        """The share of batches of 20 that are called new."""
        table = {"PlantDoc": self._resaved(self.model, self.plantdoc, None)}
        table["iBean"] = self._resaved(self.model, self._photos("leaves/ibean/test", "bean"), None)
        for farm, crop in FARMS.items():
            new = self._share_new(self.model, answers(self.model, self.farms[farm]))
            table[f"{farm}, before"] = dict.fromkeys(table["iBean"], np.nan) | {"as it is": new}
            rows = [self._resaved(*self.adapted(farm, seed), crop) for seed in self.seeds]
            table[f"{farm}, after"] = means(rows)
        return table

    def _resaved(self, model, photos, crop):
        row = {"as it is": self._share_new(model, answers(model, photos, crop))}
        # By name, so that all draws share most of them.
        few = sorted(photos, key=lambda path: hashlib.sha256(path.name.encode()).digest())
        for name, way in RESAVINGS.items():
            copies = [resaved(path, *way) for path in few[:RESAVED_PHOTOS]]
            row[name] = self._share_new(model, answers(model, copies, crop))
        return row

    def _share_new(self, model, pool):
        rng = random.Random(0)
        return mean(model.check_site(rng.sample(pool, BATCH)) == "new" for _ in range(self.batches))

    def cost(self):
        for farm, photos in self.farms.items():
            costs = measure_cost(self.bundle, self.as_folder(drawn(photos, 0)[0]))
            print("{}: {:.1f} s in the model, {:.1f} s more, {:.0f} MB".format(farm, *costs))


@contextmanager
def benchmark(bundle, folder, draws=5, batches=20):
    with (
        tempfile.TemporaryDirectory() as work,
        patch("leafedge.runtime.loader.open_engine", RememberingEngine),
    ):
        yield Benchmark(Path(bundle), Path(folder), work, draws, batches)


def show(part, table):
    columns = list(next(iter(table.values())))
    print(f"\n| {part} | {' | '.join(columns)} |\n{'|---' * (1 + len(columns))}|")
    for name, row in table.items():
        cells = ("" if np.isnan(each) else f"{100 * each:.1f}" for each in row.values())
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main(bundle, folder, *parts):
    logging.getLogger("leafedge").setLevel(logging.ERROR)
    with benchmark(bundle, folder) as measured:
        for part in parts or ("accuracy", "names", "left_out", "sites", "cost"):
            if table := getattr(measured, part)():
                show(part, table)


if __name__ == "__main__":
    main(*sys.argv[1:])
