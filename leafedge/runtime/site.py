"""The site check on a stream of frames, and the message for a new site."""

import shlex
from collections import deque
from pathlib import Path

import numpy as np

from leafedge.runtime.prediction import Prediction
from leafedge.runtime.predictor import Predictor
from leafedge.trust.site import MIN_PHOTOS, is_same_view

_MAX_VIEWS, _VIEWS_PER_CHECK = 60, 5


class SiteWatch:
    """Keeps a camera's most recent distinct views, and checks them again as new ones arrive."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._views: deque[np.ndarray] = deque(maxlen=_MAX_VIEWS)
        self._count, self._site = 0, "unchecked"

    def update(self, prediction: Prediction) -> str:
        """The site so far, after a frame's own prediction, from before smoothing."""
        check = self._predictor.site_check
        if not check or prediction.features is None or prediction.status == "retake":
            return self._site
        view = check.embed(prediction.features)
        if not (self._views and is_same_view(np.array(self._views), view).any()):
            self._views.append(view)
            self._count += 1
            if self._count >= MIN_PHOTOS and self._count % _VIEWS_PER_CHECK == 0:
                self._site = check.verdict(np.array(self._views))
        return self._site


def new_site_message(bundle: Path, photos: Path | None = None) -> str:
    model, folder = shlex.quote(str(bundle)), shlex.quote(str(photos)) if photos else "PHOTOS"
    return (
        "these photos come from a site that the model was not validated on, so no answer is `ok`. "
        f"Label about ten photos per class with `leafedge review {folder} --bundle {model}`, "
        f"then run `leafedge adapt {model} {folder} --out NEW_BUNDLE`."
    )
