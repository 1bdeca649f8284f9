"""How often the gate passes an export that loses five points of macro-F1, or fails a harmless one.

python benchmarks/gate_simulation.py [TRIALS] [--counted]

A linear head is trained on 400 simulated photos, on which it is overconfident as a real one is.
An export disturbs the photos' features in one of five ways. The strength is set on 30,000 other
photos, and the real gate then judges samples: all of validation photos, or 70% of training photos.

With --counted, a paired bootstrap of the labels replaces the gate's estimate from the margins.
"""

import argparse
from collections import Counter, defaultdict
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np

from leafedge.exporting.gate import classification
from leafedge.exporting.gate.classification import Pair, judge_labels
from leafedge.exporting.gate.verdicts import Loss
from leafedge.formats.manifest import Photo
from leafedge.metrics.classification import macro_f1
from leafedge.metrics.intervals import bootstrap, point_value
from leafedge.runtime.prediction import Prediction

POPULATION, TRAINING, WIDTH = 30_000, 400, 96
SIZES = (6, 13, 25, 50, 100, 128, 200)
VALIDATION_SHARES = (1, 0.3)
HARMFUL, HARMLESS, HARMLESS_CHANGES = 0.05, 0.001, 0.01
# The classes' relative sizes, of which the first is healthy, and the trained model's macro-F1.
MODELS = {
    "balanced": [([1] * 3, 0.94), ([1] * 27, 0.70)],
    "14:1": [([14, 1], 0.90), ([14, 14, 1], 0.85)],
}


def solve(is_too_much, high):
    low = 0.0
    for _ in range(14):
        middle = (low + high) / 2
        low, high = (low, middle) if is_too_much(middle) else (middle, high)
    return low


def softmax(logits):
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


class World:
    """Photos as features, and a model. The first photos are those that it was trained on."""

    def __init__(self, sizes, quality, rng):
        self.rng, self.classes = rng, len(sizes)
        self.labels = ["leaf/healthy", *(f"leaf/disease_{n}" for n in range(1, self.classes))]
        self.truth = rng.choice(self.classes, POPULATION, p=np.divide(sizes, sum(sizes)))
        self.centres = rng.normal(size=(self.classes, WIDTH)) / WIDTH**0.5
        severity = rng.gamma(12, 1 / 12, (POPULATION, 1))
        self.symptoms, background = self.centres[self.truth] * severity, self.noise()

        def train(strength):
            self.features = background + strength * self.symptoms
            self.fit_head()
            return self.macro_f1(self.features)

        self.quality = train(solve(lambda strength: train(strength) > quality, 12))
        self.calibrate()

    def noise(self):
        return self.rng.normal(size=(POPULATION, WIDTH))

    def fit_head(self):
        x, y = self.features[:TRAINING], np.eye(self.classes)[self.truth[:TRAINING]]
        balance = (y / y.sum(0) / self.classes).sum(1, keepdims=True)
        self.weights, self.bias = np.zeros((WIDTH, self.classes)), np.zeros(self.classes)
        for _ in range(200):
            error = (softmax(x @ self.weights + self.bias) - y) * balance
            self.weights -= 0.5 * (x.T @ error + 0.003 * self.weights)
            self.bias -= 0.5 * error.sum(0)

    def calibrate(self):
        """The likeliest temperature, and a threshold that leaves four answers in five `ok`."""
        logits, truth = self.logits(self.features)[TRAINING:], self.truth[TRAINING:]
        self.temperature = max(
            np.geomspace(0.2, 5, 30),
            key=lambda t: np.log(softmax(logits / t)[np.arange(len(truth)), truth]).sum(),
        )
        self.threshold = np.quantile(softmax(logits / self.temperature).max(1), 0.2)

    def logits(self, features):
        return features @ self.weights + self.bias

    def macro_f1(self, features):
        truth, predicted = self.truth[TRAINING:], self.logits(features)[TRAINING:].argmax(1)
        found, actual, claimed = (
            np.bincount(each, minlength=self.classes)
            for each in (truth[truth == predicted], truth, predicted)
        )
        return np.mean(2 * found / (actual + claimed))

    def disturbances(self):
        # One class of 27 cannot lose five points of their mean, so there it is three.
        is_rare = self.truth >= self.classes - (3 if self.classes > 3 else 1)
        towards_healthy = self.centres[0] - self.centres[self.truth]
        mixing = self.rng.normal(size=(WIDTH, WIDTH)) / WIDTH**0.5
        return {
            "rounded activations": self.rng.uniform(-2, 2, (POPULATION, WIDTH)),
            "rounded weights": (self.features + 1) @ mixing,
            "faded symptoms": 0.3 * self.noise() - self.symptoms,
            "a tenth of the photos": 3 * self.noise() * (self.rng.random((POPULATION, 1)) < 0.1),
            "the rare class only": (2 * towards_healthy + 0.3 * self.noise()) * is_rare[:, None],
        }

    def exports(self, disturbance):
        """The features of a harmful export and of a harmless one. Both have a little noise too."""
        base, labels = self.features + 0.02 * self.noise(), self.logits(self.features).argmax(1)

        def loss(strength):
            return self.quality - self.macro_f1(base + strength * disturbance)

        def does_harm(strength):
            changed = self.logits(base + strength * disturbance).argmax(1) != labels
            return loss(strength) > HARMLESS or changed.mean() > HARMLESS_CHANGES

        harmful = solve(lambda strength: loss(strength) > HARMFUL, 8)
        assert abs(loss(harmful) - HARMFUL) < 0.002
        return base + harmful * disturbance, base + solve(does_harm, harmful) * disturbance

    def predictor(self, features):
        probabilities = softmax(self.logits(features) / self.temperature)

        @cache
        def predict(index):
            row = probabilities[index]
            return Prediction(
                status="ok" if row.max() >= self.threshold else "unsure",
                label=self.labels[row.argmax()],
                confidence=row.max(),
                probabilities=dict(zip(self.labels, row.tolist(), strict=True)),
            )

        return predict

    def sample(self, count, validation_share):
        """Photos at random. As in a real split, each class among them has a validation photo."""
        drawn = self.rng.choice(POPULATION - TRAINING, count, replace=False) + TRAINING
        for label in set(self.truth[drawn]):
            places = np.flatnonzero(self.truth[drawn] == label)
            seen = self.rng.permutation(np.flatnonzero(self.truth[:TRAINING] == label))
            places = places[max(1, round(validation_share * len(places))) :][: len(seen)]
            drawn[places] = seen[: len(places)]
        return drawn.tolist()

    def verdict(self, indices, trained, exported):
        pairs = []
        for index in indices:
            label, split = self.labels[self.truth[index]], "train" if index < TRAINING else "val"
            photo = Photo(str(index), Path(), "farm", label, split=split)
            pairs.append(Pair(photo, trained(index), exported(index)))
        return judge_labels(pairs, self.threshold, 0.01)["farm"].gate.verdict


def counted_loss(trained, exported, truth, groups, unseen):
    """On all photos, which did better than on the unseen ones alone."""
    before, after = (partial(macro_f1, truth, logits.argmax(1)) for logits in (trained, exported))

    def loss(weights):
        return before(weights) - after(weights)

    low, high = bootstrap(loss, groups, 0.9, bayesian=True)
    return Loss(point_value(loss, len(truth)), low, high, len(truth))


def simulate(models, trials, rng):
    """Counts of verdicts, by export and size, and then by the kind of disturbance."""
    verdicts = defaultdict(lambda: defaultdict(Counter))
    for world in (World(*model, rng) for model in models):
        trained = world.predictor(world.features)
        for kind, disturbance in world.disturbances().items():
            exports = map(world.predictor, world.exports(disturbance))
            for name, exported in zip(("harmful", "harmless"), exports, strict=True):
                for size, share, _ in product(SIZES, VALIDATION_SHARES, range(trials)):
                    verdict = world.verdict(world.sample(size, share), trained, exported)
                    verdicts[name, size][kind][verdict] += 1
    return verdicts


def rate(by_kind, verdict, worst):
    rates = [counts[verdict] / counts.total() for counts in by_kind.values()]
    return f"{np.mean(rates):.1%} ({worst(rates):.0%})"


def main(trials):
    columns = {
        "5-point loss passed": ("harmful", "passed", max),
        "5-point loss failed": ("harmful", "failed", min),
        "Harmless failed": ("harmless", "failed", max),
        "Harmless passed": ("harmless", "passed", min),
    }
    print(f"| Classes | Photos | {' | '.join(columns)} |\n" + "|---" * 6 + "|")
    for balance, models in MODELS.items():
        verdicts = simulate(models, trials, np.random.default_rng(2))
        for size in SIZES:
            cells = (rate(verdicts[name, size], *how) for name, *how in columns.values())
            print(f"| {balance} | {size} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("trials", nargs="?", type=int, default=20)
    parser.add_argument("--counted", action="store_true")
    arguments = parser.parse_args()
    if arguments.counted:
        classification.estimate_loss = counted_loss
    main(arguments.trials)
