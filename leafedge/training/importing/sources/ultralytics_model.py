"""An Ultralytics classifier. The library itself is reached only through `detect.yolo`."""

import shutil
from pathlib import Path
from typing import Any

from torch import nn

from leafedge.training.detect import yolo
from leafedge.training.detect.detector import CHECKPOINT_FILE
from leafedge.training.importing.inputs import UNIT_PIXELS, Stated, observe, settle
from leafedge.training.importing.network import Foreign
from leafedge.training.importing.options import ImportOptions
from leafedge.training.importing.sources.last_layer import Body, split


def read(model: str, path: Path, options: ImportOptions, folder: Path) -> Foreign:
    network, transform = yolo.read_classifier(path, options.trust_checkpoint, options.size)
    feed = settle(model, observe(transform) if transform else Stated(**UNIT_PIXELS), options)
    shutil.copyfile(path, folder / CHECKPOINT_FILE)
    body, layer = split(model, network, feed)
    names = [str(network.names[index]) for index in range(len(network.names))]
    stored = {"last_layer": body.last_layer}
    return Foreign(yolo.name_of(network), names, feed, yolo.LICENCE, body, layer, stored)


def open_body(folder: Path, arguments: dict[str, Any], trust: bool) -> nn.Module:
    network, _ = yolo.read_classifier(folder / CHECKPOINT_FILE, trust)
    return Body(network, arguments["last_layer"])
