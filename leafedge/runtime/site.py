"""What to tell a user whose site the model does not know."""

import shlex
from pathlib import Path

from leafedge.runtime.prediction import Prediction

_CAUSES = {
    "new_site": "these photos come from a site that the model was not validated on",
    "not_adapted": "this model has only seen public photos, and is often wrong on a real farm",
    "unlike_site": "some photos look unlike those of the site that the model learned",
}


def next_step(
    answer: Prediction, bundle: Path, photos: Path | None, crop: str | None
) -> str | None:
    """None unless the site is why the answer is not `ok`."""
    if answer.reason_code not in _CAUSES:
        return None
    model, folder = shlex.quote(str(bundle)), shlex.quote(str(photos)) if photos else "PHOTOS"
    named = f" --crop {shlex.quote(crop)}" if crop else ""
    return (
        f"{_CAUSES[answer.reason_code]}, so those answers are only guesses. To teach it this site, "
        f"label about ten photos per class with `leafedge review {folder} --bundle {model}"
        f"{named}`, then run `leafedge adapt {model} {folder} --out NEW_BUNDLE`."
    )
