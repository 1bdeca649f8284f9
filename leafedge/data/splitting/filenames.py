"""What a photo's name gives away: the photo it was made from, its shot number and its time."""

import re
from contextlib import suppress
from datetime import datetime, timezone

from leafedge.imaging.file_types import IMAGE_SUFFIXES

_DERIVED = re.compile(
    r"""(
        (_(jpe?g|png|bmp|webp))?\.rf\.[0-9a-z]{32}    # Roboflow
        | _(new)?\d{1,3}deg(flip(lr|tb))?             # New Plant Diseases
        | _new(flip(lr|tb)|pixel\d+|grr|ggr)
        | _final_masked                               # PlantVillage's segmented photos
        | [ _-]+(flip(ped|lr|tb|h|v)?|[hv]flip|mirror(ed)?|rot(ated?)?[_-]?\d+|rotated
                 |aug(mented)?\d*([_-]\d+)*|copy(\ \d+|\ \(\d+\))?)
    )+$""",
    re.VERBOSE,
)
_AUGMENTOR = re.compile(
    r"(?P<folder>.*?)_original_(?P<file>.+)_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
_DATE_AND_TIME = re.compile(
    r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?:[ _t-]| at )?(\d\d)[-_.:]?(\d\d)[-_.:]?(\d\d)"
)
_DATE = re.compile(r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?!\d)")
_UNIX_TIME = re.compile(r"(?:img[_-]?)?(1[2-9]\d{8})(\d{3})?")
_SHOT = re.compile(r"(.*?)(?<![\d.])(\d{1,7})(?:\.\d{1,2})?(\)?)")
_HASH = re.compile(r"[0-9a-f-]{16,}")
_PLANTVILLAGE = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}___|rs_rust \d")


def stem_of(name: str) -> str:
    file = name.rpartition("/")[2].lower()
    stem, dot, suffix = file.rpartition(".")
    return stem if dot + suffix in IMAGE_SUFFIXES else file


def original_stem(name: str) -> str:
    """The stem without what an augmenting tool added."""
    return _DERIVED.sub("", stem_of(augmentor_source(name) or name))


def augmentor_source(name: str) -> str | None:
    """`<folder>/<photo>` in lower case, from Augmentor's `<folder>_original_<photo>_<uuid>`."""
    match = _AUGMENTOR.fullmatch(stem_of(name))
    return match and (augmentor_source(match["file"]) or f"{match['folder']}/{match['file']}")


def shot_number(name: str) -> tuple[str, int] | None:
    """The series and the number, as in `IMG_0413` or `<uuid>___RS_HL 1735`."""
    stem = original_stem(name).rpartition("___")[2]
    match = None if _HASH.fullmatch(stem) else _SHOT.fullmatch(stem)
    return (match[1], int(match[2])) if match else None


def is_of_plantvillage(name: str) -> bool:
    return bool(_PLANTVILLAGE.match(stem_of(name)))


def time_in_name(name: str) -> float | None:
    """Seconds since 1970, from `IMG_20210422_072709` or `1619076429603`."""
    stem = original_stem(name)
    if match := _UNIX_TIME.fullmatch(stem):
        return int(match[1]) + int(match[2] or 0) / 1000
    return _moment(_DATE_AND_TIME.search(stem))


def date_in_path(name: str) -> float | None:
    """Midnight of a date in the name or in one of its folders."""
    return _moment(_DATE.search(name))


def _moment(match: re.Match[str] | None) -> float | None:
    if match:
        year, month, day, hour, minute, second = (*map(int, match.groups()), 0, 0, 0)[:6]
        with suppress(ValueError):
            return datetime(year, month, day, hour, minute, second, 0, timezone.utc).timestamp()
    return None
