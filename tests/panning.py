"""A hand-held camera that pans along a wide picture."""

import numpy as np


def path(length, step, pauses=(), pause_frames=0, shake=3, seed=0):
    """The left and top of each frame. It stops once at each of `pauses`, and always shakes."""
    lefts = np.arange(0, length + 1, step, dtype=float)
    stops = np.searchsorted(lefts, pauses).clip(max=len(lefts) - 1)
    lefts = np.sort(np.r_[lefts, lefts[stops].repeat(pause_frames)])
    jolts = np.random.default_rng(seed).normal(0, shake, (len(lefts), 2))
    return np.c_[lefts, np.zeros(len(lefts))] + jolts


def frame_at(pixels, corner, size):
    """The picture's edge is repeated where the camera shakes beyond it."""
    left, top = map(round, corner)
    rows = np.arange(top, top + size[1]).clip(0, len(pixels) - 1)
    left = min(max(left, 0), pixels.shape[1] - size[0])
    return pixels[rows, left : left + size[0]]
