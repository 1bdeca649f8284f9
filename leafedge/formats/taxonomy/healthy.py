"""Which class is the healthy one, under its usual names in the main languages."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from importlib.resources import files

import yaml

from leafedge.formats.taxonomy.crops import crop_spellings
from leafedge.formats.taxonomy.labels import HEALTHY, crop_of, disease_of, unaccented

_MAX_LISTED = 12


@cache
def is_healthy(label: str) -> bool:
    """Also of a label such as `coffee/normal`, which a stored manifest or model may have."""
    crop, name = unaccented(crop_of(label)), unaccented(disease_of(label))
    forms = {name, name.removeprefix(crop), name.removesuffix(crop)}
    return any(_pattern().fullmatch(form) for form in forms)


def crops_without_healthy(labels: Collection[str]) -> list[str]:
    covered = {crop_of(label) for label in labels if disease_of(label) == HEALTHY}
    return sorted(set(map(crop_of, labels)) - covered)


def healthy_class_warning(labels: Collection[str]) -> str | None:
    """What a classifier of these labels could not do, and the fix."""
    if not (crops := crops_without_healthy(labels)):
        return None
    if len(crops) < len(set(map(crop_of, labels))):
        return (
            f"there is no healthy class for {', '.join(crops)}, so a classifier cannot answer `ok` "
            "for those leaves. Add photos of healthy ones, or name their class with --healthy NAME."
        )
    names = sorted(set(map(disease_of, labels)))
    listed = ", ".join(names[:_MAX_LISTED]) + (", ..." if len(names) > _MAX_LISTED else "")
    return (
        "no class is `healthy`, so a classifier would find a disease on every leaf and can never "
        f"answer `ok`. If one of the classes ({listed}) holds the healthy leaves, name it with "
        "--healthy NAME. Otherwise add photos of healthy leaves as a class called healthy."
    )


@cache
def _pattern() -> re.Pattern[str]:
    """It has no spaces, since Chinese and Thai write none."""

    def any_of(lists: Iterable[Iterable[str]]) -> str:
        return f"(?:{'|'.join(unaccented(name) for names in lists for name in names)})"

    document = yaml.safe_load(files(__package__).joinpath("healthy.yaml").read_bytes())
    beside = any_of([*document["beside"].values(), crop_spellings()]) + "{0,3}"
    return re.compile(beside + any_of(document["names"].values()) + beside)
