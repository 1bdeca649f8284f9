"""A label that repeats its name as initials, as in `Common Rust (CR)`."""

import re
from collections import defaultdict
from collections.abc import Collection

from leafedge.formats.taxonomy.labels import spelling, words

_IN_BRACKETS = re.compile(r"[(\[]([A-Za-z]{2,6})[)\]]")


def without_initials(names: Collection[str]) -> dict[str, str]:
    """Each name without them, unless they are all that tells it from another."""
    short = {name: _shortened(name) for name in names}
    longer = defaultdict(set)
    for name in names:
        if short[name] != name:
            longer[spelling(short[name])].add(spelling(name))
    return {name: name if len(longer[spelling(rest)]) > 1 else rest for name, rest in short.items()}


def _shortened(name: str) -> str:
    if not (found := _IN_BRACKETS.search(name)):
        return name
    rest = f"{name[: found.start()]} {name[found.end() :]}"
    # A virus's letters have small ones among them, as in ToMV. A word in brackets has no capitals.
    letters = re.sub("[a-z]", "", found[1]).lower()
    initials = "".join(word[0] for word in words(rest))
    if found[1].islower() and initials.endswith(found[1]):
        return rest
    # Either may have more letters, such as the crop's.
    fewer, more = sorted((letters, initials), key=len)
    return rest if len(fewer) > 1 and re.search(".*".join(map(re.escape, fewer)), more) else name
