from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leafedge._support.errors import os_errors_as_input_errors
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

if TYPE_CHECKING:
    from typing_extensions import Unpack


@os_errors_as_input_errors()
def distill(
    run: StrPath,
    data: Paths = (),
    *,
    teacher: Paths = (),
    model: str | None = None,
    head: str | None = None,
    weights: StrPath | None = None,
    size: int | None = None,
    epochs: int | None = None,
    set: Mapping[str, Any] | None = None,
    device: str = "auto",
    trust_checkpoint: bool = False,
    group_by: str | None = None,
    seed: int = DataOptions.seed,
    out: StrPath | None = None,
    **reading: "Unpack[Reading]",
) -> TrainedRun:
    """Train a small, fast model to imitate a run, on the run's own photos and on `data`.

    `teacher` names more runs with the same classes, which join `run` as teachers.
    """
    from leafedge.training.classify.distill import distill_run
    from leafedge.training.classify.recipes import STUDENT
    from leafedge.training.models import resolve_model

    options = data_options(reading, seed=seed, group_by=group_by)
    overrides = overrides_of(set, model=model, head=head, weights=weights, size=size, epochs=epochs)
    student = STUDENT.with_overrides(overrides)
    teachers = [resolve_model(Path(each)) for each in (run, *path_strings(teacher))]
    specs, folder = path_strings(data), optional_path(out)
    folder = distill_run(teachers, specs, student, options, folder, str(device), trust_checkpoint)
    return trained_run(folder)
