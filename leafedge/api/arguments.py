"""Checks what the API's functions are given, and turns it into the lower layers' options."""

import math
import os
import re
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, TypedDict

from leafedge._support.errors import InputError
from leafedge.data.options import DataOptions
from leafedge.runtime.options import SMALLEST_TILE, AnswerOptions

StrPath = str | os.PathLike[str]
Paths = StrPath | Iterable[StrPath]
Names = str | Iterable[str]

INTERPOLATIONS = ("bilinear", "bicubic", "opencv")


class Reading(TypedDict, total=False):
    """The keywords that say how to read a dataset, in every function that takes one."""

    crop: str | None
    healthy: Names
    labels: StrPath | None
    data_format: str | None
    image_column: str | None
    label_column: str | None
    crop_column: str | None
    encoding: str | None


def optional_path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


def path_strings(paths: Paths, required: str | None = None) -> tuple[str, ...]:
    """One path or several. `required` names what there must be at least one of."""
    several = [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())
    if required and not several:
        raise InputError(f"give at least one {required}")
    return tuple(os.fspath(path) for path in several)


def check_choice(flag: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{flag} must be one of {', '.join(choices)}, not {value!r}")


def check_number(flag: str, value: Any, kind: Any, low: float, high: float = math.inf) -> None:
    """None is accepted, because it means that the flag was not given."""
    if value is not None and not (isinstance(value, kind) and low <= value <= high):
        noun = "a whole number" if kind is int else "a number"
        limits = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{flag} needs {noun} {limits}, not {value!r}")


def check_resizing(resize: int | str | None, interpolation: str | None) -> None:
    if resize is not None and not re.fullmatch(r"stretch|crop|[1-9]\d{0,3}", str(resize)):
        raise InputError(f"--resize {resize}: write stretch, crop or a side in pixels, such as 256")
    if interpolation is not None:
        check_choice("--interpolation", interpolation, INTERPOLATIONS)


def check_apart(*outputs: Path | None, inputs: Iterable[Path]) -> None:
    """Refuses an output that is an input, lies in one or holds one."""
    for source in map(Path.resolve, inputs):
        for output in map(Path.resolve, filter(None, outputs)):
            if output.is_relative_to(source) or source.is_relative_to(output):
                raise InputError(
                    f"writing {output} would change the input, {source}. Choose another --out."
                )


def data_options(reading: Mapping[str, Any], **choices: Any) -> DataOptions:
    """`choices` are the other fields of `DataOptions` that the caller offers."""
    if unknown := sorted(reading.keys() - Reading.__optional_keys__):
        raise TypeError(
            f"unexpected keyword argument {unknown[0]!r}. "
            f"The keywords for reading data are: {', '.join(Reading.__annotations__)}"
        )
    choices |= reading
    labels, healthy = choices.pop("labels", None), choices.pop("healthy", None)
    choices["format"] = choices.pop("data_format", None)
    if labels is not None and not Path(labels).is_file():
        raise InputError(f"--labels {labels} is not a file")
    for name in ("seed", "fold"):
        if not isinstance(choices.get(name, 0), int):
            raise InputError(f"--{name} needs a whole number, not {choices[name]!r}")
    names = [healthy] if isinstance(healthy, str) else () if healthy is None else healthy
    if not isinstance(names, Iterable):
        raise InputError(f"--healthy needs the name of a class, as text, not {healthy!r}")
    return DataOptions(labels=optional_path(labels), healthy=tuple(map(str, names)), **choices)


def overrides_of(settings: Mapping[str, Any] | None, **flags: Any) -> dict[str, Any]:
    """A setting's own flag wins over `--set`."""
    if not isinstance(settings, Mapping | None):
        raise InputError(f"set takes a dict, such as {{'batch_size': 16}}, not {settings!r}")
    given = {**(settings or {}), **{name: v for name, v in flags.items() if v is not None}}
    return {name: os.fspath(v) if isinstance(v, os.PathLike) else v for name, v in given.items()}


def answer_options(
    min_confidence: float | None,
    min_score: float | None,
    iou: float | None,
    max_boxes: int | None,
    tile: bool | None,
    tile_size: int | None,
    then: StrPath | None,
    no_site_check: bool = False,
    leaves: bool | None = None,
) -> AnswerOptions:
    check_number("--min-confidence", min_confidence, Real, 0, 1)
    check_number("--min-score", min_score, Real, 0, 1)
    check_number("--iou", iou, Real, 0, 1)
    check_number("--max-boxes", max_boxes, int, 1)
    check_number("--tile-size", tile_size, int, SMALLEST_TILE)
    if tile is False and tile_size:
        raise InputError("--no-tile and --tile-size contradict each other")
    return AnswerOptions(
        min_score,
        iou,
        max_boxes,
        tile_size or tile,
        optional_path(then),
        min_confidence,
        site_check=not no_site_check,
        leaves=leaves,
    )


def width_and_height(size: int | str | tuple[int, int] | None) -> tuple[int, int] | None:
    if size is None:
        return None
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    if not (match := re.fullmatch(r"([1-9]\d{0,3})(?:[xX]([1-9]\d{0,3}))?", text)):
        raise InputError(f"--size {text}: write WIDTHxHEIGHT, such as 640x384")
    return int(match[1]), int(match[2] or match[1])
