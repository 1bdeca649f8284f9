"""A starter's ONNX bundle, made without torch.

The package holds the graph without its weights. On first use they are filled in from the starter's
own file and from its published backbone, and the bundle is kept in the cache.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path

from leafedge._support.errors import InputError, first_line
from leafedge._support.machine import cache_dir
from leafedge._support.optional import require
from leafedge.formats.bundle import BUNDLE_FILE, read_bundle
from leafedge.formats.files import sha256_of
from leafedge.formats.run import BACKBONE_PREFIX, WEIGHTS_FILE, read_run
from leafedge.formats.starter import GRAPH_WEIGHTS_FILE, read_starter
from leafedge.runtime.pretrained import Backbone, Weights, in_timm_names, published, weights_file


def filled_bundle(shipped: Path) -> Path:
    folder = cache_dir("starters") / sha256_of(shipped / BUNDLE_FILE)[:16] / shipped.name
    checksums, starter = read_bundle(shipped).sha256, read_starter(shipped)
    copied = {BUNDLE_FILE, *checksums} - {GRAPH_WEIGHTS_FILE}
    sizes = {name: (shipped / name).stat().st_size for name in copied}
    sizes[GRAPH_WEIGHTS_FILE] = starter.weights_size
    if all((folder / n).is_file() and (folder / n).stat().st_size == sizes[n] for n in sizes):
        return folder

    from leafedge.formats.folders import staged_folder

    require("onnxruntime", "onnx")  # before a long download
    weights = starter_weights(shipped)
    shutil.rmtree(folder, ignore_errors=True)
    with staged_folder(folder, "bundle") as staging:
        names = [name for name in starter.tensors if name in weights]
        write_graph_weights(weights, names, staging / GRAPH_WEIGHTS_FILE)
        if sha256_of(staging / GRAPH_WEIGHTS_FILE) != checksums[GRAPH_WEIGHTS_FILE]:
            backbone = _published_backbone(shipped)
            raise _damaged(weights_file(backbone) if backbone else shipped / WEIGHTS_FILE)
        for name in copied:
            shutil.copyfile(shipped / name, staging / name)
    return folder


def starter_weights(shipped: Path) -> Weights:
    """By the names that the trained model has for them."""
    own = require("safetensors.numpy", "onnx").load_file(shipped / WEIGHTS_FILE)
    if not (backbone := _published_backbone(shipped)):
        return own
    try:
        path = weights_file(backbone)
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
            # Most of a SigLIP file is its text model, which would triple the memory needed.
            names = [name for name in file.offset_keys() if not name.startswith("text_model.")]
            weights = in_timm_names({name: file.get_tensor(name) for name in names})
    except safetensors.SafetensorError as error:
        raise _damaged(path) from error
    return own | {BACKBONE_PREFIX + name: values for name, values in weights.items()}


def write_graph_weights(weights: Weights, names: Iterable[str], path: Path) -> None:
    with path.open("wb") as file:
        for name in names:
            file.write(weights[name].astype("<f4").tobytes())


def _published_backbone(shipped: Path) -> Backbone | None:
    architecture = read_run(shipped).architecture
    return None if architecture.backbone_stored else published(architecture.backbone)


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path.resolve()} is damaged. Delete it, and it is downloaded again. If it is part of "
        "leafedge, install leafedge again."
    )
