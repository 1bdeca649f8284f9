"""Bytes to text. Nothing is guessed, since a wrong guess garbles labels without an error."""

import codecs

from leafedge._support.errors import InputError

UTF_8 = "utf-8"
_EXAMPLES = "such as cp1252 for Western European, cp1251 for Russian or gbk for Chinese"


def marked_encoding(data: bytes) -> str | None:
    """The encoding that a byte-order mark states, as Excel and Notepad write one."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else None


def decode_text(data: bytes, origin: object, encoding: str | None = UTF_8) -> str:
    """`encoding` is the user's --encoding. Leave it out where that option does not apply."""
    name = marked_encoding(data) or encoding or UTF_8
    if _would_garble(data, name):
        raise InputError(
            f"{origin} is UTF-8, which --encoding {name} would garble. Convert the other files to "
            "UTF-8 too, and leave the option out."
        )
    try:
        return data.decode(name)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n")
        shown = error.object.split(b"\n")[line].decode(name, "replace").strip()
        fix = "" if encoding == UTF_8 else f", or name its encoding with --encoding, {_EXAMPLES}"
        raise InputError(
            f"{origin}, line {line + 1} is not {name.upper()} text: {shown[:100]!r}. "
            f"Convert it to UTF-8{fix}."
        ) from error


def check_encoding(name: str) -> None:
    try:
        b"a,".decode(name, "ignore")
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"--encoding {name} is not known. Use an encoding {_EXAMPLES}.") from error


def _would_garble(data: bytes, encoding: str) -> bool:
    """A code page decodes UTF-8 without an error, and one option covers all files."""
    if codecs.lookup(encoding).name.startswith("utf") or data.isascii():
        return False
    return "\ufffd" not in data.decode(errors="replace")
