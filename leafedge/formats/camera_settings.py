"""A bundle's `camera.conf`: lines of `name = value`, which are defaults for `leafedge camera`.

`deploy` runs this module on a device where nothing is installed, so it needs no YAML.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from leafedge._support.errors import InputError

SETTINGS_FILE = "camera.conf"
NAMES = ("source", "crop", "gps", "plot", "resolution", "rotate")
ROTATIONS = ("0", "90", "180", "270")
_HEADER = f"# Settings for `leafedge camera` and its service: {', '.join(NAMES)}.\n"
_SETTING = re.compile(r"""\s*(\w+)\s*=\s*(["']?)(.*?)\2\s*""")


def read_text(folder: Path) -> str:
    """Empty if there is no such file."""
    try:
        return (folder / SETTINGS_FILE).read_text("utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        raise InputError(f"{folder / SETTINGS_FILE} is not UTF-8. Save it as UTF-8.") from error


def read_settings(folder: Path) -> dict[str, str]:
    """An empty value is one that was cleared. Messages quote no line, as it may hold a password."""
    settings: dict[str, str] = {}
    for number, line in enumerate(read_text(folder).splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        place, found = f"line {number} of {folder / SETTINGS_FILE}", _SETTING.fullmatch(line)
        if not found or (name := found[1].lower()) not in NAMES:
            raise InputError(f"{place} must be NAME = VALUE, with one of: {', '.join(NAMES)}")
        if settings.setdefault(name, found[3]) != found[3]:
            raise InputError(f"{place} gives {name} again. Keep one line.")
    return settings


def checked(settings: Mapping[str, object] | None) -> dict[str, str]:
    """What a user gave as --camera. None clears a setting."""
    if not isinstance(settings, Mapping | None):
        raise InputError("`camera` takes a dict, such as {'crop': 'tomato'}")
    texts = {name: "" if v is None else str(v).strip() for name, v in (settings or {}).items()}
    for name, text in texts.items():
        if name not in NAMES or len(text.splitlines()) > 1:
            raise InputError(f"--camera takes NAME=VALUE on one line, for: {', '.join(NAMES)}")
    if texts.get("rotate", "") not in ("", *ROTATIONS):
        raise InputError(f"rotate takes one of {', '.join(ROTATIONS)}, not {texts['rotate']}")
    if texts.get("resolution"):
        size_of(texts["resolution"], "resolution")
    return texts


def size_of(resolution: str, name: str) -> tuple[int, int]:
    """`name` is what the user gave it as."""
    if match := re.fullmatch(r"([1-9][0-9]{1,3})x([1-9][0-9]{1,3})", resolution):
        return int(match[1]), int(match[2])
    raise InputError(f"{name} takes a width and a height, such as 1280x720, not {resolution}")


def updated(text: str, changes: Mapping[str, str]) -> str:
    """The file's text with these values. Its other lines and its comments stay as they are."""
    if not changes:
        return text
    lines, left = (text or _HEADER).splitlines(), dict(changes)
    for at, line in enumerate(lines):
        if (found := _SETTING.fullmatch(line)) and (name := found[1].lower()) in changes:
            lines[at] = f"{name} = {changes[name]}"
            left.pop(name, None)
    lines += [f"{name} = {value}" for name, value in left.items()]
    return "".join(f"{line.rstrip()}\n" for line in lines)


def described(settings: Mapping[str, str]) -> str:
    """Without a stream's address, which may hold a password."""
    shown = {name: value for name, value in settings.items() if value}
    if re.search("[@=]|://", shown.get("source", "")):
        shown["source"] = "a stream"
    return ", ".join(f"{name} = {value}" for name, value in shown.items())
