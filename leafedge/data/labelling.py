"""Maps a dataset's labels onto the taxonomy: the user's file first, then the catalogue."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from leafedge._support.errors import InputError
from leafedge.data.files.text import is_missing, read_text
from leafedge.data.files.yaml_text import compose_yaml
from leafedge.data.options import DataOptions
from leafedge.formats.taxonomy.catalogue import DROP, DROP_PHOTO, Entry, recognise
from leafedge.formats.taxonomy.crops import known_crop, known_labels
from leafedge.formats.taxonomy.healthy import is_healthy
from leafedge.formats.taxonomy.labels import (
    HEALTHY,
    UNNAMED_CROP,
    crop_of,
    disease_of,
    snake_case,
    without_accents,
    words,
)
from leafedge.formats.taxonomy.resolve import resolve_labels, suggestions
from leafedge.formats.taxonomy.signs import label_key

log = logging.getLogger(__name__)
_EXAMPLE = "Each line is `old name: crop/disease` or `old name: drop`."


class Renames:
    """The user's `--labels` file and `--healthy` names.

    Either spells a label as the dataset or as leafedge does. The labels of a stored model or
    manifest keep their names, even where they mean healthy.
    """

    def __init__(self, options: DataOptions) -> None:
        self._path = options.labels
        self._in_use = {*options.model_labels, *options.manifest_labels}
        self._rules = _read_rules(Path(options.labels), options.encoding) if options.labels else {}
        self._unused = {key: name for key, (name, _) in self._rules.items()}
        self._healthy = {_key(name): name for name in options.healthy}
        self._unmatched = dict(self._healthy)
        self._stands_for: dict[str, str] = {}

    def apply(self, raw: str, label: str, spelled: str = "", name: str = "") -> str | None:
        """The new label, if the user gave one.

        `spelled` is `label` before it became healthy, and `name` is a numbered label's.
        """
        renamed = self._from_file([*_forms(raw), *_forms(name or raw), spelled or label], label)
        if self._is_named_healthy(raw, renamed or label):
            return f"{crop_of(renamed or label)}/{HEALTHY}"
        return renamed

    def means_healthy(self, raw: str, label: str) -> bool:
        return self._is_named_healthy(raw, label) or (is_healthy(label) and not self._stays(label))

    def mentions(self, raw: str) -> bool:
        return label_key(raw) in self._rules or _key(raw) in self._healthy

    def keep_stored_names(self, labels: dict[str, str], plain: dict[str, str]) -> None:
        """A stored model or manifest may have a class under its `plain` name, without its signs or
        as a number. That name stays, as long as it stands for one class.
        """
        classes = Counter(name for name, _ in {(plain[raw], labels[raw]) for raw in labels})
        taken = set(labels.values())
        for raw, label in labels.items():
            stored = plain[raw]
            is_first = self._stands_for.setdefault(stored, label) == label
            is_free = is_first and classes[stored] == 1 and stored not in taken
            if is_free and stored in self._in_use and label not in self._in_use:
                log.warning(
                    f"the label {raw} is read as {stored}, a class that the model or manifest "
                    f"already has. To keep it separate, map it to {label} in a --labels file."
                )
                labels[raw] = stored

    def check_all_used(self, classes: Collection[str]) -> None:
        for name in self._unmatched.values():
            fault = (
                f"--healthy {name} names no class. The classes are: {', '.join(sorted(classes))}"
            )
            if not self._in_use:
                raise InputError(fault)
            log.warning(fault)  # further photos for a model or manifest may all be sick
        if self._unused:
            log.warning(
                f"{self._path}: no label is called {', '.join(self._unused.values())}. Check the "
                "spelling against `leafedge data inspect`."
            )

    def _from_file(self, names: list[str], label: str) -> str | None:
        """A target without a crop keeps the label's crop."""
        for key in map(label_key, (*names, label)):
            if key in self._rules:
                self._unused.pop(key, None)
                target = self._rules[key][1]
                if (plain := " ".join(words(target))) in (DROP, DROP_PHOTO):
                    return plain
                keeps_crop = "/" not in target and "/" in label
                return resolve_labels([target], crop_of(label) if keeps_crop else None)[target]
        return None

    def _is_named_healthy(self, raw: str, label: str) -> bool:
        names = (*_forms(raw), label, disease_of(label))
        matched = self._healthy.keys() & {_key(name) for name in names if name}
        for key in matched:
            self._unmatched.pop(key, None)
        return bool(matched) and label not in (DROP, DROP_PHOTO) and not self._stays(label)

    def _stays(self, label: str) -> bool:
        """The crop may be unnamed on either side until the model's own is tried."""
        crops = {crop_of(each) for each in self._in_use if disease_of(each) == disease_of(label)}
        return any(
            crop == crop_of(label) or UNNAMED_CROP in (crop, crop_of(label)) for crop in crops
        )


@dataclass(frozen=True)
class Labelling:
    mapping: dict[str, str]  # raw label -> label, DROP or DROP_PHOTO
    entry: Entry | None  # the public dataset that was recognised
    own: frozenset[str]  # labels that neither the taxonomy nor the user's file gave


@dataclass(frozen=True)
class RawLabels:
    all: Collection[str]
    typed: Collection[str] = ()  # those from annotation files, rather than folders' names
    names: Mapping[str, str] = field(default_factory=dict)  # of those that are numbers


def map_labels(
    raw_labels: RawLabels | Collection[str], names: list[str], crop: str | None, renames: Renames
) -> Labelling:
    """`names` are the dataset's folder's name first, then any others that may give it away."""
    given = raw_labels if isinstance(raw_labels, RawLabels) else RawLabels(raw_labels)
    missing = _missing_values(given, renames)
    meant = {raw: given.names.get(raw, raw) for raw in sorted(given.all) if raw not in missing}
    texts = set(meant.values())
    entry, published = recognise(texts, names)
    spelled = resolve_labels(texts, crop, names[0]) | published
    healthy = [text for raw, text in meant.items() if renames.means_healthy(raw, spelled[text])]
    # Resolved again, since a healthy class takes its crop from the others.
    resolved = resolve_labels(texts, crop, names[0], healthy) | published
    labels = {raw: resolved[text] for raw, text in meant.items()}
    plain = resolve_labels(meant, crop, names[0], plainly=True)
    # A public dataset's own labels have always had the catalogue's names.
    renames.keep_stored_names(
        labels, plain | {raw: published[raw] for raw in plain if raw in published}
    )
    mapping, own, known = dict.fromkeys(missing, DROP_PHOTO), set(), set(known_labels())
    for raw, text in meant.items():
        label = labels[raw]
        renamed = renames.apply(raw, label, spelled[text], text)
        mapping[raw] = renamed or label
        if renamed or text in published:
            del labels[raw]
        elif label not in known:
            own.add(label)
    _refuse_lost_parts({raw: label for raw, label in labels.items() if raw in given.typed})
    return Labelling(mapping, entry, frozenset(own))


def _missing_values(given: RawLabels, renames: Renames) -> list[str]:
    """Labels such as `N/A`. Beside a `+`, a `-` is a class."""
    ends = {raw: raw.rpartition("___")[2] for raw in given.typed}
    is_scale = any(set(end) == {"+"} for end in ends.values())
    return [
        raw
        for raw, end in sorted(ends.items())
        if is_missing(end) and not renames.mentions(end) and not (is_scale and set(end) == {"-"})
    ]


def _refuse_lost_parts(labels: dict[str, str]) -> None:
    """With --crop, what stands before a slash is left out, unless it is a known crop."""
    first: dict[str, tuple[str, str]] = {}
    for raw, label in labels.items():
        parent = raw.rpartition("/")[0]
        lost = (
            "" if crop_of(label) in (known_crop(parent), snake_case(parent)) else label_key(parent)
        )
        other, others_lost = first.setdefault(label, (raw, lost))
        if others_lost != lost:
            raise InputError(
                f"the labels {other} and {raw} would both become {label}. Merge them, or give each "
                "its own name, in a --labels file."
            )


def warn_of_doubtful_labels(region: str, labels: Collection[str]) -> None:
    """Classes of the user's own are normal, so only a missing crop or a likely typo is named."""
    if any(crop_of(label) == UNNAMED_CROP for label in labels):
        log.warning(
            "%s: some labels name no crop, so they get the placeholder crop `%s`. Name the crop "
            "with --crop.",
            region,
            UNNAMED_CROP,
        )
    for label in sorted(labels):
        if disease_of(label) != HEALTHY and (similar := suggestions(label)):
            log.warning(
                f"{region}: {label} is read as a new class, but resembles the built-in "
                f"{' or '.join(similar)}. To merge them or to silence this warning, add the line "
                f"`{label}: {similar[0]}` or `{label}: {label}` to a --labels file."
            )


def _forms(raw: str) -> tuple[str, str]:
    """With and without its crop or folder."""
    return raw, raw.replace("___", "/").rpartition("/")[2] or raw


def _key(name: str) -> str:
    return without_accents(label_key(name))


def _read_rules(path: Path, encoding: str | None) -> dict[str, tuple[str, str]]:
    """By the spelling of each old name: that name and its target."""
    text = read_text(path, encoding)
    try:
        document = compose_yaml(text, path)
    except InputError as error:
        raise InputError(f"{str(error).rstrip('.')}. {_EXAMPLE}") from error
    if not isinstance(document, yaml.MappingNode):
        raise InputError(f"{path} maps no labels. {_EXAMPLE}")
    rules: dict[str, tuple[str, str]] = {}
    for key, value in document.value:
        where = f"{path}, line {key.start_mark.line + 1}"
        name, target = key.value, value.value
        if not isinstance(name, str) or not isinstance(target, str):
            raise InputError(f"{where}: expected one name on each side. {_EXAMPLE}")
        if (
            target in ("null", "")
            or target.count("/") > 1
            or not all(map(words, target.split("/")))
        ):
            raise InputError(f"{where}: {name} needs a new label. {_EXAMPLE}")
        earlier = rules.setdefault(label_key(name), (name, target.strip()))[1]
        if label_key(earlier) != label_key(target):
            raise InputError(f"{where}: {name} is already mapped to {earlier}. Keep one line.")
    return rules
