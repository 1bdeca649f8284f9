"""Adapted head: linear layers on a network's `features`, which replace its head for some crops."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from leafedge._support.errors import InputError

ADAPTED_HEAD_FILE = "adapted-head.bin"


@dataclass(frozen=True)
class AdaptedHead:
    """The file holds these arrays in this order, as little-endian float32, row by row.

    Rows follow the adapted crops, or those of the model's labels that belong to them.
    """

    crop_weights: np.ndarray  # logits against every other crop, whose logit is 0
    crop_bias: np.ndarray
    label_weights: np.ndarray  # logits within each crop, with its temperature divided out
    label_bias: np.ndarray
    scale: np.ndarray  # familiarity is the cosine of features * scale and a prototype, plus offset
    prototypes: np.ndarray
    familiarity_offset: np.ndarray

    def to_bytes(self) -> bytes:
        return b"".join(array.astype("<f4").tobytes() for array in vars(self).values())

    @staticmethod
    def load(path: Path, crops: int, labels: int, width: int) -> "AdaptedHead":
        layers = [(crops, width), (crops,), (labels, width), (labels,)]
        shapes = [*layers, (width,), (labels, width), (labels,)]
        values, ends = np.fromfile(path, "<f4"), np.cumsum([math.prod(each) for each in shapes])
        if len(values) != ends[-1]:
            raise InputError(f"{path} does not fit the bundle's labels. Copy the bundle again.")
        return AdaptedHead(*map(np.reshape, np.split(values, ends[:-1]), shapes))
