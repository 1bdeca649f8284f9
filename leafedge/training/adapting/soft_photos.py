"""Lowers the limit of `retake: blurred` for a farm whose soft photos can still be diagnosed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from leafedge.formats.bundle import Bundle
from leafedge.formats.manifest import Photo
from leafedge.formats.model import ModelSpec
from leafedge.formats.taxonomy.labels import HEALTHY
from leafedge.imaging.quality import Quality, measure_quality
from leafedge.runtime.prediction import Prediction

_MIN_PHOTOS = 5
_LOWEST = 0.5  # of the network's own limit


def soft_photos(
    model: ModelSpec, photos: Sequence[Photo], predictions: Sequence[Prediction]
) -> dict[Photo, float]:
    """The sharpness of each that the model called blurred."""
    return {
        photo: measure_quality(model.preprocessing.load(photo.path)).sharpness
        for photo, prediction in zip(photos, predictions, strict=True)
        if prediction.reason_code == "blurred"
    }


def farms_min_quality(
    bundle: Bundle, soft: Mapping[Photo, float], held_out: Mapping[Photo, Prediction]
) -> Quality:
    """Only sick leaves that are named right count, because blur makes any leaf look healthy."""
    earlier = bundle.model.trust.min_quality
    right = [
        sharpness
        for photo, sharpness in soft.items()
        if held_out[photo].label == photo.label and held_out[photo].disease != HEALTHY
    ]
    if len(right) < max(_MIN_PHOTOS, len(soft) / 2):
        return earlier
    lowest = _LOWEST * bundle.network.trust.min_quality.sharpness
    return replace(earlier, sharpness=max(min(right), lowest))
