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
from leafedge.trust.evidence import group_folds

MIN_PHOTOS = 20
MAX_PHOTOS = 200  # of a larger batch, this many are spread through it

_SHRINKAGE, _NEIGHBOURS, _RIDGE = 0.1, 30, 0.3
# Two shots of one leaf point the same way, but so do all the leaves of a very unusual farm. Those
# still lie apart, by a squared distance above that of a typical training photo from the centre.
_SAME_VIEW_COSINE, _SAME_VIEW_DISTANCE = 0.75, 1.1
_MIN_VIEWS = 10  # of a batch's photos, this many must be distinct
_MANY, _FEW = (9, 0.3), (5, 0.15)  # photos that must agree: a minimum, and a share
_ADAPTED_ALLOWANCE = 3.2  # a few photos of a farm explain less of it than a training set does
_ONE_REGION_ALLOWANCE = 0.09  # to a model of one place, another day there looks more novel
_FOLDS, _MAX_BATCHES, _MARGIN = 3, 20, 1.7


class SiteCheck:
    def __init__(self, sample: FeatureSample) -> None:
        self._sample = sample = sample[sample.views == 0]
        self._whitening = Whitening.fit(sample.features, sample.labels, _SHRINKAGE)
        known = self._whitening.apply(sample.features)
        self._known, self._length = unit_rows(known), np.median(np.linalg.norm(known, axis=1))

    def embed(self, features: np.ndarray) -> np.ndarray:
        """Features in the form that the other methods take."""
        return self._whitening.apply(features) / self._length

    def verdict(self, rows: np.ndarray) -> str:
        """Whether a batch, with one row per photo, is "known", "new" or "unchecked"."""
        agreement, limit = self.agreement(rows), self._sample.site_limit
        if agreement is None or limit is None:
            return "unchecked"
        return "new" if agreement > limit else "known"

    def agreement(self, rows: np.ndarray) -> float | None:
        """How far the residuals of the most alike photos agree. None for too few distinct views."""
        rows = unit_rows(_without_bursts(rows))
        if len(rows) < _MIN_VIEWS:
            return None
        similarity = rows @ self._known.T
        nearest = self._sample[similarity.argmax(1)]
        residuals = np.array(list(map(self._residual, rows, similarity)))
        residuals[nearest.is_adapted] /= _ADAPTED_ALLOWANCE**0.5
        products = residuals @ residuals.T
        # A few photos of one class may just be one odd plant, so a few must span classes.
        across_classes = np.where(nearest.labels[:, None] == nearest.labels, 0, products)
        return max(_strongest(products, *_MANY), _strongest(across_classes, *_FEW))

    def _residual(self, row: np.ndarray, similarity: np.ndarray) -> np.ndarray:
        nearest = np.argsort(-similarity)[:_NEIGHBOURS]
        basis = self._known[nearest]
        gram = basis @ basis.T + _RIDGE * np.eye(len(basis), dtype=np.float32)
        return row - np.linalg.solve(gram, similarity[nearest]) @ basis


def is_same_view(rows: np.ndarray, row: np.ndarray) -> np.ndarray:
    is_aligned = unit_rows(rows) @ unit_rows(row) > _SAME_VIEW_COSINE
    return is_aligned & (np.square(rows - row).sum(1) < _SAME_VIEW_DISTANCE)


def spread_indices(count: int) -> np.ndarray:
    """Which of a batch's photos the check looks at."""
    return np.linspace(0, count - 1, min(count, MAX_PHOTOS)).round().astype(int)


def fit_site_limit(
    sample: FeatureSample, regions: np.ndarray, is_validation: np.ndarray
) -> float | None:
    """Well above the usual agreement of held-out photos, in the region where that is highest.

    Whole groups are held out. The validation photos are also measured by themselves, because a
    tuned backbone has fitted the others. None means that there are too few photos.
    """
    agreements = defaultdict(list)
    for held_out in (*group_folds(sample.labels, sample.groups, _FOLDS), is_validation):
        if not _MIN_VIEWS <= held_out.sum() < len(sample):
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


def _without_bursts(rows: np.ndarray) -> np.ndarray:
    """Each burst of one leaf is reduced to its first shot."""
    return rows[[not is_same_view(rows[:index], row).any() for index, row in enumerate(rows)]]


def _batches(photos: FeatureSample) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    for _ in range(min(_MAX_BATCHES, math.ceil(len(photos) / MIN_PHOTOS))):
        yield photos.features[rng.permutation(len(photos))[:MIN_PHOTOS]]


def _strongest(products: np.ndarray, minimum: int, share: float) -> float:
    """The mean similarity at which the `count` most alike photos each match `count` others."""
    count = max(minimum, round(share * len(products)))
    support = np.sort(products, 1)[:, -count]
    return float(np.sort(support)[-count:].mean())
