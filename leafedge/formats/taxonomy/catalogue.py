"""Public datasets, and how one is recognised from its labels."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import msgspec
import yaml

from leafedge.formats.taxonomy.crops import known_crop
from leafedge.formats.taxonomy.labels import crop_of, spelling
from leafedge.formats.taxonomy.signs import label_key

DROP = "drop"  # the label is not used: its boxes go, or its photos if it labels whole photos
DROP_PHOTO = "drop photo"  # a photo with such a box goes whole


@dataclass(frozen=True)
class LabelSet:
    labels: dict[str, str]  # the publisher's spelling -> a label, DROP or DROP_PHOTO
    telltales: list[str] | None = None  # spellings that no other dataset uses; by default all

    def matches(self, raw_labels: Collection[str]) -> dict[str, str]:
        """The raw labels that this set spells, with what they mean."""
        meanings = {label_key(raw): label for raw, label in self.labels.items()}
        found = {}
        for raw in raw_labels:
            parent, _, name = raw.rpartition("/")
            label = meanings.get(label_key(raw)) or meanings.get(label_key(name))
            if label and ("/" not in label or known_crop(parent) in (None, crop_of(label))):
                found[raw] = label
        return found

    def is_told_by(self, raw_labels: Collection[str]) -> bool:
        names = self.labels if self.telltales is None else self.telltales
        return bool(LabelSet({name: self.labels[name] for name in names}).matches(raw_labels))


@dataclass(frozen=True)
class Entry:
    title: str
    country: str
    credit: str
    licence: str
    source: str
    spellings: str  # how well the spellings are confirmed
    label_sets: list[LabelSet]
    folder: str | None = None  # a word in its download's folder names that gives it away
    subset: str | None = None  # if some paths match this pattern, only they are read
    needs_boxes: bool = False  # photos left without a box are not background but dropped
    extra_files: str | None = None  # a pattern of paths that name photos, and are not their labels


@cache
def catalogue() -> dict[str, Entry]:
    text = files("leafedge.formats.taxonomy").joinpath("datasets.yaml").read_bytes()
    return msgspec.convert(yaml.safe_load(text), dict[str, Entry])


def is_catalogued(name: str) -> bool:
    """Whether some public dataset spells a class so."""
    return spelling(name) in _spellings()


def is_known_extra_file(path: str) -> bool:
    patterns = filter(None, (entry.extra_files for entry in catalogue().values()))
    return any(re.search(pattern, path, re.IGNORECASE) for pattern in patterns)


def recognise(
    raw_labels: Collection[str], names: Collection[str] = ()
) -> tuple[Entry | None, dict[str, str]]:
    """The public dataset that has these labels, and what it means by them.

    It must spell at least half of them, and be given away by two labels, one a telltale, or by
    one of `names` (the region's and its folders').
    """
    best: tuple[Entry | None, dict[str, str]] = (None, {})
    meanings: dict[str, set[str]] = {}
    spelled = set(map(spelling, names))
    for key, entry in catalogue().items():
        named = spelling(key) in spelled or any(entry.folder and entry.folder in n for n in names)
        found: dict[str, str] = {}
        for label_set in entry.label_sets:
            matches = label_set.matches(raw_labels)
            if named or (len(matches) > 1 and label_set.is_told_by(matches)):
                found |= matches
                for raw, label in matches.items():
                    meanings.setdefault(raw, set()).add(label)
        if 2 * len(found) >= len(raw_labels) and len(found) > len(best[1]):
            best = (entry, found)
    # `healthy_1` beside both beans and maize could be either.
    return best[0], {raw: label for raw, label in best[1].items() if len(meanings[raw]) == 1}


@cache
def _spellings() -> frozenset[str]:
    label_sets = [each for entry in catalogue().values() for each in entry.label_sets]
    return frozenset(
        spelling(raw) for each in label_sets for raw, label in each.labels.items() if "/" in label
    )
