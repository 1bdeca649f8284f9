"""Maps a dataset's labels to `crop/disease`. An unknown label becomes a new class."""

import difflib
from collections.abc import Collection, Sequence

from leafedge.formats.taxonomy.crops import (
    crop_among,
    known_crop,
    known_disease,
    known_labels,
    split_crop,
)
from leafedge.formats.taxonomy.initials import without_initials
from leafedge.formats.taxonomy.labels import (
    HEALTHY,
    UNNAMED_CROP,
    crop_of,
    disease_of,
    snake_case,
    words,
)
from leafedge.formats.taxonomy.signs import spelled_out


def canonical_crop(name: str) -> str:
    return known_crop(name) or snake_case(name)


def resolve_labels(
    raw_labels: Collection[str],
    crop: str | None = None,
    folder: str = "",
    healthy: Collection[str] = (),
    plainly: bool = False,
) -> dict[str, str]:
    """Resolve one dataset's labels together, since `healthy` takes its crop from the others.

    A label without a crop gets the one crop that the others name, else `crop`, else the crop
    that the dataset's `folder` is named after. `healthy` are other names for that class.
    `plainly` leaves signs out and abbreviations in, as the labels of older stored models do.
    """
    crop = canonical_crop(crop) if crop else None
    short = {} if plainly else without_initials(raw_labels)
    parsed = {
        raw: _parse(raw if plainly else spelled_out(short[raw]), crop or known_crop(folder))
        for raw in raw_labels
    }
    for raw in healthy:
        named, rest = parsed[raw]
        parsed[raw] = named or crop_among(rest), (HEALTHY,)
    fallback = _shared_crop(list(parsed.values())) or crop or known_crop(folder) or UNNAMED_CROP
    labels = {}
    for raw, (named, rest) in parsed.items():
        # A label of punctuation alone, such as "_", is spelled by its code points.
        own = "_".join(rest) or snake_case(raw) or "_".join(f"u{ord(c):04x}" for c in raw)
        known = known_disease(named or fallback, rest)
        if not known and not plainly:
            known = _named_twice(named or fallback, rest)
        labels[raw] = f"{named or fallback}/{known or own}"
    return labels


def suggestions(label: str) -> list[str]:
    """The built-in classes of the same crop that are spelled most like `label`."""
    known = [each for each in known_labels() if crop_of(each) == crop_of(label)]
    disease = disease_of(label)
    diseases = sorted({disease_of(each) for each in known})
    near = difflib.get_close_matches(disease, diseases, cutoff=0.7)
    near += [each for each in diseases if disease in each.split("_") and each not in near]
    return [each for name in near for each in known if disease_of(each) == name][:3]


def _named_twice(crop: str, parts: Sequence[str]) -> str | None:
    """A disease with its abbreviation, as in "Bacterial Blight (CBB)"."""
    for at in range(1, min(len(parts), 8)):
        if (disease := known_disease(crop, parts[:at])) and disease == known_disease(
            crop, parts[at:]
        ):
            return disease
    return None


def _parse(raw: str, given_crop: str | None) -> tuple[str | None, Sequence[str]]:
    """The crop that a label names, if any, and the words that are left for the disease."""
    parent, _, name = raw.replace("___", "/").rpartition("/")
    parent = parent.rpartition("/")[2]
    parts = words(name)
    if crop := known_crop(parent):
        return crop, _without(crop, parts)
    crop, rest = split_crop(parts)
    # With --crop sugarcane, "orange rust" is not a disease of oranges.
    if crop and rest and (given_crop in (None, crop) or known_disease(crop, rest)):
        return crop, rest
    if words(parent) and (not given_crop or "___" in raw):
        return snake_case(parent), _without(snake_case(parent), parts)
    return None, _without(given_crop, parts) if given_crop else parts


def _without(crop: str, parts: Sequence[str]) -> Sequence[str]:
    """`parts` without a leading repeat of the crop's name."""
    length = len(words(crop))
    return (parts[length:] or parts) if "_".join(parts[:length]) == crop else parts


def _shared_crop(parsed: list[tuple[str | None, Sequence[str]]]) -> str | None:
    """The only crop named, if it is named in a known class and every bare label is one of its."""
    crops = {crop for crop, _ in parsed if crop}
    if len(crops) != 1:
        return None
    (only,) = crops
    confirmed = any(known_disease(only, rest) for crop, rest in parsed if crop)
    fits = all(known_disease(only, rest) for crop, rest in parsed if not crop)
    return only if confirmed and fits else None
