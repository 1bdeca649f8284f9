"""Names as people spell them, reduced to words."""

import re
import unicodedata

_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")


def words(name: str) -> tuple[str, ...]:
    """Lower-case words of any script. Marks are kept: Devanagari writes its vowels with them."""
    name = _CAMEL_CASE.sub(" ", unicodedata.normalize("NFKC", name)).lower()
    return tuple("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in name).split())


def snake_case(name: str) -> str:
    return "_".join(words(name))


def spelling(name: str) -> str:
    """What is left when case, spacing and punctuation are ignored."""
    return "".join(words(name))
