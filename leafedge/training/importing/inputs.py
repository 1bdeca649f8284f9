"""How a classifier from elsewhere is fed: by its own metadata and the user's flags."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product, starmap
from typing import Any

import numpy as np
from PIL import Image

from leafedge._support.errors import InputError
from leafedge.imaging.normalisation import Channels
from leafedge.imaging.preprocess import IMPLEMENTED, Preprocessing
from leafedge.training.importing.options import ImportOptions

log = logging.getLogger(__name__)

Transform = Callable[[Image.Image], Any]  # a library's own, to an array of (3, height, width)
UNIT_PIXELS: dict[str, Any] = {"mean": (0.0,) * 3, "std": (1.0,) * 3}  # from 0 to 1
RAW_PIXELS: dict[str, Any] = {"mean": (0.0,) * 3, "std": (1 / 255,) * 3}  # from 0 to 255
SIDES = range(16, 2049)
# Photos of up to twice this are decoded in full, as the libraries do.
_MIN_DECODED_SIDE = 512
_TEST_SHAPES = ((1.7, 1.2), (1.15, 1.5), (1.33, 1.1))  # as shares of the input's width and height
_MAX_ERROR = 1.0  # mean, in levels of 255


@dataclass(frozen=True)
class Stated:
    """What a model's metadata says of its input."""

    size: tuple[int, int] | None = None
    mean: Channels | None = None  # for pixels from 0 to 1, in the model's order of channels
    std: Channels | None = None
    bgr: bool = False
    resizing: Preprocessing | None = None
    resizes_otherwise: bool = False  # in a way that leafedge lacks
    usual: "Stated | None" = None  # for its architecture, which this model need not follow


@dataclass(frozen=True)
class Input:
    preprocessing: Preprocessing
    mean: Channels
    std: Channels
    bgr: bool


def observe(transform: Transform) -> Stated:
    """What a library's own transform does, found by running it.

    Each library and each of its releases reads the same settings in its own way, and a wrong
    reading would give plausible answers.
    """

    def run(image: Image.Image) -> np.ndarray:
        return np.asarray(transform(image), np.float64)

    black, white, red = (run(Image.new("RGB", (300, 200), c)) for c in ("black", "white", "red"))
    height, width = black.shape[1:]
    low, high, reddest = (each[:, height // 2, width // 2] for each in (black, white, red))
    bgr = bool((reddest - low).argmax() == 2)
    mean, std = (tuple(each.round(7).tolist()) for each in (-low / (high - low), 1 / (high - low)))
    if run(Image.new("RGB", (200, 300))).shape != black.shape:
        return Stated(None, mean, std, bgr, resizes_otherwise=True)

    @cache
    def case(across: int, down: int) -> tuple[np.ndarray, np.ndarray]:
        noise = np.random.default_rng(0).integers(64, 192, (down, across, 3), np.uint8)
        levels = 255 * (run(Image.fromarray(noise)).transpose(1, 2, 0) - low) / (high - low)
        return noise, levels[..., ::-1] if bgr else levels

    def matches(resizing: Preprocessing) -> bool:
        sizes = [(int(across * width), int(down * height)) for across, down in _TEST_SHAPES]
        # The two roundings of the crop's offset differ at only one width in four.
        sizes += [(resizing.short_side + more, resizing.short_side) for more in range(4)]
        cases = starmap(case, sizes)
        return all(np.abs(resizing.load(given) - made).mean() < _MAX_ERROR for given, made in cases)

    found = next(filter(matches, _resizings(width, height)), None)
    return Stated((width, height), mean, std, bgr, found, resizes_otherwise=not found)


def _resizings(width: int, height: int) -> Iterator[Preprocessing]:
    side, values = max(width, height), IMPLEMENTED["center_crop"]
    yield Preprocessing.whole("stretch", width, height)
    modes: Any = ("center_crop", "stretch_crop")
    for short_side, mode, filter, rounding in product(
        range(side, side * 3 // 2 + 32), modes, values["filter"], values["rounding"]
    ):
        yield Preprocessing(width, height, short_side, filter, mode, rounding=rounding)


def settle(model: str, own: Stated, options: ImportOptions) -> Input:
    """A flag overrides the metadata. What neither gives is asked for."""
    size, mean, std = options.size or own.size, options.mean or own.mean, options.std or own.std
    if not (size and mean and std):
        raise _unstated(model, {"--size": size, "--mean": mean, "--std": std}, own.usual)
    if not all(side in SIDES for side in size):
        raise InputError(
            f"the input's width and height must be from {SIDES[0]} to {SIDES[-1]} pixels. Check "
            "--size."
        )
    resizing = _resizing(model, size, own, options)
    decoded = max(_MIN_DECODED_SIDE, 2 * resizing.short_side)
    bgr = own.bgr if options.bgr is None else options.bgr
    settled = Input(replace(resizing, min_decoded_side=decoded), mean, std, bgr)
    log.info(f"input: {_as_flags(settled)}")
    if not own.resizing and not options.resize:
        log.warning(
            f"{model} does not say how photos are resized, so this assumes "
            f"{_resizing_flags(resizing)}. If it was trained otherwise, give --resize."
        )
    return settled


def _resizing(
    model: str, size: tuple[int, int], own: Stated, options: ImportOptions
) -> Preprocessing:
    if own.resizes_otherwise and not options.resize:
        raise InputError(
            f"{model} resizes photos in a way that leafedge does not support. Choose the closest "
            "way with --resize and --interpolation in `leafedge import`. Its answers may then "
            "differ a little."
        )
    (width, height), side = size, max(size)
    stretch = Preprocessing(width, height, side, "bilinear", "stretch_crop")
    base = own.resizing or (own.usual and own.usual.resizing) or stretch
    short_side = int(base.short_side * side / max(base.width, base.height) + 1e-6)
    resizing = replace(base, width=width, height=height, short_side=short_side)
    if options.resize == "stretch":
        resizing = replace(stretch, filter=base.filter)
    elif options.resize:
        short_side = side if options.resize == "crop" else int(options.resize)
        if not side <= short_side <= 2 * side:
            raise InputError(f"--resize {short_side}: the side must be from {side} to {2 * side}")
        rounding = (base if base.antialias else stretch).rounding
        resizing = Preprocessing(width, height, short_side, base.filter, rounding=rounding)
    if options.interpolation == "opencv":
        if resizing.mode == "center_crop" or resizing.short_side != side:
            raise InputError("--interpolation opencv works only with --resize stretch")
        return Preprocessing.whole("stretch", width, height)
    filter: Any = options.interpolation or resizing.filter
    return replace(resizing, filter=filter)


def _unstated(model: str, values: dict[str, Any], usual: Stated | None) -> InputError:
    missing = [flag for flag, value in values.items() if not value]
    example = (
        f" The defaults for this architecture are --size {usual.size[0]} --mean "
        f"{_numbers(usual.mean)} --std {_numbers(usual.std)}."
        if usual and usual.size and usual.mean and usual.std
        else (
            " For pixels from 0 to 1, give --mean 0 --std 1. For pixels from 0 to 255, give "
            "--mean 0 --std 1/255."
        )
    )
    return InputError(
        f"{model} does not say how its input is prepared. Give `leafedge import` "
        f"{', '.join(missing)}, as in training.{example if missing != ['--size'] else ''}"
    )


def _as_flags(settled: Input) -> str:
    shape = settled.preprocessing
    return (
        f"--size {shape.width}x{shape.height} {_resizing_flags(shape)} "
        f"--mean {_numbers(settled.mean)} --std {_numbers(settled.std)}{' --bgr' * settled.bgr}"
    )


def _resizing_flags(shape: Preprocessing) -> str:
    how = shape.short_side if shape.mode == "center_crop" else "stretch"
    return f"--resize {how} --interpolation {shape.filter if shape.antialias else 'opencv'}"


def _numbers(values: Channels) -> str:
    return ",".join(f"{value + 0:.4g}" for value in values)
