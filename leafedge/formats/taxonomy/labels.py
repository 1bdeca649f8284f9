"""A label is `crop/disease` in lower snake case."""

import re
import unicodedata

HEALTHY = "healthy"
UNNAMED_CROP = "plant"  # stands in until --crop names the crop
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ACCENTS = re.compile("[\u0300-\u036f]")


def crop_of(label: str) -> str:
    return label.partition("/")[0]


def disease_of(label: str) -> str:
    return label.partition("/")[2]


def words(name: str) -> tuple[str, ...]:
    """Lower-case words of any script. Marks are kept: Devanagari writes its vowels with them."""
    name = _CAMEL_CASE.sub(" ", unicodedata.normalize("NFKC", name)).lower()
    return tuple("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in name).split())


def snake_case(name: str) -> str:
    return "_".join(words(name))


def spelling(name: str) -> str:
    """What is left when case, spacing and punctuation are ignored."""
    return "".join(words(name))


def unaccented(name: str) -> str:
    """The spelling without accents, which people often leave out of a folder's name."""
    return without_accents(spelling(name))


def without_accents(text: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFD", text))
