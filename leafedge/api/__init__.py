"""The commands as functions, whose keywords are the commands' flags.

Each imports what it needs when it is called, so that `bench` and `report` work without torch.
To add one, write it here and list it in leafedge/__init__.py.
"""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from leafedge.api.arguments import (
    Names,
    Paths,
    StrPath,
    answer_options,
    check_apart,
    check_choice,
    check_number,
    check_resizing,
    data_options,
    optional_path,
    overrides_of,
    path_strings,
    width_and_height,
)
from leafedge.api.results import (
    AdaptedBundle,
    BenchedVariant,
    BenchResults,
    DeployedDevice,
    Deployment,
    ExportedBundle,
    Report,
    Survey,
    TrainedRun,
)
from leafedge.backends import BACKENDS
from leafedge.data.options import DataOptions
from leafedge.errors import InputError, LeafedgeError, os_errors_as_input_errors
from leafedge.formats.bundle import PRECISIONS, read_bundle, zip_beside
from leafedge.formats.model import TASKS
from leafedge.formats.result import Result
from leafedge.formats.run import read_run
from leafedge.imaging.normalisation import channel_statistics
from leafedge.starters import run_folder

log = logging.getLogger(__name__)

MAX_SUSTAIN_MINUTES = 24 * 60
ADAPTED_TASKS = ("classify", "patches")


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
    task: str = DataOptions.task,
    crop: str | None = None,
    healthy: Names = (),
    labels: StrPath | None = None,
    format: str | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    crop_column: str | None = None,
    encoding: str | None = None,
    group_by: str | None = None,
    scheme: str | None = None,
    fold: int = DataOptions.fold,
    seed: int = DataOptions.seed,
    out: StrPath | None = None,
) -> TrainedRun:
    """Train a classifier, or with `task="detect"` a detector, on one or more datasets.

    Each dataset is a path or "name=path". `set` changes any other setting of the recipe.
    """
    specs = path_strings(data, required="dataset")
    options = data_options(
        labels,
        healthy,
        crop=crop,
        seed=seed,
        task=task,
        group_by=group_by,
        scheme=scheme,
        fold=fold,
        format=format,
        image_column=image_column,
        label_column=label_column,
        crop_column=crop_column,
        encoding=encoding,
    )
    overrides = overrides_of(set, model=model, head=head, weights=weights, size=size, epochs=epochs)
    if tile or tile_size:
        if not TASKS[task].finds_boxes:
            raise InputError("--tile is for detectors. Add --task detect.")
        overrides["tile"] = tile_size or tile
    from leafedge.training.trained import train_from_data

    run = train_from_data(
        specs, recipe, overrides, options, optional_path(out), str(device), trust_checkpoint
    )
    return _trained(run)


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
    crop: str | None = None,
    healthy: Names = (),
    labels: StrPath | None = None,
    format: str | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    crop_column: str | None = None,
    encoding: str | None = None,
    group_by: str | None = None,
    seed: int = DataOptions.seed,
) -> TrainedRun:
    """Turn a model that was trained elsewhere into a run. This is `leafedge import`.

    `source` is the model's file, folder or hub id. `data` scores it and calibrates `ok`.
    """
    reading = data_options(
        labels,
        healthy,
        crop=crop,
        seed=seed,
        group_by=group_by,
        format=format,
        image_column=image_column,
        label_column=label_column,
        crop_column=crop_column,
        encoding=encoding,
    )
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
    import_run(fspath(source), path_strings(data), reading, options, Path(out))
    return _trained(Path(out))


@os_errors_as_input_errors()
def distill(
    run: StrPath,
    data: Paths = (),
    *,
    teacher: Paths = (),
    recipe: str | None = None,
    model: str | None = None,
    head: str | None = None,
    weights: StrPath | None = None,
    size: int | None = None,
    epochs: int | None = None,
    set: Mapping[str, Any] | None = None,
    device: str = "auto",
    trust_checkpoint: bool = False,
    crop: str | None = None,
    healthy: Names = (),
    labels: StrPath | None = None,
    format: str | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    crop_column: str | None = None,
    encoding: str | None = None,
    group_by: str | None = None,
    seed: int = DataOptions.seed,
    out: StrPath | None = None,
) -> TrainedRun:
    """Train a small, fast model to imitate a run, on the run's own photos and on `data`.

    `teacher` names more runs with the same classes, which join `run` as teachers.
    """
    from leafedge.training.classify.distill import distill_run
    from leafedge.training.classify.recipes import student_recipe

    options = data_options(
        labels,
        healthy,
        crop=crop,
        seed=seed,
        group_by=group_by,
        format=format,
        image_column=image_column,
        label_column=label_column,
        crop_column=crop_column,
        encoding=encoding,
    )
    overrides = overrides_of(set, model=model, head=head, weights=weights, size=size, epochs=epochs)
    student = student_recipe(recipe, overrides)
    teachers = [run_folder(Path(each)) for each in (run, *path_strings(teacher))]
    specs, folder = path_strings(data), optional_path(out)
    folder = distill_run(teachers, specs, student, options, folder, str(device), trust_checkpoint)
    return _trained(folder)


@os_errors_as_input_errors()
def export(
    run: StrPath | None = None,
    *,
    target: str,
    format: str | None = None,
    precision: str = "auto",
    data: Paths = (),
    crop: str | None = None,
    healthy: Names = (),
    labels: StrPath | None = None,
    data_format: str | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    crop_column: str | None = None,
    encoding: str | None = None,
    max_drop: float | None = None,
    keep_all: bool = False,
    with_tests: bool = False,
    offline: bool = False,
    python: Names = (),
    no_features: bool = False,
    advice: StrPath | None = None,
    size: int | str | tuple[int, int] | None = None,
    trust_checkpoint: bool = False,
    out: StrPath | None = None,
) -> ExportedBundle:
    """Convert a run or a checkpoint for a device, check it, and write a bundle.

    Without `run` it takes the newest under ./runs, or the starter model if there is no ./runs.
    """
    if format is not None:
        check_choice("--format", format, BACKENDS)
    check_choice("--precision", precision, ("auto", *PRECISIONS))
    check_number("--max-drop", max_drop, Real, 0, 100)
    reading = data_options(
        labels,
        healthy,
        crop=crop,
        format=data_format,
        image_column=image_column,
        label_column=label_column,
        crop_column=crop_column,
        encoding=encoding,
    )
    sides = width_and_height(size)
    from leafedge.exporting.export import ExportOptions, export_run
    from leafedge.exporting.targets import read_target
    from leafedge.reporting.text import bundle_summary

    options = ExportOptions(
        format=format,
        precision=precision,
        data=path_strings(data),
        reading=reading,
        max_drop=max_drop,
        keep_all=keep_all,
        with_tests=with_tests,
        offline=offline,
        pythons=tuple(map(str, python if isinstance(python, list | tuple) else [python])),
        no_features=no_features,
        advice=optional_path(advice),
        size=sides,
        trust_checkpoint=trust_checkpoint,
    )
    folder, bundle = export_run(optional_path(run), target, optional_path(out), options)
    gate: dict[str, str] = {variant.name: variant.gate.verdict for variant in bundle.variants}
    archive = zip_beside(folder) if read_target(target).is_app else None
    return ExportedBundle(folder, bundle_summary(bundle), gate, archive)


@os_errors_as_input_errors()
def adapt(
    bundle: StrPath,
    data: Paths,
    *,
    out: StrPath,
    crop: str | None = None,
    healthy: Names = (),
    labels: StrPath | None = None,
    format: str | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    crop_column: str | None = None,
    encoding: str | None = None,
    task: str = DataOptions.task,
    threads: int | None = None,
) -> AdaptedBundle:
    """Adapt a classifier's bundle to a new farm with a few labelled photos, and write a new bundle.

    It needs no torch. A result that is clearly worse raises LeafedgeError, and is not written.
    """
    from leafedge.adapting.adapt import adapt_bundle
    from leafedge.exporting.targets import read_target
    from leafedge.reporting.adaptation import adaptation_summary
    from leafedge.runtime.loader import bundle_folder

    check_choice("--task", task, ADAPTED_TASKS)
    check_number("--threads", threads, int, 1)
    specs = path_strings(data, required="dataset")
    options = data_options(
        labels,
        healthy,
        crop=crop,
        task=task,
        format=format,
        image_column=image_column,
        label_column=label_column,
        crop_column=crop_column,
        encoding=encoding,
    )
    source, destination = Path(bundle), Path(out)
    folder = bundle_folder(source)
    archive = zip_beside(destination) if read_target(read_bundle(folder).target).is_app else None
    check_apart(destination, archive, inputs=(source, folder))
    outcome = adapt_bundle(folder, specs, options, destination, threads, with_zip=bool(archive))
    figures = {"before": outcome.before.by_name(), "after": outcome.after.by_name()}
    before, after = ({name: f.value for name, f in each.items()} for each in figures.values())
    return AdaptedBundle(
        path=destination,
        summary=adaptation_summary(outcome),
        labels=outcome.bundle.model.labels,
        before=before,
        after=after,
        intervals={
            when: {name: (f.low, f.high) for name, f in each.items()}
            for when, each in figures.items()
        },
        needs_photos=outcome.needs_photos,
        zip=archive,
    )


def _warn_of_failure(device: DeployedDevice) -> None:
    if device.error:
        log.warning(device.error)


@os_errors_as_input_errors()
def deploy(
    bundle: StrPath | None = None,
    *,
    device: Names = (),
    devices: StrPath | None = None,
    rollback: bool = False,
    status: bool = False,
    keep_going: bool = False,
    on_result: Callable[[DeployedDevice], object] = _warn_of_failure,
) -> Deployment:
    """Install a bundle on devices beside what they run, test it there, and then switch to it.

    `device` is one address or several, and `devices` a file of them. As each device finishes,
    `on_result` is called. If no device succeeds, the first failure is raised.
    """
    from leafedge.deploying import fleet
    from leafedge.deploying.addresses import named_devices
    from leafedge.deploying.outgoing import Outgoing

    if rollback and status:
        raise InputError("give either --rollback or --status")
    if not isinstance(devices, str | PathLike | None):
        raise InputError("`devices` takes a file of addresses. Pass a list of them as `device`.")
    named = named_devices(path_strings(device), optional_path(devices))
    outgoing = None if bundle is None else Outgoing.read(Path(bundle))
    if rollback or status:
        action = partial(fleet.roll_back if rollback else fleet.check, outgoing)
    elif outgoing:
        action = partial(fleet.deploy, outgoing)
    else:
        raise InputError("give the bundle to deploy, or --rollback or --status")
    results = []
    for each, outcome in fleet.each_device(named, action, keep_going or status):
        running = outcome.status and outcome.status.running
        results.append(
            DeployedDevice(
                device=each.name,
                outcome=outcome.word,
                folder=running.folder if running else None,
                run_id=running.run_id if running else None,
                service=outcome.status.service if outcome.status else None,
                error=outcome.error,
                summary=f"{each.name}  {outcome.word}: {outcome.detail}",
            )
        )
        on_result(results[-1])
    failures = tuple(result.error for result in results if result.error)
    if all(result.outcome in ("failed", "skipped") for result in results):
        raise failures[0]
    return Deployment(tuple(results), failures, "\n".join(result.summary for result in results))


@os_errors_as_input_errors()
def bench(
    bundles: Paths,
    *,
    data: Paths = (),
    crop: str | None = None,
    healthy: Names = (),
    labels: StrPath | None = None,
    format: str | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    crop_column: str | None = None,
    encoding: str | None = None,
    device: str = "local",
    setup: bool = False,
    quick: bool = False,
    sustain: float | None = None,
    threads: int | None = None,
    min_score: float | None = None,
    iou: float | None = None,
    max_boxes: int | None = None,
    tile: bool | None = None,
    tile_size: int | None = None,
    then: StrPath | None = None,
    out: StrPath = "results",
    on_result: Callable[[BenchedVariant], object] = lambda variant: None,
    on_failure: Callable[[LeafedgeError], object] = log.warning,
) -> BenchResults:
    """Measure each variant of the bundles on a device, and add the results to the folder `out`.

    As each variant finishes, `on_result` or `on_failure` is called. A variant that fails does not
    stop the others, and is listed in `failures`. If they all fail, the first failure is raised.
    """
    from leafedge.benchmarking.devices import bench_on
    from leafedge.benchmarking.job import Settings

    if sustain is not None and not (
        isinstance(sustain, Real) and 0 < sustain <= MAX_SUSTAIN_MINUTES
    ):
        raise InputError(f"--sustain needs a number of minutes, up to {MAX_SUSTAIN_MINUTES}")
    check_number("--threads", threads, int, 1)
    answering = answer_options(min_score, iou, max_boxes, tile, tile_size, then)
    settings = Settings(quick, threads, sustain or 0, answering)
    folders = [Path(each) for each in path_strings(bundles, required="bundle")]
    options = data_options(
        labels,
        healthy,
        crop=crop,
        format=format,
        image_column=image_column,
        label_column=label_column,
        crop_column=crop_column,
        encoding=encoding,
    )
    variants, failures = [], []
    for outcome in bench_on(
        device, folders, path_strings(data), options, Path(out), settings, setup
    ):
        if isinstance(outcome, LeafedgeError):
            failures.append(outcome)
            on_failure(outcome)
        else:
            variants.append(_benched(outcome))
            on_result(variants[-1])
    if failures and not variants:
        raise failures[0]
    summary = "\n".join(variant.summary for variant in variants)
    return BenchResults(Path(out), summary, tuple(variants), tuple(failures))


@os_errors_as_input_errors()
def report(
    results: Paths, *, budget_ms: float | None = None, out: StrPath = "report.html"
) -> Report:
    """Compare the results of `bench`, and name the best bundle for each device.

    The suffix of `out` chooses the form: .html, .md or .csv.
    """
    from leafedge.reporting.results.comparison import read_results
    from leafedge.reporting.results.page import write_report
    from leafedge.reporting.text import verdict_summary

    if budget_ms is not None and not (isinstance(budget_ms, Real) and 0 < budget_ms < math.inf):
        raise InputError("--budget-ms needs a number of milliseconds, above 0")
    folders = [Path(each) for each in path_strings(results, required="folder of results")]
    verdicts = write_report(read_results(folders), Path(out), budget_ms)
    best: dict[str, dict[str, BenchedVariant | None]] = {}
    for comparison, verdict in verdicts:
        chosen = _benched(verdict.best.result) if verdict.best else None
        best.setdefault(comparison.task, {})[verdict.device] = chosen
    return Report(Path(out), "\n".join(verdict_summary(*pair) for pair in verdicts), best)


@os_errors_as_input_errors()
def survey(
    logs: Paths,
    *,
    plots: StrPath | None = None,
    cell: float = 2.0,
    lang: str | None = None,
    bundle: StrPath | None = None,
    out: StrPath = "survey",
) -> Survey:
    """Estimate from scouting logs how much of each plot has each disease, and write a map.

    `plots` is a GeoJSON file of outlines, and `cell` the side of a patch of ground in metres.
    The local names and advice come from the logs, or from `bundle`.
    """
    from leafedge.formats.folders import check_replaceable
    from leafedge.reporting.survey.files import write_survey
    from leafedge.reporting.survey.tables import survey_rows, survey_summary
    from leafedge.runtime.advice import open_advice
    from leafedge.surveying.incidence import survey_logs

    check_number("--cell", cell, Real, 0.1, 100)
    paths, folder = [Path(each) for each in path_strings(logs, required="scouting log")], Path(out)
    check_replaceable(folder, "survey")
    found = survey_logs(paths, optional_path(plots), float(cell))
    advice = open_advice(Path(bundle)) if bundle else found.advice
    language = advice.require(lang, bundle or paths[0]) if lang else None
    write_survey(found, advice, language, folder)
    latest, every_day = (survey_rows(each, advice, language) for each in (found.latest, found.days))
    summary = survey_summary(found, advice, language)
    return Survey(folder, summary, tuple(latest), tuple(every_day), found.notes)


def _trained(folder: Path | None) -> TrainedRun:
    from leafedge.reporting.text import run_summary

    if folder is None:  # under torchrun the first process writes the run, and goes on alone
        raise SystemExit(0)
    run = read_run(folder)
    metrics = {
        region: {name: v for name, v in vars(score).items() if v is not None and name != "photos"}
        for region, score in run.validation.items()
    }
    return TrainedRun(folder, run_summary(run), run.model.labels, metrics)


def _benched(result: Result) -> BenchedVariant:
    from leafedge.reporting.results.comparison import device_of
    from leafedge.reporting.text import result_summary

    metrics, intervals = {}, {}
    for name, region in result.regions.items():
        metrics[name] = {key: each.value for key, each in region.metrics.items()}
        intervals[name] = {key: (each.low, each.high) for key, each in region.metrics.items()}
    return BenchedVariant(
        bundle=result.bundle,
        variant=f"{result.model_format}-{result.precision}",
        device=device_of(result),
        latency_ms={f"p{p}": result.latency.percentile(p) for p in (50, 90, 99)},
        metrics=metrics,
        intervals=intervals,
        summary=result_summary(result),
    )
