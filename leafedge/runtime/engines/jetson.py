"""Whether this is a Jetson, and whether its JetPack is recent enough."""

import re

from leafedge.errors import InputError
from leafedge.machine import JETSON_RELEASE

_JETPACK_OF_RELEASE = {32: 4, 34: 5, 35: 5, 36: 6, 38: 7, 39: 7}
_OLDEST_RELEASE = 36
UPGRADE = "Flash JetPack 6 or 7, which run on Orin and Thor, or export for --target cpu."


def is_jetson() -> bool:
    return JETSON_RELEASE.exists()


def describe_jetpack() -> str:
    """Such as "JetPack 6 (Jetson Linux R36)". One that is too old is refused."""
    match = re.match(r"# R(\d+)", JETSON_RELEASE.read_text(errors="replace"))
    if not match:
        return "JetPack of an unknown version"
    release = int(match[1])
    name = f"Jetson Linux R{release}"
    if release in _JETPACK_OF_RELEASE:
        name = f"JetPack {_JETPACK_OF_RELEASE[release]} ({name})"
    if release < _OLDEST_RELEASE:
        raise InputError(f"{name} is too old for leafedge's TensorRT models. {UPGRADE}")
    return name
