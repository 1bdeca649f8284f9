from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leafedge._support.errors import InputError, os_errors_as_input_errors
from leafedge.api.arguments import (
    Paths,
    Reading,
    StrPath,
    check_number,
    check_resizing,
    data_options,
    optional_path,
    overrides_of,
    path_strings,
    width_and_height,
)
from leafedge.api.results import (
    TrainedRun,
    trained_run,
)
from leafedge.data.options import DataOptions
from leafedge.imaging.normalisation import channel_statistics

if TYPE_CHECKING:
    from typing_extensions import Unpack


@os_errors_as_input_errors()
def import_model(
    source: StrPath,
    *,
    out: StrPath,
    data: Paths = (),
    classes: StrPath | None = None,
    model: str | None = None,
    size: int | str | tuple[int, int] | None = None,
    mean: float | str | Sequence[float] | None = None,
    std: float | str | Sequence[float] | None = None,
    bgr: bool | None = None,
    resize: int | str | None = None,
    interpolation: str | None = None,
    first_slot: int | None = None,
    set: Mapping[str, Any] | None = None,
    trust_checkpoint: bool = False,
    group_by: str | None = None,
    seed: int = DataOptions.seed,
    **reading: "Unpack[Reading]",
) -> TrainedRun:
    """Turn a model that was trained elsewhere into a run. This is `leafedge import`.

    `source` is the model's file, folder or hub id. `data` scores it and calibrates `ok`.
    """
    dataset = data_options(reading, seed=seed, group_by=group_by)
    check_resizing(resize, interpolation)
    check_number("--first-slot", first_slot, int, 0, 1)
    if classes is not None and not (
        isinstance(classes, str | PathLike) and Path(classes).is_file()
    ):
        raise InputError(f"--classes {classes} is not a file")
    sides, (means, deviations) = width_and_height(size), channel_statistics(mean, std)
    from leafedge.training.importing.options import ImportOptions, settings_from
    from leafedge.training.importing.run import import_run

    options = ImportOptions(
        model=model,
        classes=optional_path(classes),
        size=sides,
        mean=means,
        std=deviations,
        bgr=bgr,
        resize=resize,
        interpolation=interpolation,
        first_slot=first_slot,
        settings=settings_from(overrides_of(set)),
        trust_checkpoint=trust_checkpoint,
    )
    import_run(fspath(source), path_strings(data), dataset, options, Path(out))
    return trained_run(Path(out))
