"""Paired, grouped five-fold cross-validation of ideas for `field`, on training photos only.

python benchmarks/field_ablation.py LAB FIELD [OTHER...]

Prints macro_f1 per region, the gain on FIELD over the plain head with its paired 95% interval, and
macro_f1_union on FIELD's training photos for a head that saw only LAB.
"""

import logging
import sys
from dataclasses import dataclass, replace

import numpy as np
import torch
from field_views import in_foliage

from leafedge._support.linear import balanced_weights
from leafedge.data.load import load_manifest
from leafedge.data.splitting.stratify import assign_folds
from leafedge.metrics.classification import macro_f1, macro_f1_union
from leafedge.metrics.intervals import bootstrap
from leafedge.training.classify.features import PLAIN, VIEWS, photo_features
from leafedge.training.classify.heads import Head
from leafedge.training.classify.model import build_classifier
from leafedge.training.classify.recipes import RECIPES
from leafedge.training.device import best_device
from leafedge.training.heads.head import HeadFitter

FIELD = RECIPES["field"]
VIEWS.update(in_foliage=in_foliage)


@dataclass(frozen=True)
class Idea:
    taps: int = len(FIELD.taps)  # the first so many
    views: tuple[str, ...] = ("zoomed",)
    penalty: float = FIELD.penalty
    shrinkage: float | None = FIELD.shrinkage
    head: str = "flat"
    greedy: bool = False
    by_region: bool = False


PLAIN_HEAD = Idea(taps=1, views=(), penalty=0.01, shrinkage=None)
IDEAS = {
    "Plain head: class token, balanced logistic regression": PLAIN_HEAD,
    "+ patch tokens and the block before": replace(PLAIN_HEAD, taps=3, penalty=0.03),
    "+ whitening within classes": Idea(views=()),
    "+ a zoomed, turned view: the base of the rows below": Idea(),
    "With the class token only": Idea(taps=1),
    "+ region-balanced weights": Idea(by_region=True),
    "HiLeaD, greedy": Idea(head="hilead", greedy=True),
    "HiLeaD, joint": Idea(head="hilead"),
    "+ leaf crops from boxes: `field`": Idea(views=FIELD.views),
    "+ lab leaves pasted in foliage": Idea(views=("zoomed", "in_foliage")),
}


class Trial:
    def __init__(self, data):
        manifest = load_manifest(data)
        self.regions, self.photos = manifest.regions, manifest.in_split("train")
        self.labels = sorted({photo.label for photo in self.photos})
        self.region = np.array([photo.region for photo in self.photos])
        self.truth = np.array([photo.label for photo in self.photos])
        self.folds = np.array(assign_folds(self.photos, 5, 0))
        self.device = best_device()
        self.targets = self.truth[:, None] == self.labels
        model, spec, _ = build_classifier(FIELD, self.labels, 0)
        self.encoder, self.preprocessing = model.encoder.to(self.device), spec.preprocessing
        everywhere = np.ones(len(self.photos), bool)
        self.applies = {
            PLAIN: everywhere,
            "zoomed": everywhere,
            "boxed_leaf": np.array([bool(photo.boxes) for photo in self.photos]),
            "in_foliage": self.region == self.regions[0],
        }
        self.views = {}

    def view(self, name):
        """Which photos have this view, and its features."""
        if name not in self.views:
            members = self.applies[name]
            photos = [self.photos[index] for index in np.flatnonzero(members)]
            features = torch.zeros(len(self.photos), self.encoder.width, device=self.device)
            if photos:
                features[members] = photo_features(self.encoder, self.preprocessing, photos, name)
            self.views[name] = members, features
        return self.views[name]

    def fit_and_predict(self, idea, training):
        width = idea.taps * self.view(PLAIN)[1].shape[1] // len(FIELD.taps)
        parts = [self.view(view) for view in (PLAIN, *idea.views)]
        rows = np.concatenate([np.flatnonzero(members & training) for members, _ in parts])
        inputs = torch.cat([features[members & training, :width] for members, features in parts])
        keys = [(self.truth[row], idea.by_region and self.region[row]) for row in rows]
        # The fitter balances the classes, so only the rest of each weight is given to it.
        weights = balanced_weights(keys) / balanced_weights(self.truth[rows].tolist())
        fitter = HeadFitter(self.labels, idea.head == "hilead", idea.penalty, idea.shrinkage)
        targets, is_plain = self.targets[rows] * weights[:, None], np.ones(len(rows), bool)
        head = Head(width, self.labels, idea.head).to(self.device)
        head.load(fitter.fit(inputs.cpu().numpy(), targets, is_plain))
        with torch.no_grad():
            outputs = head(self.view(PLAIN)[1][:, :width])
            scores = head.log_probabilities(outputs)
            if idea.greedy:
                scores[head.crop_index != outputs["crop_logits"].argmax(1)[:, None]] = -torch.inf
        return np.array(self.labels)[scores.argmax(1).cpu().numpy()]

    def out_of_fold(self, idea):
        predicted = self.truth.copy()
        for fold in range(5):
            held = self.folds == fold
            predicted[held] = self.fit_and_predict(idea, ~held)[held]
        return predicted

    def score(self, metric, predicted, region, weights=None):
        members = self.region == region
        weights = np.ones((1, members.sum())) if weights is None else weights
        return 100 * metric(list(self.truth[members]), list(predicted[members]), weights)

    def gain(self, predicted, baseline, region):
        def difference(weights=None):
            scores = [self.score(macro_f1, each, region, weights) for each in (predicted, baseline)]
            return scores[0] - scores[1]

        groups = [photo.group for photo in self.photos if photo.region == region]
        return difference()[0], *bootstrap(difference, groups, 0.95)


def main(data):
    trial = Trial(data)
    lab, field = trial.regions[:2]
    print(f"| Idea | {' | '.join(trial.regions)} | Gain on {field} | {lab} only, on {field} |")
    print("|---" * (len(trial.regions) + 3) + "|")
    baseline = trial.out_of_fold(PLAIN_HEAD)
    for name, idea in IDEAS.items():
        predicted = baseline if idea == PLAIN_HEAD else trial.out_of_fold(idea)
        cells = [f"{trial.score(macro_f1, predicted, region)[0]:.1f}" for region in trial.regions]
        cells.append("{:+.1f} ({:.1f} to {:.1f})".format(*trial.gain(predicted, baseline, field)))
        transferred = trial.fit_and_predict(idea, trial.region == lab)
        cells.append(f"{trial.score(macro_f1_union, transferred, field)[0]:.1f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("leafedge").setLevel(logging.INFO)
    main(sys.argv[1:])
