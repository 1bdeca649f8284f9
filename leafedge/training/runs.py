"""A run's folder: where it goes, writing it, and reading its weights."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from leafedge._support.errors import InputError
from leafedge.data.duplicates.fingerprints import join_fingerprints, pack_fingerprints
from leafedge.data.sources import refuse_writing_into
from leafedge.formats.features import FEATURES_FILE, FeatureSample
from leafedge.formats.files import check_writable
from leafedge.formats.folders import check_replaceable, staged_folder
from leafedge.formats.manifest import MANIFEST_FILE, Manifest
from leafedge.formats.run import (
    FINGERPRINTS_FILE,
    RUN,
    RUN_FILE,
    RUNS_FOLDER,
    WEIGHTS_FILE,
    Run,
    read_run,
)
from leafedge.training.classify.backbones import create_backbone
from leafedge.training.classify.model import Classifier, Encoder
from leafedge.training.importing.network import open_imported
from leafedge.training.settings import PRETRAINED, RANDOM


def check_destination(data: Sequence[str], out: Path | None) -> None:
    refuse_writing_into(data, out or RUNS_FOLDER)
    if out:
        check_replaceable(out, "run")
    else:
        check_writable(RUNS_FOLDER)


def default_run_folder(name: str, job: str) -> Path:
    """The same training always gets the same folder, and another never replaces it."""
    return RUNS_FOLDER / f"{name}-{job[:8]}"


def write_run(
    run: Run,
    modules: dict[str, nn.Module],
    manifest: Manifest,
    out: Path,
    sources: Sequence[Path] = (),
    sample: FeatureSample | None = None,
    add_files: Callable[[Path], object] = lambda folder: None,
) -> None:
    """`modules` are by the name of the file for their weights."""
    seen = pack_fingerprints(manifest.in_split("train", "val"))
    for source in sources:  # what a teacher or a starting model saw has reached this one
        seen = join_fingerprints(seen, (source / FINGERPRINTS_FILE).read_bytes())
    with staged_folder(out, "run") as folder:
        for name, module in modules.items():
            save_weights(module.state_dict(), folder / name)
        manifest.save(folder / MANIFEST_FILE)
        (folder / FINGERPRINTS_FILE).write_bytes(seen)
        if sample:
            sample.save(folder / FEATURES_FILE)
        add_files(folder)
        RUN.write(run, folder / RUN_FILE)


def load_run(folder: Path, trust_checkpoint: bool = False) -> tuple[Run, Classifier]:
    run = read_run(folder)
    if run.model.kind.finds_boxes:
        raise InputError(f"{folder} is a detector's run, and this needs a classifier's")
    if run.origin.imported:
        model = open_imported(folder, run, trust_checkpoint)
        load_weights(model.head, folder / WEIGHTS_FILE)
        return run, model
    shape = run.architecture
    weights = RANDOM if shape.backbone_stored else PRETRAINED
    size = run.model.preprocessing.width
    backbone = create_backbone(shape.backbone, size, weights, shape.backbone_args)
    encoder = Encoder(backbone, shape.mean, shape.std, shape.taps)
    model = Classifier(encoder, run.model.labels, shape.head)
    published = {} if shape.backbone_stored else encoder.state_dict(prefix="encoder.")
    load_weights(model, folder / WEIGHTS_FILE, published)
    outputs = run.model.outputs | {"features": (1, encoder.width)}  # older runs do not list it
    return replace(run, model=replace(run.model, outputs=outputs)), model.eval()


def count_gmacs(model: nn.Module, width: int, height: int) -> float:
    counter = FlopCounterMode(display=False)
    with counter, sdpa_kernel(SDPBackend.MATH):  # the fused CPU attention goes uncounted
        model(torch.zeros(1, height, width, 3, dtype=torch.uint8))
    return counter.get_total_flops() / 2e9


def save_weights(state: dict[str, Tensor], path: Path) -> None:
    # Copies, because safetensors refuses tensors that share memory.
    path.write_bytes(save({key: value.cpu().contiguous().clone() for key, value in state.items()}))


def load_weights(model: nn.Module, path: Path, others: dict[str, Tensor] | None = None) -> None:
    try:
        model.load_state_dict((others or {}) | load_file(path))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"{path} is missing, damaged or of another model. Copy the run again."
        ) from error
