"""Why an answer is not `ok`: a code for programs, and a sentence for people."""

from typing import NamedTuple

from leafedge.imaging.quality import RETAKE_CODES

_TEXTS = {
    **{code: f"the photo is {words}" for code, words in RETAKE_CODES.items()},
    "too_small": "the leaf is too small to judge: come closer",
    "blurred_leaf": "the leaf is too blurred to judge: come closer, or move more slowly",
    "faint_leaf": "this may be background or part of a leaf, so it was not judged",
    "no_leaves": "no leaf was found",
    "few_sick_leaves": "some leaves may be diseased: check them yourself",
    "unfamiliar": "this looks unlike the leaf photos it was trained on",
    "new_site": "the model has not been validated at this site",
    "not_adapted": "the model knows {crop} only from public photos, and must be adapted to this "
    "site",
    "unlike_site": "this looks unlike the {crop} photos of the site that the model learned",
    "site_unchecked": "the site is not known, and this model needs many photos to recognise it",
    "one_class": "{crop} was trained with one class, so its disease cannot be told",
    "no_healthy_class": "{crop} was trained with no healthy class, so a healthy leaf would look "
    "diseased",
    "never_sure": "no confidence is known to reach the target accuracy: train the model again "
    "with more labelled photos, or import it again with --data",
    "healthy_unproven": "the model's photos do not show that it tells sick leaves from healthy "
    "ones",
    "low_confidence": "the confidence is below {limit:.1%}",
    "leaves_disagree": "the leaves disagree: {labels}",
    "views_disagree": "the views of this leaf disagree: {labels}",
    "leaf_unread": "a photo could not be read, and its leaf may be sick",
    "too_few_frames": "waiting for more frames",
    "not_steady": "recent frames disagree",
}


class Reason(NamedTuple):
    code: str
    text: str

    @property
    def status(self) -> str:
        return "retake" if self.code in RETAKE_CODES else "unsure"


def reason(code: str, **details: object) -> Reason:
    """A later release's bundle may name a code that has no sentence here."""
    return Reason(code, _TEXTS.get(code, _TEXTS["never_sure"]).format(**details))
