"""Fits the test of whether one photo resembles the user's own photos of its crop.

It is a ridge regression that tells those from public photos. No single photo proves that it comes
from the user's site, but many photos from elsewhere show that they do not.
"""

import numpy as np

from leafedge._support.linear import Whitening
from leafedge.formats.features import FeatureSample
from leafedge.formats.rules import Resemblance
from leafedge.formats.taxonomy.labels import crop_of

_RIDGE = 1.0
_TURNED_AWAY = 0.02  # of the user's own photos, when they are held out
_OTHER_CROPS_STEP = 10  # saves time


def fit_resemblance(own: FeatureSample, public: FeatureSample) -> dict[str, Resemblance]:
    """A test for each crop of the user's `own` photos."""
    whitening = Whitening.fit(public.features, public.labels, None).ignoring(public.ignored)
    own_crops, public_crops = (np.array(list(map(crop_of, s.labels))) for s in (own, public))
    is_sampled = np.arange(len(public)) % _OTHER_CROPS_STEP == 0
    return {
        crop: _fit(
            own[(own_crops == crop) & (own.views <= 0)],
            public[(public_crops == crop) | is_sampled],
            whitening,
        )
        for crop in sorted(set(own_crops.tolist()))
    }


def _fit(own: FeatureSample, others: FeatureSample, whitening: Whitening) -> Resemblance:
    rows = whitening.apply(np.concatenate([own.features, others.features])).astype(np.float64)
    length = np.sqrt(np.square(rows).sum(1).mean())
    rows /= length
    inverse = np.linalg.inv(rows @ rows.T + _RIDGE * np.eye(len(rows)))
    factors = inverse[:, : len(own)].sum(1)  # for a target of 1 for own photos, and 0 for others
    held_out = np.empty(len(own))
    for group in np.unique(own.groups):  # a ridge regression's held-out scores need no refitting
        at = np.flatnonzero(own.groups == group)
        held_out[at] = 1 - np.linalg.solve(inverse[np.ix_(at, at)], factors[at])
    weights, bias = whitening.fold((rows.T @ factors / length)[:, None], np.zeros(1))
    limit = np.quantile(held_out, _TURNED_AWAY) - bias[0]
    return Resemblance(tuple(float(f"{each:.6g}") for each in weights[:, 0]), float(limit))
