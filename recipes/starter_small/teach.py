"""Runs `starter-large` once on each photo, and keeps its features and its patch tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file, save
from torch import Tensor
from torch.nn import functional

from leafedge._support.progress import track
from leafedge.formats.files import write_atomically
from leafedge.formats.manifest import Photo
from leafedge.formats.run import WEIGHTS_FILE, read_run
from leafedge.runtime import starters
from leafedge.training.classify.features import open_photo
from leafedge.training.classify.heads import Head
from leafedge.training.runs import load_run

TEACHER = starters.FOLDER / starters.LARGE
SIDE, PATCHES = 256, 16
FEATURE_WIDTH, TOKEN_WIDTH = 512, 256
BLOCKS = [-9, -1]  # those that the teacher's head reads


@torch.inference_mode()
def teach(photos: Sequence[Photo], folder: Path) -> None:
    """Writes one file for each photo that has none yet."""
    missing = [photo for photo in photos if not (folder / photo.id).exists()]
    if not missing:
        return
    folder.mkdir(parents=True, exist_ok=True)
    encoder = load_run(TEACHER)[1].encoder
    backbone = encoder.backbone.bfloat16()
    for start in track(range(0, len(missing), 4), "running the teacher", unit="batch"):
        batch = missing[start : start + 4]
        pixels = encoder.normalise(torch.from_numpy(np.stack([stretched(each) for each in batch])))
        middle, last = backbone.forward_intermediates(
            pixels.bfloat16(), indices=BLOCKS, norm=True, output_fmt="NLC", intermediates_only=True
        )
        features = torch.cat([backbone.attn_pool(last).float(), middle.float().mean(1)], 1)
        for photo, row, tokens in zip(batch, features, middle, strict=True):
            write_atomically(folder / photo.id, save({"features": row, "tokens": tokens}))


def stretched(photo: Photo) -> Image.Image:
    return open_photo(photo, SIDE).pixels.resize((SIDE, SIDE), Image.Resampling.BICUBIC)


@dataclass(frozen=True)
class Targets:
    """What the teacher made of each photo. The rows of a photo that it did not see are zero."""

    is_taught: Tensor
    logits: Tensor
    features: Tensor
    tokens: Tensor  # photos, channels, rows, columns


@torch.no_grad()
def read_targets(photos: Sequence[Photo], folder: Path) -> Targets:
    is_taught = torch.tensor([(folder / photo.id).exists() for photo in photos])
    files = [folder / photo.id for photo in photos if (folder / photo.id).exists()]
    features = torch.stack([load_file(file)["features"] for file in files])
    run = read_run(TEACHER)
    head = Head(features.shape[1], run.model.labels, run.architecture.head)
    weights = load_file(TEACHER / WEIGHTS_FILE)
    head.load_state_dict({name.removeprefix("head."): each for name, each in weights.items()})

    def with_zeros(rows: Tensor) -> Tensor:
        return rows.new_zeros(len(photos), *rows.shape[1:]).index_put_((is_taught,), rows)

    standard = head.standardise(features)
    return Targets(
        is_taught,
        logits=with_zeros(head.logits(standard)["logits"] / run.model.trust.temperature),
        features=with_zeros(_reduction(standard, FEATURE_WIDTH)(standard)),
        tokens=with_zeros(_reduced_tokens(files)),
    )


def _reduced_tokens(files: Sequence[Path]) -> Tensor:
    """Less the mean of each place in the picture, which a student that sees crops cannot know."""
    sample = torch.stack([load_file(file)["tokens"] for file in files[::8]]).float()
    by_place = sample.mean(0)
    reduce = _reduction((sample - by_place).flatten(0, 1)[::5], TOKEN_WIDTH)
    tokens = torch.stack([reduce(load_file(file)["tokens"] - by_place).half() for file in files])
    return tokens.unflatten(1, (PATCHES, PATCHES)).permute(0, 3, 1, 2)


def _reduction(rows: Tensor, width: int) -> Callable[[Tensor], Tensor]:
    """To the main components, half whitened, so that a lesion counts beside the kind of scene."""
    centre = rows.mean(0)
    variances, axes = torch.linalg.eigh(rows.T.cov())
    matrix = axes[:, -width:] * variances[-width:] ** -0.25
    return lambda each: functional.normalize((each - centre) @ matrix, dim=-1)
