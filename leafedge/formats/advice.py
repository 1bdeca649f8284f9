"""Local names and advice, by language and label, as a bundle and a scouting log store them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from leafedge._support.errors import InputError
from leafedge.formats.bundle import Bundle, verified_file
from leafedge.formats.documents import DocumentFormat
from leafedge.formats.files import sha256_of

ADVICE_FILE = "advice.json"


@dataclass(frozen=True)
class LocalText:
    name: str | None = None
    advice: str | None = None


@dataclass(frozen=True)
class Advice:
    # By language tag in lower case, in the order of the user's file, and then by label.
    languages: dict[str, dict[str, LocalText]] = field(default_factory=dict)

    def match(self, wanted: Iterable[str]) -> str | None:
        """The stored language for the first of the tags that has one."""
        for tag in map(language_tag, wanted):
            narrower = [each for each in self.languages if each.startswith(f"{tag}-")]
            for candidate in (tag, *broader_tags(tag), *narrower):
                if candidate in self.languages:
                    return candidate
        return None

    def require(self, lang: str, origin: object) -> str:
        """The stored language that `--lang` names."""
        if found := self.match([lang]):
            return found
        if not self.languages:
            raise InputError(
                f"{origin} has no local names or advice, which --lang needs. "
                "Add them with `leafedge export --advice FILE`."
            )
        raise InputError(
            f"{origin} has no names or advice in the language {lang}. "
            f"Its languages are: {', '.join(self.languages)}"
        )

    def added_to(self, answer: Mapping[str, Any], language: str | None) -> dict[str, Any]:
        """An answer's JSON keys with `lang`, `name` and, only if it is `ok`, `advice`."""
        if language is None:
            return dict(answer)
        texts = self.languages[language]

        def with_text(item: Mapping[str, Any]) -> dict[str, Any]:
            text = texts.get(item.get("label", ""), LocalText())
            is_ok = answer["status"] == "ok" and item.get("status", "ok") == "ok"
            added = {"name": text.name, "advice": text.advice if is_ok else None}
            return {**item, **{key: value for key, value in added.items() if value}}

        boxes = {"boxes": list(map(with_text, answer["boxes"]))} if "boxes" in answer else {}
        return with_text(answer) | boxes | {"lang": language}

    def updated(self, newer: "Advice") -> "Advice":
        """Both, with the newer text wherever the two have the same language and label."""
        old, new = self.languages, newer.languages
        return Advice({tag: old.get(tag, {}) | new.get(tag, {}) for tag in new | old})


ADVICE = DocumentFormat("advice", 1, Advice)


def language_tag(text: str) -> str:
    """Also of a locale's name, such as pt_BR.UTF-8."""
    return text.strip().partition(".")[0].replace("_", "-").lower()


def broader_tags(tag: str) -> list[str]:
    """For zh-hant-tw, these are zh-hant and zh."""
    parts = tag.split("-")
    return ["-".join(parts[:count]) for count in range(len(parts) - 1, 0, -1)]


def add_advice(folder: Path, bundle: Bundle, advice: Advice) -> Bundle:
    """Writes it into the bundle's folder, and returns the bundle with its checksum."""
    ADVICE.write(advice, folder / ADVICE_FILE)
    return replace(bundle, sha256=bundle.sha256 | {ADVICE_FILE: sha256_of(folder / ADVICE_FILE)})


def read_advice(folder: Path, bundle: Bundle) -> Advice:
    """It has no language if the bundle was exported without --advice."""
    if ADVICE_FILE not in bundle.sha256:
        return Advice()
    return ADVICE.read(verified_file(folder, bundle, ADVICE_FILE))
