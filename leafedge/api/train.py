from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from leafedge._support.errors import InputError, os_errors_as_input_errors
from leafedge.api.arguments import (
    Paths,
    Reading,
    StrPath,
    data_options,
    optional_path,
    overrides_of,
    path_strings,
)
from leafedge.api.results import (
    TrainedRun,
    trained_run,
)
from leafedge.data.options import DataOptions
from leafedge.formats.model import TASKS

if TYPE_CHECKING:
    from typing_extensions import Unpack


@os_errors_as_input_errors()
def train(
    data: Paths,
    *,
    recipe: str = "field",
    model: str | None = None,
    head: str | None = None,
    weights: StrPath | None = None,
    size: int | None = None,
    epochs: int | None = None,
    set: Mapping[str, Any] | None = None,
    device: str = "auto",
    tile: bool = False,
    tile_size: int | None = None,
    trust_checkpoint: bool = False,
    allow_shortcuts: bool = False,
    task: str = DataOptions.task,
    group_by: str | None = None,
    scheme: str | None = None,
    fold: int = DataOptions.fold,
    seed: int = DataOptions.seed,
    out: StrPath | None = None,
    **reading: "Unpack[Reading]",
) -> TrainedRun:
    """Train a classifier, or with `task="detect"` a detector, on one or more datasets.

    Each dataset is a path or "name=path". `set` changes any other setting of the recipe.
    """
    specs = path_strings(data, required="dataset")
    options = data_options(
        reading, seed=seed, task=task, group_by=group_by, scheme=scheme, fold=fold
    )
    overrides = overrides_of(set, model=model, head=head, weights=weights, size=size, epochs=epochs)
    if tile or tile_size:
        if not TASKS[task].finds_boxes:
            raise InputError("--tile is for detectors. Add --task detect.")
        overrides["tile"] = tile_size or tile
    from leafedge.training.trained import train_from_data

    run = train_from_data(
        specs,
        recipe,
        overrides,
        options,
        optional_path(out),
        str(device),
        trust_checkpoint,
        allow_shortcuts,
    )
    return trained_run(run)
