"""Exports a run as a bundle for one target."""

import logging
import shlex
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.data.drawn import check_pictures
from leafedge.data.options import DataOptions
from leafedge.data.sources import refuse_writing_into
from leafedge.exporting.advice import advice_for_labels, read_advice_file
from leafedge.exporting.browser.packages import PACKAGES, fetch
from leafedge.exporting.candidates import Converter
from leafedge.exporting.choose import Chooser, Plan
from leafedge.exporting.gate import REFERENCES, choose_photos
from leafedge.exporting.targets import Target, read_target
from leafedge.formats.bundle import PRECISIONS, Bundle, check_zip_replaceable, zip_beside
from leafedge.formats.folders import check_replaceable
from leafedge.formats.gate import Gate
from leafedge.formats.run import RUNS_FOLDER, Run, finished_runs
from leafedge.formats.starter import read_starter
from leafedge.runtime import starters
from leafedge.runtime.backends import Backend, backend_for_export

log = logging.getLogger(__name__)

BUNDLES_FOLDER = Path("bundles")


@dataclass(frozen=True)
class ExportOptions:
    format: str | None = None  # the target's own, by default
    precision: str = "auto"
    data: tuple[str, ...] = ()
    reading: DataOptions = field(default_factory=DataOptions)
    max_drop: float | None = None  # points of macro-F1, or mAP@50 from 0 to 1
    keep_all: bool = False
    with_tests: bool = False
    offline: bool = False
    size: tuple[int, int] | None = None  # for a checkpoint that was trained elsewhere
    trust_checkpoint: bool = False
    no_features: bool = False
    advice: Path | None = None
    pythons: tuple[str, ...] = ()  # for `offline`; by default, all of the target's


def export_run(
    folder: Path | None, target_name: str, out: Path | None, options: ExportOptions
) -> tuple[Path, Bundle]:
    target = read_target(target_name).with_pythons(options.pythons)
    wanted = target.precisions if options.precision == "auto" else (options.precision,)
    backend = backend_for_export(options.format or target.format, wanted)
    if options.offline and not target.python:
        raise InputError(
            f"--offline adds Python wheels, which the {target.name} target does not use. "
            "Leave it out."
        )
    advice = read_advice_file(options.advice, options.reading.encoding) if options.advice else None
    if target.is_site and backend.format != target.format:
        raise InputError(f"the browser app runs {target.format} only. Leave out --format.")
    if options.pythons and not options.offline:
        raise InputError("--python chooses the wheels that --offline adds. Give both.")

    # These import torch, which takes seconds, so the request is validated first.
    from leafedge.exporting.bundling import write_bundle
    from leafedge.training.classify.feature_sample import sample_of_run
    from leafedge.training.classify.model import Classifier
    from leafedge.training.importing.options import ImportOptions
    from leafedge.training.importing.run import import_run
    from leafedge.training.photos import run_photos
    from leafedge.training.trained import load_trained, trained_engine

    folder = starters.run_folder(folder or _newest_run() or Path(starters.DEFAULT))
    out = out or BUNDLES_FOLDER / _default_name(folder, target, options)
    refuse_writing_into(options.data, out)
    check_replaceable(out, "bundle")
    if target.is_app:
        check_zip_replaceable(zip_beside(out))
    for package in PACKAGES if target.is_site else ():
        fetch(package)  # before the long work, which a missing network would waste
    with tempfile.TemporaryDirectory(prefix="leafedge-") as scratch:
        work, trust = Path(scratch), options.trust_checkpoint
        if is_checkpoint := folder.is_file():
            importing = ImportOptions(size=options.size, trust_checkpoint=trust)
            import_run(str(folder), options.data, options.reading, importing, work / "run")
            folder, options = work / "run", replace(options, data=(), size=None)
        elif options.size:
            raise InputError(
                "--size cannot change the input size of a run. Leave it out, or train or import "
                "the model again with that --size."
            )
        log.info(f"loading {folder.name}")
        run, model = load_trained(folder, trust)
        _refuse_unreachable(run, target, backend)
        if advice and options.advice:
            advice = advice_for_labels(advice, run.model.labels, options.advice)
        gate = REFERENCES[run.model.kind]
        max_drop = gate.max_drop(options.max_drop)
        _suggest_a_small_model(run, folder, target)

        manifest = run_photos(folder, options.data, options.reading)
        if options.with_tests and not manifest.in_split("test"):
            raise InputError("--with-tests needs test photos, and none were found. Give --data.")
        calibration, photos = choose_photos(manifest, run.model.labels)
        recorded = None
        if not (calibration and photos):
            calibration, recorded = [], _recorded_int8(folder, backend, max_drop)
            wanted = wanted if recorded else _without_int8(wanted)
        if not photos and not (recorded and "int8" in wanted):
            log.warning(
                "no photos were found, so the export is checked for numerical agreement only. "
                "Add --data to check its accuracy too."
            )
        plan = _plan(target, backend, wanted, options, max_drop)
        log.info("running the trained model, to compare the export with it")
        reference = gate(trained_engine(model), run.model, photos)
        converter = Converter(folder, backend, work, run.model, calibration, trust)
        example = run.model.preprocessing.load(check_pictures()[0])[None]
        kept = Chooser(converter, reference, plan, recorded).choose(example)
        tests = manifest if options.with_tests else None
        sample = None
        if isinstance(model, Classifier) and not options.no_features:
            sample = sample_of_run(folder, model, run.model, manifest.photos)
        log.info(f"writing {out}")
        return out, write_bundle(
            out,
            folder,
            run,
            target,
            kept,
            tests,
            options.offline,
            sample,
            advice,
            not is_checkpoint,
        )


def _refuse_unreachable(run: Run, target: Target, backend: Backend) -> None:
    if run.architecture.source == "onnx" and backend.traced_as != ".onnx":
        other = "" if target.is_app else "Add --format onnx, which ONNX Runtime runs there. "
        raise InputError(
            f"a model that was imported from ONNX cannot be converted to {backend.format} for "
            f"{target.name}. {other}For {backend.format}, import its timm, Hugging Face or "
            "Ultralytics original, or train a new model from it with `leafedge distill`."
        )


def _newest_run() -> Path | None:
    if not RUNS_FOLDER.is_dir():
        log.info("exporting the starter model, because no run was named and there is no ./runs")
        return None
    if not (runs := finished_runs()):
        raise InputError("./runs holds no finished run. Finish `leafedge train`, or name a run.")
    log.info(f"exporting the newest run, {runs[0]}")
    return runs[0]


def _default_name(run: Path, target: Target, options: ExportOptions) -> str:
    precision = None if options.precision == "auto" else options.precision
    name = run.stem if run.is_file() else run.resolve().name
    return "-".join(filter(None, [name, target.name, options.format, precision]))


def _suggest_a_small_model(run: Run, folder: Path, target: Target) -> None:
    limit = target.heavy_above_gmacs
    if not limit or run.origin.gmacs <= limit or run.model.kind.finds_boxes:
        return
    if starters.is_shipped(folder):
        advice = f"For a smaller one, run: leafedge export {starters.SMALL} --target {target.name}"
    else:
        command = shlex.join(["leafedge", "distill", str(folder)])
        advice = f"To train a smaller one from it, run: {command}"
    log.warning(
        f"this model may be slow on {target.name}: it takes {run.origin.gmacs:.1f} billion "
        f"multiply-adds (GMACs) per photo. {advice}"
    )


def _recorded_int8(folder: Path, backend: Backend, max_drop: float) -> Gate | None:
    """A starter's recorded INT8 gate, if its limit was at least as strict as `max_drop`."""
    gate = read_starter(folder).int8.get(backend.format) if starters.is_shipped(folder) else None
    return gate if gate and gate.max_drop <= max_drop else None


def _without_int8(precisions: tuple[str, ...]) -> tuple[str, ...]:
    if precisions == ("int8",):
        raise InputError("INT8 needs photos to calibrate and check it. Give --data.")
    return tuple(precision for precision in precisions if precision != "int8")


def _plan(
    target: Target,
    backend: Backend,
    wanted: tuple[str, ...],
    options: ExportOptions,
    max_drop: float,
) -> Plan:
    precisions = tuple(precision for precision in wanted if precision in backend.precisions)
    timed = options.precision == "auto" and target.is_like_this_machine and not backend.stand_in
    # A runtime with a stand-in takes minutes to build each variant on its device.
    timed_on_device = bool(target.python) and not timed and not backend.stand_in
    if len(precisions) > 1 and not (timed or timed_on_device):
        log.info(
            f"trying {precisions[0].upper()} first, the default for {target.name}. "
            "To compare speeds, export with --keep-all and measure the bundle on the device."
        )
    required = tuple(name for name in (options.precision, target.fallback) if name in PRECISIONS)
    precisions = tuple(dict.fromkeys((*precisions, *required)))
    return Plan(precisions, required, options.keep_all, timed, max_drop, timed_on_device)
