"""Box geometry. A box is (left, top, right, bottom) in pixels."""

from collections.abc import Sequence

Xyxy = tuple[float, float, float, float]


def enclosing(xs: Sequence[float], ys: Sequence[float]) -> Xyxy:
    return min(xs), min(ys), max(xs), max(ys)


def scaled(box: Xyxy, x: float, y: float) -> Xyxy:
    return box[0] * x, box[1] * y, box[2] * x, box[3] * y


def clipped(box: Xyxy, size: tuple[int, int]) -> Xyxy:
    left, top, right, bottom = (
        float(min(max(value, 0), limit)) for value, limit in zip(box, size * 2, strict=True)
    )
    return left, top, right, bottom


def turned_upright(box: Xyxy, orientation: int, upright_size: tuple[int, int]) -> Xyxy:
    """Move a box drawn on the stored pixels to the picture with its EXIF orientation undone."""
    left, top, right, bottom = box
    width, height = upright_size
    if orientation > 4:
        left, top, right, bottom = top, left, bottom, right
    if orientation in (2, 3, 6, 7):
        left, right = width - right, width - left
    if orientation in (3, 4, 7, 8):
        top, bottom = height - bottom, height - top
    return left, top, right, bottom
