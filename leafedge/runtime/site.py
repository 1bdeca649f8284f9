"""What to tell a user whose site the model does not know."""

import shlex
from pathlib import Path

from leafedge.formats.rules import SiteSettings
from leafedge.runtime.prediction import Prediction

_CAUSES = {
    "new_site": "these photos come from a site that the model was not validated on",
    "not_adapted": "a model that knows a crop only from public photos is often wrong on a farm",
    "unlike_site": "some photos look unlike those of the site that the model learned",
}
NEEDS_A_BATCH = (
    "this model answers `ok` only at a site that it recognises. That takes "
    f"{SiteSettings.min_photos} photos of different leaves together, and a model that learned from "
    "more than a few dozen. A bundle without features.bin must first be exported again. To vouch "
    "for the site yourself, give --no-site-check."
)


def next_step(
    answer: Prediction, bundle: Path, photos: Path | None, crop: str | None
) -> str | None:
    """None unless the site is why the answer is not `ok`."""
    if answer.reason_code == "site_unchecked":
        return NEEDS_A_BATCH
    if answer.reason_code not in _CAUSES:
        return None
    cause = f"{_CAUSES[answer.reason_code]}, so those answers are only guesses."
    model, folder = shlex.quote(str(bundle)), shlex.quote(str(photos)) if photos else "PHOTOS"
    named = f" --crop {shlex.quote(crop)}" if crop else ""
    return (
        f"{cause} To teach it this site, label about ten photos per class with `leafedge review "
        f"{folder} --bundle {model}{named}`, then run `leafedge adapt {model} {folder} --out "
        "NEW_BUNDLE`."
    )
