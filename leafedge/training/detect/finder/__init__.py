"""leafedge's own detector. It ships trained on leaves, and learns a user's boxes from there."""

import math
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from leafedge._support.errors import InputError
from leafedge.formats.run import WEIGHTS_FILE
from leafedge.training.detect.finder.epochs import fit
from leafedge.training.detect.finder.network import STRIDES, FinderNetwork
from leafedge.training.detect.job import Job, Learned
from leafedge.training.detect.recipes import FINDER

LICENCE = "Apache-2.0"


def train(job: Job) -> Learned:
    torch.manual_seed(job.seed)
    network = FinderNetwork(len(job.labels))
    if start := job.recipe.starting_run:
        _start_from(start, network, len(job.labels))
    fit(network, job)
    # Its outputs are laid out as a YOLO's, so every runtime and app decodes them alike.
    arguments, size = {"classes": len(job.labels)}, (job.recipe.size, job.recipe.size)
    return Learned(FINDER, FINDER, network, arguments, job.labels, size, STRIDES[-1], "yolo_nms")


def build(arguments: dict[str, Any]) -> nn.Module:
    return FinderNetwork(**arguments)


def for_export(network: nn.Module, decoder: str, size: tuple[int, int]) -> nn.Module:
    return deepcopy(network).cpu().eval()


def _start_from(run: Path, network: FinderNetwork, classes: int) -> None:
    """Every new class starts with an equal share of the score that the old ones had."""
    try:
        weights = load_file(run / WEIGHTS_FILE)
        for name, values in weights.items():
            if name.startswith("head.classes"):
                shift = math.log(len(values) / classes) if name.endswith("bias") else 0
                weights[name] = values.mean(0).expand(classes, *values.shape[1:]) + shift
        network.load_state_dict(weights)
    except (OSError, RuntimeError, SafetensorError) as error:
        raise InputError(f"--weights {run} is not a run of --model {FINDER}") from error
