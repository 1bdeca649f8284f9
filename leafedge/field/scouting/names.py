"""The names of classes that a person types."""

import difflib
from collections.abc import Collection

from leafedge._support.errors import InputError
from leafedge.formats.taxonomy.crops import known_disease
from leafedge.formats.taxonomy.labels import disease_of, snake_case, unaccented, words
from leafedge.formats.taxonomy.resolve import canonical_crop
from leafedge.formats.taxonomy.signs import spelled_out

MAX_NAME_LENGTH = 60  # of a crop or a disease


def similar_class(label: str, classes: Collection[str]) -> str | None:
    """The one that `label` may be a misspelling of, among the classes of its crop."""
    spellings = {unaccented(disease_of(each)): each for each in classes}
    near = difflib.get_close_matches(unaccented(disease_of(label)), spellings, 1, cutoff=0.82)
    return spellings[near[0]] if near and label not in classes else None


def clean_label(text: str) -> str:
    """What a person typed, as `crop/disease` in the spelling that datasets are read in."""
    crop, _, disease = text.partition("/")
    if not words(crop) or not words(disease):
        raise InputError("A class needs both a crop and a disease name.")
    if max(len(crop), len(disease)) > MAX_NAME_LENGTH:
        raise InputError(f"A name can have at most {MAX_NAME_LENGTH} characters.")
    crop = canonical_crop(crop)
    disease = spelled_out(disease)
    return f"{crop}/{known_disease(crop, words(disease)) or snake_case(disease)}"
