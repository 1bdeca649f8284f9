"""Recognises two shots of one leaf, between which the camera moved, turned or zoomed.

A keypoint is a blob in the photo, described by the turned and scaled patch around it. Two photos
show the same thing if one shift, turn and zoom carries enough keypoints onto their matches.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from leafedge._support.linear import unit_rows

_SIDE, _COUNT = 96, 64
_SIGMAS = 1.1 * 2 ** (np.arange(7) / 3)
_STEPS = 1.6 * (np.arange(6) - 2.5)
_PATCH = (_STEPS + 1j * _STEPS[:, None]).ravel()  # in sigmas. A point is x + iy.
_KEYPOINT = np.dtype([("xy", "u1", 2), ("patch", "i1", len(_PATCH))])
_MIN_COSINE = 0.8  # between matching patches
_TOLERANCE = 0.025 * _SIDE
_MAX_ZOOM = 2
_PROPOSERS = np.triu_indices(10, 1)  # each pair of the best matches proposes a movement
# Leaves that are laid on one table share its keypoints, so some must be where the leaf is.
_MIDDLE, _MIN_IN_MIDDLE = 0.18 * _SIDE, 2

_pixels = np.arange(_SIDE)
_BLURS = np.exp(-np.square((_pixels[:, None] - _pixels) / _SIGMAS[:, None, None]) / 2)
_BLURS = (_BLURS / _BLURS.sum(2, keepdims=True)).round(6).astype(np.float32)
_WINDOW = np.outer(*[np.sin(np.pi * (_pixels + 0.5) / _SIDE)] * 2)


def find_keypoints(grey: Image.Image) -> bytes:
    """The strongest peaks of the difference of Gaussians, favouring the middle of the photo."""
    square = ImageOps.fit(grey, (_SIDE, _SIDE), Image.Resampling.BILINEAR)
    blurred = _BLURS @ np.asarray(square, np.float32) @ _BLURS.transpose(0, 2, 1)
    strength = np.abs(np.diff(blurred, axis=0))
    nearby = np.pad(strength, 1)
    for _ in range(3):
        nearby = np.maximum(np.maximum(nearby[:-2], nearby[2:]), nearby[1:-1]).transpose(1, 2, 0)
    peaks = np.where(strength == nearby, strength * _WINDOW, 0)
    best = np.argpartition(-peaks.ravel(), _COUNT)[:_COUNT, None]
    level, y, x = np.unravel_index(best, peaks.shape)

    def patches(angles: np.ndarray | float) -> np.ndarray:
        points = x + 1j * y + _SIGMAS[level] * _PATCH * np.exp(1j * angles)
        row, column = (
            each.round().astype(int).clip(0, _SIDE - 1) for each in (points.imag, points.real)
        )
        values = blurred[level, row, column]
        return values - values.mean(1, keepdims=True)

    towards_light = np.angle(patches(0) @ np.where(abs(_PATCH) < 1.2 * _STEPS[-1], _PATCH, 0))
    found = np.zeros(_COUNT, _KEYPOINT)
    found["xy"] = np.hstack([x, y])
    is_real = peaks[level, y, x] > 0.1  # of a grey level: a blank photo has only rounding errors
    found["patch"] = np.rint(127 * unit_rows(patches(towards_light[:, None])) * is_real)
    return found.tobytes()


def shared_keypoints(photo: bytes, others: Sequence[bytes]) -> np.ndarray:
    """For each of the others, how many of the photo's keypoints one movement carries to it."""
    found = np.frombuffer(b"".join([photo, *others]), _KEYPOINT).reshape(-1, _COUNT)
    points = (found["xy"] - _SIDE / 2) @ np.array([1, 1j])
    patches = found["patch"] / np.float32(127)
    cosines = patches[0] @ patches[1:].transpose(0, 2, 1)
    best, each = cosines.argmax(2), np.arange(len(others))[:, None]
    is_mutual = cosines.argmax(1)[each, best] == np.arange(_COUNT)
    scores = cosines.max(2) * is_mutual
    order = np.argsort(-scores, kind="stable")[:, : _COUNT // 2]
    ours, theirs = points[0][order][:, None], points[1:][each, best[each, order]][:, None]
    is_match = scores[each, order][:, None] > _MIN_COSINE

    (a, b), (to_a, to_b) = ([side[:, 0, at, None] for at in _PROPOSERS] for side in (ours, theirs))
    zoom = (to_b - to_a) / (b - a + 1e-9)  # its angle is the turn
    agrees = is_match & (abs((ours - a) * zoom + to_a - theirs) < _TOLERANCE)
    agrees &= (abs(zoom) < _MAX_ZOOM) & (abs(zoom) > 1 / _MAX_ZOOM)
    is_central = np.minimum(abs(ours), abs(theirs)) < _MIDDLE
    return (agrees.sum(2) * ((agrees & is_central).sum(2) >= _MIN_IN_MIDDLE)).max(1)
