"""Two resizes that Pillow lacks: a faster antialiased one, and one without antialiasing."""

import functools
import math
from types import ModuleType

import numpy as np
from PIL import Image

from leafedge.imaging.boxes import Xyxy
from leafedge.imaging.decode import Picture

_BAND = 8  # new rows or columns per product: more would multiply mostly zeros
# OpenBLAS spreads larger products over threads, which then spin while the model needs the cores.
_MAX_MULTIPLICATIONS = 2**18
_MIN_SURPLUS = 1.5  # sums for each new pixel, along a side; with fewer, fine detail aliases
_LARGEST_SQUARE = 16  # whose sum fits 16 bits
_MAX_COPIED_PIXELS = 1200**2  # cykooz.resizer copies its input twice, and loses on larger ones
_RADIUS = {"bilinear": 1, "bicubic": 2}
_STRIP_BYTES = 2**17  # worked on at a time, so that it stays in the CPU's cache


def shrink(picture: Picture, box: Xyxy, size: tuple[int, int], filter: str) -> np.ndarray:
    """Pillow's antialiased resize of `box` to RGB of `size`, within a level on most pixels."""
    width, height = box[2] - box[0], box[3] - box[1]
    if width * height >= _MAX_COPIED_PIXELS or not (cykooz := _cykooz()):
        return shrink_in_numpy(picture, box, size, filter)
    resized = _shrink_with(cykooz, picture, box, size, filter)
    blur = (1 - picture.reduction**-2) * size[0] * size[1] / (width * height)  # of reduced decoding
    return _sharpened(resized, blur / 14) if blur else resized


def _sharpened(pixels: np.ndarray, share: float) -> np.ndarray:
    """Adds that share, of up to 0.25, of the Laplacian to all but the outermost pixels."""
    values, row = pixels.astype(np.int16).ravel(), pixels[0].size
    inner = values[row:-row]
    edges = 4 * inner - values[: -2 * row] - values[2 * row :]
    edges -= values[row - 3 : -row - 3] + values[row + 3 : 3 - row]
    edges *= round(128 * min(share, 0.25))
    edges += 64
    edges >>= 7
    inner.reshape(-1, row)[:, 3:-3] += edges.reshape(-1, row)[:, 3:-3]
    return values.clip(0, 255, out=values).astype(np.uint8).reshape(pixels.shape)


def stretch(picture: Picture, size: tuple[int, int], filter: str) -> np.ndarray:
    """All of a small picture at `size`, larger or smaller, with antialiasing."""
    box = 0, 0, *picture.size
    if cykooz := _cykooz():
        return _shrink_with(cykooz, picture, box, size, filter)
    return resize_in_pillow(picture, box, size, filter)


def resize_in_pillow(picture: Picture, box: Xyxy, size: tuple[int, int], filter: str) -> np.ndarray:
    return np.asarray(picture.pixels.resize(size, Image.Resampling[filter.upper()], box))


def transposed(pixels: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).transpose(Image.Transpose.TRANSPOSE))


@functools.cache
def _cykooz() -> ModuleType | None:
    """It is optional, because it has no wheels for Linux on ARM."""
    try:
        import cykooz_resizer
    except ImportError:
        return None
    # glibc gives its two copies of a frame back to the system each time, which takes longer than
    # the resize. It stops once it has freed a larger block: see M_MMAP_THRESHOLD in mallopt(3).
    bytes(8 * _MAX_COPIED_PIXELS)
    return cykooz_resizer


def _shrink_with(
    cykooz: ModuleType, picture: Picture, box: Xyxy, size: tuple[int, int], filter: str
) -> np.ndarray:
    left, top, right, bottom = box
    reach = _RADIUS[filter] * max(1, (right - left) / size[0]) + 1
    x, y = max(0, int(left - reach)), max(0, int(top - reach))
    window = x, y, math.ceil(right + reach), math.ceil(bottom + reach)
    data, (width, height), layout = _bytes_of(picture, window)
    channels = len(layout)
    pixel_type = cykooz.PixelType[f"U8x{channels}"]
    curve = cykooz.FilterType["catmull_rom" if filter == "bicubic" else filter]
    # Rounding must not push the box past the pixels, which it refuses.
    sides = min(right - x, width) - (left - x), min(bottom - y, height) - (top - y)
    crop = cykooz.CropBox(left - x, top - y, *(side - 1e-6 for side in sides))
    options = cykooz.ResizeOptions(cykooz.ResizeAlg.convolution(curve), False, crop)
    source = cykooz.ImageData(width, height, pixel_type, data)
    result = cykooz.ImageData(*size, pixel_type)
    cykooz.Resizer().resize(source, result, options)
    resized = np.frombuffer(result.get_buffer(), np.uint8).reshape(size[1], size[0], channels)
    planes = [resized[..., layout.index(colour)] for colour in "RGB"]
    return picture.in_srgb(_interleaved(planes))


def _bytes_of(
    picture: Picture, window: tuple[int, int, int, int]
) -> tuple[bytes, tuple[int, int], str]:
    """What the picture has of the window, with its size and its channels as they lie in memory."""
    (left, top, right, bottom), data = window, picture.data
    if isinstance(data, Image.Image):
        part = data.crop((left, top, min(right, data.width), min(bottom, data.height)))
        return part.tobytes("raw", "RGBX"), part.size, "RGBX"
    kept = data[top:bottom, left:right]
    rows = kept.reshape(len(kept), -1).view(f"V{kept[0].size}")  # copied whole, which is faster
    return rows.tobytes(), (kept.shape[1], len(kept)), picture.layout


def shrink_in_numpy(picture: Picture, box: Xyxy, size: tuple[int, int], filter: str) -> np.ndarray:
    """As small matrix products. It reads a camera's array where it lies."""
    pixels, (width, height), (left, top, right, bottom) = picture.array, size, box
    # Squares of pixels are first added up, which is cheap, and only their sums are filtered.
    side = min(max(1, int((bottom - top) / height / _MIN_SURPLUS)), _LARGEST_SQUARE)
    old_height, old_width = (math.ceil(count / side) for count in pixels.shape[:2])
    averaged = side * picture.reduction
    tops, down = _bands(top / side, bottom / side, height, old_height, filter, averaged)
    lefts, across = _bands(left / side, right / side, width, old_width, filter, averaged)

    kept = pixels[:, lefts[0] * side : (lefts[-1] + across.shape[2]) * side]
    rows = sums_of(kept, side)
    planes = np.empty((old_height, 3, math.ceil(kept.shape[1] / side)), rows.dtype)
    for index, colour in enumerate("RGB"):
        planes[:, index] = sums_of(rows[..., picture.layout.index(colour)].T, side).T
    rows = _weigh(planes.reshape(old_height, -1), tops, down / side**2)[:height]
    starts = [each - lefts[0] for each in lefts]
    columns = _weigh(rows.reshape(height * 3, -1).T, starts, across)[:width]
    columns += 0.5
    levels = columns.clip(0, 255, out=columns).astype(np.uint8).reshape(width, height, 3)
    return picture.in_srgb(_interleaved([levels[..., index].T for index in range(3)]))


def _interleaved(planes: list[np.ndarray]) -> np.ndarray:
    pixels = np.empty((*planes[0].shape, 3), np.uint8)
    for index, plane in enumerate(planes):  # three long loops beat a short one for each pixel
        pixels[..., index] = plane
    return pixels


def sums_of(rows: np.ndarray, count: int) -> np.ndarray:
    """Each `count` rows added up. The last row stands in for any that are missing."""
    if count == 1:
        return rows
    sums = rows[::count].astype(np.uint16)
    for offset in range(1, count):
        more = rows[offset::count]
        sums[: len(more)] += more
        sums[len(more) :] += rows[-1]
    return sums


def _weigh(rows: np.ndarray, starts: list[int], weights: np.ndarray) -> np.ndarray:
    """Each band's weights times the rows from that band's start."""
    bands, new, old = weights.shape
    result = np.empty((bands, new, rows.shape[1]), np.float32)
    step = max(1, _MAX_MULTIPLICATIONS // (new * old))
    for first in range(0, rows.shape[1], step):
        part = slice(first, first + step)
        for start, band, out in zip(starts, weights, result[..., part], strict=True):
            np.matmul(band, rows[start : start + old, part].astype(np.float32, copy=False), out=out)
    return result.reshape(bands * new, -1)


@functools.lru_cache(maxsize=16)
def _bands(
    start: float, end: float, count: int, available: int, filter: str, averaged: int
) -> tuple[list[int], np.ndarray]:
    """Each band's first old pixel, and its weights: a row for each new pixel.

    An old pixel that is the mean of `averaged` original ones gets the mean of their weights, and
    a little sharpening undoes the blur of both means.
    """
    step = (end - start) / count
    scale, sharpening = max(step, 1), (1 - averaged**-2) / 10
    reach = _RADIUS[filter] * scale + 1.5 * (averaged > 1)
    span = min(math.ceil((_BAND - 1) * step + 2 * reach) + 1, available)
    new = np.arange(math.ceil(count / _BAND) * _BAND).clip(max=count - 1).reshape(-1, _BAND)
    centres = start + (new + 0.5) * step
    firsts = (centres[:, 0] - reach + 0.5).astype(int).clip(0, available - span)
    old = firsts[:, None] + np.arange(-1, span + 1) + 0.5
    originals = (np.arange(averaged) + 0.5) / averaged - 0.5
    offsets = (old[:, None] - centres[..., None])[..., None] + originals
    curve = _kernel(np.abs(offsets) / scale, filter).mean(3)
    weights = curve[..., 1:-1] - sharpening * np.diff(curve, 2)
    return firsts.tolist(), (weights / weights.sum(2, keepdims=True)).astype(np.float32)


def _kernel(distance: np.ndarray, filter: str) -> np.ndarray:
    x = distance.clip(max=_RADIUS[filter])
    if filter == "bilinear":
        return 1 - x
    return np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((-0.5 * x + 2.5) * x - 4) * x + 2)


def plain_bilinear(
    pixels: np.ndarray,
    frame: tuple[float, float, float, float],
    width: int,
    height: int,
    layout: str = "RGB",
) -> np.ndarray:
    """Resize `frame` (left, top, width, height) as OpenCV's INTER_LINEAR does, within a level.

    `layout` names the channels of `pixels`. The result is RGB.
    """
    if frame == (0, 0, width, height) and pixels.shape == (height, width, 3) and layout == "RGB":
        return pixels
    above, below, down = _neighbours(frame[1], frame[3], height, pixels.shape[0])
    before, after, across = _neighbours(frame[0], frame[2], width, pixels.shape[1])
    colours = [layout.index(colour) for colour in "RGB"]
    before, after = ((len(layout) * each[:, None] + colours).ravel() for each in (before, after))
    across = across.repeat(3)
    rows, resized = pixels.reshape(len(pixels), -1), np.empty((height, width * 3), np.uint8)
    step = max(1, _STRIP_BYTES // rows.shape[1])
    for top in range(0, height, step):
        strip = slice(top, top + step)
        part = _blend(rows[above[strip]], rows[below[strip]], down[strip, None])
        resized[strip] = _blend(part.take(before, 1), part.take(after, 1), across)
    return resized.reshape(height, width, 3)


def _neighbours(
    start: float, length: float, count: int, available: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each new pixel, the two old ones around its centre, and the second's share in 256ths."""
    centres = (start + (np.arange(count) + 0.5) * length / count - 0.5).clip(0, available - 1)
    first = centres.astype(np.intp)
    share = np.rint((centres - first) * 256).astype(np.uint16)
    return first, np.minimum(first + 1, available - 1), share


def _blend(first: np.ndarray, second: np.ndarray, share: np.ndarray) -> np.ndarray:
    if not share.any():
        return first
    if (share == 128).all():  # halving, as from 720p to 640 pixels: the mean, without widening
        return (first | second) - ((first ^ second) >> 1)
    total = first * (256 - share)
    total += second * share
    total += 128
    total >>= 8
    return total.astype(np.uint8)
