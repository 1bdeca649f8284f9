"""Imports MODEL as a run. `import` and `export CHECKPOINT` both come here."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from leafedge.data.options import DataOptions
from leafedge.training.importing.classifier import import_classifier
from leafedge.training.importing.detector import import_detector
from leafedge.training.importing.locate import DETECTORS, locate, source_of
from leafedge.training.importing.network import source_module
from leafedge.training.importing.options import ImportOptions
from leafedge.training.runs import check_destination

log = logging.getLogger(__name__)


def import_run(
    model: str, data: Sequence[str], reading: DataOptions, options: ImportOptions, out: Path
) -> None:
    """DATA keeps its own splits, and its validation photos set the limits of `ok`."""
    check_destination(data, out)
    log.info(f"loading {model}")
    path = locate(model)
    source = source_of(path)
    if source != "timm":
        options.refuse("model", because=f"{model} holds its own architecture")
    elif path.is_file() and (name := source_module("torchvision").architecture_of(path, options)):
        source, options = "torchvision", replace(options, model=name)
    if source != "rfdetr":
        options.refuse("first_slot", because=f"{model} is not an RF-DETR")
    if source in DETECTORS:
        import_detector(source, path, data, reading, options, out)
    else:
        import_classifier(source, model, path, data, reading, options, out)
