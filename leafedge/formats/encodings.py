"""Bytes to text: Unicode, or else one named encoding.

Nothing is detected, since detectors take short Western European tables for Cyrillic or Chinese.
"""

import codecs
import logging
import re
from dataclasses import dataclass

from leafedge._support.errors import InputError

log = logging.getLogger(__name__)
_EXAMPLES = "such as gbk for Chinese, cp1251 for Russian or cp932 for Japanese"
_EMPTY = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: str = "utf-8"

    @property
    def is_unicode(self) -> bool:
        return self.encoding.startswith("utf")

    def report(self, origin: object, given: str | None) -> None:
        """Warns of an encoding that the user did not name, with a word as it was read."""
        if self.is_unicode or (given and codecs.lookup(given).name == self.encoding):
            return
        if given:
            raise InputError(
                f"{origin}: the text is neither Unicode nor {given}. "
                f"Try another --encoding, {_EXAMPLES}."
            )
        word = re.search(r"\w{0,12}[^\x00-\x7f][^\x00-/;<>]{0,12}", self.text)
        log.warning(
            f"{origin}: the text is not Unicode, so {self.encoding} is assumed, which gives "
            f"{word and word[0]!r}. If that is garbled, name the encoding with --encoding, "
            f"{_EXAMPLES}."
        )


def decode_text(data: bytes, encoding: str) -> Decoded:
    """What fits neither is read as Latin-1, in which different bytes stay different."""
    if data in _EMPTY:
        return Decoded("")
    from bs4.dammit import UnicodeDammit

    found = UnicodeDammit(data, user_encodings=["utf-8", encoding, "latin-1"])
    return Decoded(found.unicode_markup or "", codecs.lookup(str(found.original_encoding)).name)


def check_encoding(name: str) -> None:
    try:
        b"a,".decode(name, "ignore")
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"--encoding {name} is not known. Use an encoding {_EXAMPLES}.") from error
