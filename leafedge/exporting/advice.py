"""Reads the user's YAML file of local names and advice, and matches it to a model's labels."""

import difflib
import logging
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from leafedge._support.errors import InputError
from leafedge.data.files.text import read_text
from leafedge.data.files.yaml_text import load_yaml
from leafedge.formats.advice import Advice, LocalText, broader_tags, language_tag
from leafedge.formats.taxonomy.labels import spelling
from leafedge.formats.taxonomy.resolve import resolve_labels

log = logging.getLogger(__name__)

TEMPLATE = Path(__file__).with_name("advice-template.yaml")
MAX_BYTES = 2 * 10**6
_LANGUAGE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8})*")
_HINT = f"Start from the template, {TEMPLATE}"
_MAX_LISTED = 40


def read_advice_file(path: Path, encoding: str | None = None) -> Advice:
    """The labels are still spelled as the user wrote them."""
    if not path.is_file():
        raise InputError(f"--advice {path} is not a file. {_HINT}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for --advice")
    document = load_yaml(read_text(path, encoding), path) or {}
    if not isinstance(document, dict):
        raise InputError(f"{path} must start with a language code, such as `en:`. {_HINT}")
    languages: dict[str, dict[str, LocalText]] = {}
    for key, labels in document.items():
        if not _LANGUAGE.fullmatch(tag := language_tag(key)):
            raise InputError(f"{path}: {key} is not a language code, such as sw or pt-BR. {_HINT}")
        if tag in languages:
            raise InputError(f"{path} has the language {key} twice. Keep one.")
        if not isinstance(labels or {}, dict):
            raise InputError(f"{path}: {key} must hold labels, each on an indented line. {_HINT}")
        texts = {
            label: _local_text(entry, f"{path}: {label} under {key}")
            for label, entry in (labels or {}).items()
        }
        languages[tag] = {label: text for label, text in texts.items() if text != LocalText()}
    if not any(languages.values()):
        raise InputError(f"{path} holds no name and no advice. {_HINT}")
    return Advice({tag: texts for tag, texts in languages.items() if texts})


def advice_for_labels(written: Advice, labels: Sequence[str], path: Path) -> Advice:
    """Labels that the model lacks are kept, because `adapt` may add them."""
    keys = {key: _label_of(key, labels) for texts in written.languages.values() for key in texts}
    if not set(keys.values()) & set(labels):
        raise InputError(f"{path} has none of the model's labels, which are: {_listed(labels)}")
    if unknown := [key for key, label in keys.items() if label not in labels]:
        named = _listed([_with_suggestion(key, labels) for key in unknown])
        log.warning(f"{path} has labels that the model does not have: {named}")
    languages: dict[str, dict[str, LocalText]] = {tag: {} for tag in written.languages}
    for tag, texts in written.languages.items():
        for key, text in texts.items():
            if languages[tag].setdefault(keys[key], text) != text:
                raise InputError(f"{path} has {keys[key]} twice under {tag}. Keep one.")
    languages = {tag: _with_inherited(tag, languages) for tag in languages}
    for tag, texts in languages.items():
        if missing := [label for label in labels if label not in texts]:
            log.warning(f"{path} has nothing in the language {tag} for: {_listed(missing)}")
    return Advice(languages)


def _local_text(entry: Any, place: str) -> LocalText:
    fields = {"name": entry} if isinstance(entry, str) else entry
    if not isinstance(fields, dict):
        raise InputError(f"{place} must hold `name:` and `advice:`. {_HINT}")
    texts = {key.lower(): value for key, value in fields.items()}
    if len(texts) < len(fields) or not set(texts) <= {"name", "advice"}:
        raise InputError(f"{place} may hold only `name:` and `advice:`, not: {', '.join(fields)}")
    for key, value in texts.items():
        if not isinstance(value, str):
            raise InputError(f"{place}: its {key} must be text. Write it below `{key}: |`.")
    name, advice = (_printable(texts.get(key, "")) for key in ("name", "advice"))
    return LocalText(" ".join(name.split()) or None, advice.strip() or None)


def _printable(text: str) -> str:
    """Removes the control characters that a terminal would obey."""
    return "".join(c for c in text if c in "\n\t" or unicodedata.category(c) not in ("Cc", "Cs"))


def _label_of(key: str, labels: Sequence[str]) -> str:
    """A key may be spelled as a dataset's folder is, such as Tomato___Late_blight."""
    if key in labels:
        return key
    alike = [label for label in labels if spelling(label) == spelling(key)]
    return alike[0] if len(alike) == 1 else resolve_labels([key])[key]


def _with_inherited(tag: str, languages: dict[str, dict[str, LocalText]]) -> dict[str, LocalText]:
    """pt-BR takes what it leaves out from pt, so that readers need only look in one language."""
    texts = dict(languages[tag])
    for broader in broader_tags(tag):
        for label, text in languages.get(broader, {}).items():
            own = texts.get(label, text)
            texts[label] = LocalText(own.name or text.name, own.advice or text.advice)
    return texts


def _with_suggestion(key: str, labels: Sequence[str]) -> str:
    near = difflib.get_close_matches(key.lower(), labels, n=1, cutoff=0.6)
    return f"{key} (did you mean {near[0]}?)" if near else key


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - _MAX_LISTED
    return ", ".join(names[:_MAX_LISTED]) + (f" and {rest} more" if rest > 0 else "")
