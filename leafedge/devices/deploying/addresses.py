"""The devices that `--device` and a `--devices` file name."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.devices.ssh import Address
from leafedge.formats.encodings import decode_text
from leafedge.formats.files import start_of

LOCAL = "local"
DEFAULT_FOLDER = "./leafedge-deploy"  # from the home folder
_LARGEST_FILE = 1 << 20
_FORM = "ssh://[USER@]HOST[:PORT][/FOLDER]"
# A spreadsheet may quote the address, and put empty cells around it.
_LINE = re.compile(
    r"""[\s,;]* (?: "\s*(?P<double>[^"]*?)\s*" | '\s*(?P<single>[^']*?)\s*' | (?P<bare>[^\s,;"']+) )
    [\s,;]* (?: (?<=[\s,;"'])\#.* )?""",
    re.VERBOSE,
)
_NO_ADDRESS = re.compile(r"""[\s,;"']*(#.*)?""")


@dataclass(frozen=True)
class Device:
    name: str = field(compare=False)  # as the user wrote it
    address: Address
    is_local: bool = False

    @staticmethod
    def parse(text: str) -> "Device":
        kind, _, folder = text.partition(":")
        if kind == LOCAL:
            here = str(Path(folder).expanduser().absolute()) if folder else DEFAULT_FOLDER
            return Device(text, Address(LOCAL, None, here), is_local=True)
        try:
            return Device(text, Address.parse(text, DEFAULT_FOLDER))
        except InputError as error:  # the text is not repeated, as it may hold a password
            raise InputError(
                f"--device must be {_FORM} or {LOCAL}[:FOLDER]. ssh asks for any password itself."
            ) from error


def named_devices(addresses: Iterable[str], file: Path | None) -> list[Device]:
    """Removes duplicates, so that no device is rolled back twice."""
    devices = [*map(Device.parse, addresses), *(_read_devices(file) if file else ())]
    if not devices:
        lack = f"{file} names no device. Write one {_FORM} per line."
        raise InputError(lack if file else "name a device: --device ssh://USER@HOST")
    return list(dict.fromkeys(devices))


def _read_devices(file: Path) -> Iterator[Device]:
    data = start_of(file, _LARGEST_FILE + 1)
    if len(data) > _LARGEST_FILE:
        raise InputError(f"{file} is larger than 1 MB, the limit for a list of devices")
    for number, line in enumerate(decode_text(data, file).splitlines(), 1):
        # Pasted text can hold invisible marks, and a file from DOS ends in Ctrl-Z.
        line = "".join(each for each in line if unicodedata.category(each) != "Cf").rstrip("\x1a")
        if _NO_ADDRESS.fullmatch(line):
            continue
        found = _LINE.fullmatch(line)
        text = found[found.lastgroup or 0] if found else ""
        # A bare word may be a heading, so it is never taken for a host.
        if "://" not in text and "@" in text:
            text = f"ssh://{text}"
        try:
            yield Device(text, Address.parse(text, DEFAULT_FOLDER))
        except InputError as error:
            raise InputError(
                f"line {number} of {file} is not one address. Write {_FORM} or USER@HOST, without "
                "a password, and in quotes if it holds a space. Start anything else with #."
            ) from error
