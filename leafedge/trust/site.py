"""The site check: whether a batch of photos comes from a place that the model has learned.

Each photo is explained, as far as it can be, by the most similar photos that the model learned
from. What is left over is its residual. At a known site the residuals of different leaves are
unrelated, even when all show one disease. At a new site they share that site's camera, light and
varieties. So the check looks for a set of distinct photos whose residuals agree.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from leafedge._support.linear import Whitening, unit_rows
from leafedge.formats.features import FeatureSample
from leafedge.formats.rules import SiteSettings
from leafedge.trust.evidence import group_folds

_SETTINGS = SiteSettings()
_ONE_REGION_ALLOWANCE = 0.05  # to a model of one place, another day there looks more novel
_FOLDS, _MARGIN = 3, 2.0
_FEATURES_PER_IGNORED = 24


class SiteCheck:
    def __init__(self, sample: FeatureSample, settings: SiteSettings = _SETTINGS) -> None:
        self._sample = sample = sample[sample.views == 0]
        self._settings = settings
        whitening = Whitening.fit(sample.features, sample.labels, settings.shrinkage)
        self._whitening = whitening.ignoring(sample.ignored)
        known = self._whitening.apply(sample.features)
        self._known, self._length = unit_rows(known), np.median(np.linalg.norm(known, axis=1))
        # Networks differ twofold in how close they put the different leaves of one class.
        classes = [self._known[sample.labels == each] for each in np.unique(sample.labels)]
        spread = sum(len(rows) * rows.var(0).sum() for rows in classes) / len(known)
        self._same_view_distance = settings.same_view_distance * spread

    def embed(self, features: np.ndarray) -> np.ndarray:
        """Features in the form that the other methods take."""
        return self._whitening.apply(features) / self._length

    def is_same_view(self, rows: np.ndarray, row: np.ndarray) -> np.ndarray:
        """Two shots of one leaf point the same way, but so do all the leaves of a very unusual
        farm, and a crop's healthy leaves. Those lie further apart."""
        is_aligned = unit_rows(rows) @ unit_rows(row) > self._settings.same_view_cosine
        return is_aligned & (np.square(rows - row).sum(1) < self._same_view_distance)

    def verdicts(self, rows: np.ndarray, crops: np.ndarray) -> dict[str, str]:
        """For each crop, but for those with a few stray photos that show nothing.

        A rejected picture has the crop "". It can bear out what other photos share, but it starts
        nothing, so a few pictures of a harbour cannot make a farm new.
        """
        distinct, limit = self._distinct(rows), self._sample.site_limit
        if limit is None or distinct.sum() < self._settings.min_views:
            return {}
        products, crops, verdicts = self._products(rows[distinct]), crops[distinct], {}
        some_agree = self._agreement(products) > limit
        for crop in sorted(set(crops.tolist()) - {""}):
            own = products[crops == crop]
            # A model that is new to a farm scatters its guesses, so all crops are looked at too.
            if some_agree and self._agreement(own) > limit:
                verdicts[crop] = "new"
            elif len(own) >= self._settings.min_views:
                is_new = self._agreement(own[:, crops == crop]) > limit
                verdicts[crop] = "new" if is_new else "known"
            elif some_agree and self._support(own)[-1] > limit:
                verdicts[crop] = "new"
            elif 2 * len(own) >= self._settings.min_views:
                verdicts[crop] = "unchecked"
        return verdicts

    def agreement(self, rows: np.ndarray) -> float | None:
        """How far the residuals of the most alike photos agree. None for too few distinct views."""
        rows = rows[self._distinct(rows)]
        if len(rows) < self._settings.min_views:
            return None
        return self._agreement(self._products(rows))

    def _agreement(self, products: np.ndarray) -> float:
        return float(self._support(products).mean())

    def _support(self, products: np.ndarray) -> np.ndarray:
        """The similarities at which the `count` most alike rows each match `count` columns."""
        settings = self._settings
        count = math.ceil(settings.agreeing_base + settings.agreeing_share * products.shape[1])
        return np.sort(np.sort(products, 1)[:, -count])[-count:]

    def _distinct(self, rows: np.ndarray) -> np.ndarray:
        """Each burst of one leaf is reduced to its first shot."""
        return np.array([not self.is_same_view(rows[:at], r).any() for at, r in enumerate(rows)])

    def _products(self, rows: np.ndarray) -> np.ndarray:
        rows = unit_rows(rows)
        similarity = rows @ self._known.T
        residuals = np.array(list(map(self._residual, rows, similarity)))
        # A few photos of a farm explain less of it than a training set does.
        is_adapted = self._sample.is_adapted[similarity.argmax(1)]
        residuals[is_adapted] /= self._settings.adapted_allowance**0.5
        return residuals @ residuals.T

    def _residual(self, row: np.ndarray, similarity: np.ndarray) -> np.ndarray:
        nearest = np.argsort(-similarity)[: self._settings.neighbours]
        basis = self._known[nearest]
        gram = basis @ basis.T + self._settings.ridge * np.eye(len(basis), dtype=np.float32)
        return row - np.linalg.solve(gram, similarity[nearest]) @ basis


def ignored_directions(sample: FeatureSample, changes: np.ndarray) -> np.ndarray:
    """The main directions of `changes`: how features move when photos are saved in other ways."""
    spread = sample.features.std(0)
    spread += 0.01 * spread.mean() + 1e-6
    _, sizes, directions = np.linalg.svd(changes / spread, full_matrices=False)
    return (directions[sizes > 0] * spread)[: len(spread) // _FEATURES_PER_IGNORED]


def fit_site_limit(
    sample: FeatureSample, regions: np.ndarray, is_validation: np.ndarray
) -> float | None:
    """Well above the usual agreement of held-out photos, in the region where that is highest.

    Whole groups are held out. The validation photos are also measured by themselves, because a
    tuned backbone has fitted the others. None means that there are too few photos.
    """
    agreements = defaultdict(list)
    for held_out in (*group_folds(sample.labels, sample.groups, _FOLDS), is_validation):
        if not _SETTINGS.min_views <= held_out.sum() < len(sample):
            continue
        check = SiteCheck(sample[~held_out])
        for region in np.unique(regions[held_out]):
            for batch in _batches(sample[held_out & (regions == region)]):
                if (agreement := check.agreement(check.embed(batch))) is not None:
                    agreements[region, held_out is is_validation].append(agreement)
    if not agreements:
        return None
    usual = max(float(np.median(each)) for each in agreements.values())
    return _MARGIN * usual + (_ONE_REGION_ALLOWANCE if len(set(regions)) == 1 else 0)


def _batches(photos: FeatureSample) -> Iterator[np.ndarray]:
    rng, size = np.random.default_rng(0), _SETTINGS.min_photos
    for _ in range(math.ceil(len(photos) / size)):
        yield photos.features[rng.permutation(len(photos))[:size]]
