"""A starter's ONNX bundle, made without torch.

The package holds the graph without its weights. On first use they are filled in from the starter's
own file and from its published backbone, and the bundle is kept in the cache.
"""

import contextlib
import shutil
from collections.abc import Iterable
from pathlib import Path

from leafedge._support.errors import InputError, first_line, os_errors_as_input_errors
from leafedge._support.machine import cache_dir
from leafedge._support.optional import require
from leafedge.formats.bundle import BUNDLE_FILE, REPAIRS, read_bundle
from leafedge.formats.files import has_checksum, sha256_of
from leafedge.formats.run import BACKBONE_PREFIX, WEIGHTS_FILE, read_run
from leafedge.formats.starter import GRAPH_WEIGHTS_FILE, read_starter
from leafedge.runtime.pretrained import Backbone, Weights, in_timm_names, published, weights_file


class _DamagedError(InputError):
    def __init__(self, shipped: Path) -> None:
        backbone = _published_backbone(shipped)
        fix = "Install leafedge again."
        if backbone:
            fix = f"Check that nothing on the network alters downloads of {backbone.repository}."
        super().__init__(f"the weights of {shipped.name} are damaged. {fix}")


def filled_bundle(shipped: Path) -> Path:
    """Checks only the files' sizes. Whoever reads one verifies it, which may call for a repair."""
    identity = sha256_of(shipped / BUNDLE_FILE)
    folder = cache_dir("starters") / identity[:16] / shipped.name
    copied = set(read_bundle(shipped).sha256) - {GRAPH_WEIGHTS_FILE}
    sizes = {name: (shipped / name).stat().st_size for name in copied}
    sizes[GRAPH_WEIGHTS_FILE] = read_starter(shipped).weights_size
    found = {name: (folder / name).stat().st_size for name in sizes if (folder / name).is_file()}
    if found != sizes or not has_checksum(folder / BUNDLE_FILE, identity):
        _fill(shipped, folder)
    REPAIRS[folder] = lambda: _fill(shipped, folder)
    return folder


@os_errors_as_input_errors()
def _fill(shipped: Path, folder: Path) -> None:
    """Replaces the files that are missing or damaged, so other commands can go on reading."""
    from leafedge.formats.folders import staging_beside

    require("onnxruntime", "onnx")  # before a long download
    checksums = read_bundle(shipped).sha256
    folder.mkdir(parents=True, exist_ok=True)
    with require("filelock", "onnx").FileLock(folder.with_suffix(".lock")):
        for left in folder.parent.parent.glob(f"*/.{shipped.name}.*.partial"):  # of any version
            shutil.rmtree(left, ignore_errors=True)
        with staging_beside(folder) as staging:
            for name, checksum in checksums.items():
                if has_checksum(folder / name, checksum):
                    continue
                if name == GRAPH_WEIGHTS_FILE:
                    _write_weights(shipped, staging / name, checksum)
                else:
                    shutil.copyfile(shipped / name, staging / name)
            shutil.copyfile(shipped / BUNDLE_FILE, staging / BUNDLE_FILE)
            for file in list(staging.iterdir()):
                file.replace(folder / file.name)


def _write_weights(shipped: Path, path: Path, checksum: str) -> None:
    """If they come out wrong, the backbone is downloaded once more."""
    tensors = read_starter(shipped).tensors
    for is_damaged in (False, True):
        with contextlib.suppress(_DamagedError, KeyError):  # a tensor is missing
            write_graph_weights(starter_weights(shipped, is_damaged), tensors, path)
            if has_checksum(path, checksum):
                return
    raise _DamagedError(shipped)


def starter_weights(shipped: Path, is_damaged: bool = False) -> Weights:
    """By the names that the trained model has for them."""
    own = require("safetensors.numpy", "onnx").load_file(shipped / WEIGHTS_FILE)
    if not (backbone := _published_backbone(shipped)):
        return own
    try:
        path = weights_file(backbone, is_damaged)
    except InputError:
        raise
    except Exception as error:  # the hub client raises many kinds
        raise InputError(
            f"{shipped.name} downloads {backbone.repository} from huggingface.co once, and could "
            f"not ({first_line(error)}). Check the network, or use starter-small, which needs none."
        ) from error
    safetensors = require("safetensors", "onnx")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            # Most of a whole SigLIP file is its text model, which would triple the memory needed.
            names = [name for name in file.offset_keys() if not name.startswith("text_model.")]
            weights = in_timm_names({name: file.get_tensor(name) for name in names})
    except safetensors.SafetensorError as error:
        raise _DamagedError(shipped) from error
    return own | {BACKBONE_PREFIX + name: values for name, values in weights.items()}


def write_graph_weights(weights: Weights, names: Iterable[str], path: Path) -> None:
    with path.open("wb") as file:
        for name in names:
            file.write(weights[name].astype("<f4").tobytes())


def _published_backbone(shipped: Path) -> Backbone | None:
    architecture = read_run(shipped).architecture
    return None if architecture.backbone_stored else published(architecture.backbone)
