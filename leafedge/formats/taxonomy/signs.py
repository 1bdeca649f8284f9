"""Signs that tell labels apart, as in `rust+` and `rust-`, or `<5%` and `>5%`."""

import re
import unicodedata
from functools import lru_cache

from leafedge.formats.taxonomy.labels import words

# Only these are spelling. Any other punctuation or symbol is part of the name.
_SEPARATORS = frozenset("_-.,;:/\\|&#()[]{}'\"`\u2018\u2019\u201c\u201d、。・·「」【】")
_NAMES = {
    "+": "plus",
    "\u2212": "minus",
    "±": "plus minus",
    "<": "lt",
    ">": "gt",
    "=": "eq",
    "≤": "lt eq",
    "≥": "gt eq",
    "%": "percent",
    "~": "about",
    "*": "star",
    "?": "query",
}
_DASHES = re.compile("[\u2010-\u2015]")
_MINUS = re.compile(
    r"""(?:^|(?<=[/(\[])|(?<=___))-+     # before a name
    | (?<=[\s_:=<>])-(?=\d)              # before a number that stands alone
    | -+(?=[\s_)\]]*(?:$|/))             # after a name
    """,
    re.VERBOSE,
)
_DECIMAL_POINT = re.compile(r"(?<=\d)[.,](?=0*[1-9])")
_BETWEEN_WORDS = re.compile(r"(?<!\d) | (?!\d)")


def spelled_out(name: str) -> str:
    """The name with a word in place of each sign, so that its label keeps them."""
    name = _DASHES.sub("-", unicodedata.normalize("NFKC", name).strip()).replace("+/-", "±")
    name = _MINUS.sub(lambda dashes: "\u2212" * len(dashes[0]), name)
    return "".join(map(_word, _DECIMAL_POINT.sub(" point ", name)))


@lru_cache(4096)
def label_key(name: str) -> str:
    """Equal for two spellings of one label. Signs count, and `1-5` is not `15`."""
    return _BETWEEN_WORDS.sub("", " ".join(words(spelled_out(name)))) or name


def _word(character: str) -> str:
    category = unicodedata.category(character)
    # A surrogate is a byte of a folder's name that is not UTF-8.
    if character in _SEPARATORS or not (category[0] in "PS" or category == "Cs"):
        return character
    return f" {_NAMES.get(character) or f'u{ord(character):04x}'} "
