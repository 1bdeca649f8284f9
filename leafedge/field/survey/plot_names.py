"""Names each feature's plot. Two features get one name only if they plainly are one plot."""

import logging
import re
import shlex
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from leafedge._support.errors import InputError
from leafedge.field.survey.plot_files import Feature
from leafedge.formats.taxonomy.labels import unaccented

log = logging.getLogger(__name__)

_NAME_KEYS = (
    *("name", "plot", "plotname", "plotid", "field", "fieldname"),
    *("nombre", "nome", "nom", "naam", "nama", "jina", "parcela", "parcelle", "lote", "talhao"),
)
_CAPTION_KEYS = ("title", "label")  # which may as well hold the crop
# What a program adds to each part of one plot: its row, its size and how it is drawn.
_BOOKKEEPING = re.compile(r"fid|objectid|(shape|st)?(area|leng|perim).*|(fill|stroke|style).*|icon")
_UNTITLED = re.compile(r"untitled( \w+)?", re.IGNORECASE)


class _Named(NamedTuple):
    name: str
    key: str | None  # of its property, if that is one for names
    others: dict[str, str]  # what else could tell it from a namesake


def plot_names(features: dict[int, Feature], path: Path, key: str | None) -> dict[int, str]:
    """By the features' numbers in their file. `key` is the property that the user chose."""
    texts = {number: _texts(feature.properties) for number, feature in features.items()}
    if key is not None:
        return _by_property(texts, path, key)
    ids = {number: _text(feature.id) for number, feature in features.items()}
    are_rows = any(all(ids[n] == str(n - first) for n in ids) for first in (0, 1))
    distinct = _distinct_text(list(features.values()))
    namesakes: dict[str, dict[int, _Named]] = defaultdict(dict)
    for number, own in texts.items():
        named = _guess(own, "" if are_rows else ids[number], distinct)
        named = named._replace(name=named.name or ids[number] or f"Plot {number}")
        # KML has its own way to give a plot several parts.
        named = named._replace(key=None) if features[number].is_placemark else named
        namesakes[named.name][number] = named
    names: dict[int, str] = {}
    for group in namesakes.values():
        names |= _told_apart(group, path, {*namesakes, *names.values()})
    return dict(sorted(names.items()))


def _by_property(texts: dict[int, dict[str, str]], path: Path, key: str) -> dict[int, str]:
    keys = list(dict.fromkeys(each for own in texts.values() for each in own))
    alike = [key] if key in keys else [each for each in keys if unaccented(each) == unaccented(key)]
    if not alike:
        raise InputError(
            f"--plot-name: no polygon in {path} has a value for {key}. Their properties are: "
            f"{', '.join(keys[:30]) or 'none'}."
        )
    return {n: own.get(alike[0]) or f"Feature {n} (no name)" for n, own in texts.items()}


def _guess(texts: dict[str, str], own_id: str, distinct: str | None) -> _Named:
    keys = {unaccented(key): key for key, text in texts.items() if not _UNTITLED.fullmatch(text)}
    others = {key: text for key, text in texts.items() if not _is_bookkeeping(key)}
    others |= {"its id": own_id} if own_id else {}
    for spelled in (*_NAME_KEYS, *_CAPTION_KEYS):
        if key := keys.get(spelled):
            return _Named(others.pop(key), key if spelled in _NAME_KEYS else None, others)
    name = own_id or texts.get(distinct or keys.get("id", ""), "")
    return _Named(name, None, others)


def _distinct_text(features: Sequence[Feature]) -> str | None:
    """The first property with another text for each, such as a name in another language."""
    for key in features[0].properties:
        values = (feature.properties.get(key) for feature in features)
        texts = {_text(value) for value in values if isinstance(value, str)} - {""}
        is_untitled = any(map(_UNTITLED.fullmatch, texts))
        if len(texts) == len(features) and not _is_bookkeeping(key) and not is_untitled:
            return key
    return None


def _told_apart(group: dict[int, _Named], path: Path, taken: set[str]) -> dict[int, str]:
    """Features that differ in nothing but their shapes are the parts of one plot."""
    first = next(iter(group.values()))
    if len(group) == 1:
        return dict.fromkeys(group, first.name)
    plots: dict[object, list[int]] = defaultdict(list)
    for number, named in group.items():
        plots[frozenset(named.others.items()) if named.key else number].append(number)
    start = f"{path}: {len(group)} features are called {first.name}"
    if len(plots) == 1:
        log.warning(f"{start} and differ only in shape, so they count as one plot")
        return dict.fromkeys(group, first.name)
    others = [group[numbers[0]].others for numbers in plots.values()]
    keys = sorted(first.others, key=lambda key: ("nam" not in key.lower(), key))
    endings = [[each.get(key, "") for each in others] for key in keys]
    endings.append([str(numbers[0]) for numbers in plots.values()])
    endings.append([f"feature {numbers[0]}" for numbers in plots.values()])
    choices = ([f"{first.name} ({each})" for each in ending] for ending in endings if all(ending))
    names = next(each for each in choices if len(set(each) - taken) == len(plots))
    log.warning(
        f"{start}, and count as separate plots: {', '.join(names[:5])}. To merge all features with "
        f"one value of a property, give --plot-name {shlex.quote(first.key or 'PROPERTY')}."
    )
    return {n: name for name, numbers in zip(names, plots.values(), strict=True) for n in numbers}


def _is_bookkeeping(key: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(unaccented(key)))


def _texts(properties: dict[str, Any]) -> dict[str, str]:
    return {key: text for key, value in properties.items() if (text := _text(value))}


def _text(value: Any) -> str:
    """On one line, and without the NULs that pad a shapefile's fields."""
    text = "" if value is None else re.sub(r"[\x00-\x1f\x7f]", " ", str(value))
    text = " ".join(text.split()).encode(errors="replace").decode()
    return unicodedata.normalize("NFC", text)  # as a keyboard types it for `camera --plot`
