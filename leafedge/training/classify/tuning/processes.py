"""One training process, or several under torchrun."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed

from leafedge._support.errors import InputError
from leafedge.training.device import best_device


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def from_first(self, value: float) -> float:
        """The first process's value, so that all of them take the same decision."""
        if self.count == 1:
            return value
        shared = torch.tensor([value], dtype=torch.float64, device=self.device)
        distributed.broadcast(shared, 0)
        return shared.item()


@contextmanager
def joined_processes(device_name: str) -> Iterator[Processes]:
    is_alone = int(os.environ.get("WORLD_SIZE", 1)) == 1 or "LOCAL_RANK" not in os.environ
    device = best_device(device_name) if is_alone else _device_of_rank(device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if is_alone:
        yield Processes(device)
        return
    # The others wait while the first validates, which takes long on a large dataset.
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=timedelta(hours=2))
    if distributed.get_rank():
        logging.getLogger("leafedge").setLevel(logging.ERROR)
    try:
        yield Processes(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def _device_of_rank(name: str) -> torch.device:
    """No process gives way to the CPU, because the others would wait for it on their GPUs."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(
            "under torchrun, --device takes auto, cpu or cuda. "
            "Choose the GPUs with CUDA_VISIBLE_DEVICES."
        )
    on_gpu = name == "cuda" or (name == "auto" and torch.cuda.is_available())
    return best_device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
