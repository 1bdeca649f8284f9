"""The built-in crops and their diseases, looked up by any of their names."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from leafedge.formats.taxonomy.labels import HEALTHY, spelling, words

_FILLERS = ("leaf", "leaves")


def known_crop(name: str) -> str | None:
    return _crop_names().get(spelling(name))


def crop_spellings() -> list[str]:
    return list(_crop_names())


def crop_among(parts: Sequence[str]) -> str | None:
    """The crop that any of the words name, as in "healthy tomato leaf"."""
    return split_crop([part for part in parts if part not in _FILLERS])[0]


def split_crop(parts: Sequence[str]) -> tuple[str | None, Sequence[str]]:
    """The crop that the first or last words name, and the other words."""
    for length in range(min(3, len(parts)), 0, -1):
        if crop := _crop_names().get("".join(parts[:length])):
            return crop, parts[length:]
        if crop := _crop_names().get("".join(parts[-length:])):
            return crop, parts[:-length]
    return None, parts


def known_disease(crop: str, parts: Sequence[str]) -> str | None:
    names = _disease_names(crop)
    repeated, rest = split_crop(parts)  # as in Apple___Apple_scab
    return names.get(_key(parts)) or (names.get(_key(rest)) if repeated == crop else None)


def names_a_class(name: str) -> bool:
    """Whether `name` is a built-in disease of some crop, with or without that crop's name."""
    crop, rest = split_crop(words(name))
    if crop:
        return known_disease(crop, rest) is not None
    return any(known_disease(crop, rest) for crop in _document()["crops"])


def known_labels() -> list[str]:
    return [
        f"{crop}/{disease}"
        for crop, entry in _document()["crops"].items()
        for disease in (HEALTHY, *entry.get("diseases", {}))
    ]


def multi_crop_paper_labels() -> list[str]:
    tree = _document()["multi_crop_paper"]
    return [f"{crop}/{disease}" for crop, diseases in tree.items() for disease in diseases]


def _key(parts: Sequence[str]) -> str:
    return "".join(part for part in parts if part not in _FILLERS)


@cache
def _document() -> dict[str, Any]:
    return yaml.safe_load(files("leafedge.formats.taxonomy").joinpath("crops.yaml").read_bytes())


@cache
def _crop_names() -> dict[str, str]:
    names = {spelling(crop): crop for crop in _document()["other_crops"]}
    for crop, entry in _document()["crops"].items():
        names |= {spelling(name): crop for name in (crop, *entry.get("aliases", []))}
    return names


@cache
def _disease_names(crop: str) -> dict[str, str]:
    diseases = _document()["crops"].get(crop, {}).get("diseases", {})
    names = {}
    for disease, aliases in (diseases | {HEALTHY: _document()["healthy"]}).items():
        for name in (disease, *aliases):
            names[spelling(name)] = names[_key(words(name))] = disease
    return names
