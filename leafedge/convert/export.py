"""A run to a bundle for a target."""

import logging
import os
import shlex
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from leafedge import __version__
from leafedge.convert.candidates import Converter
from leafedge.convert.choose import Checked, Chooser, Plan
from leafedge.convert.gate import MAX_DROP
from leafedge.convert.photos import choose_photos
from leafedge.convert.reference import Reference
from leafedge.convert.targets import Target, read_target
from leafedge.data.drawn import check_pictures
from leafedge.data.load import DataOptions
from leafedge.data.pack import write_pack
from leafedge.data.sources import refuse_writing_into
from leafedge.errors import InputError
from leafedge.formats.bundle import (
    BUNDLE,
    BUNDLE_FILE,
    PRECISIONS,
    TEST_PACK_FOLDER,
    Bundle,
    Golden,
    Variant,
)
from leafedge.formats.documents import timestamp
from leafedge.formats.files import check_replaceable, sha256_of, staged_folder
from leafedge.formats.manifest import Manifest
from leafedge.formats.run import FINGERPRINTS_FILE, RUNS_FOLDER, Run, finished_runs
from leafedge.machine import describe_machine, package_versions
from leafedge.runtime.selftest import golden_outputs
from leafedge.train.features import TorchEngine
from leafedge.train.photos import run_photos
from leafedge.train.runs import load_run
from leafedge.train.starter import STARTER_FOLDER

log = logging.getLogger(__name__)

BUNDLES_FOLDER = Path("bundles")
_GOLDEN_FILE = "golden.png"
_TOOLS = ("torch", "onnx", "onnxruntime", "openvino", "nncf", "litert-torch", "ai-edge-quantizer")


@dataclass(frozen=True)
class ExportOptions:
    format: str | None = None  # the target's own, by default
    precision: str = "auto"
    data: tuple[str, ...] = ()
    reading: DataOptions = field(default_factory=DataOptions)
    max_drop: float | None = None  # points of macro-F1
    keep_all: bool = False
    with_tests: bool = False


def export_run(
    folder: Path | None, target_name: str, out: Path | None, options: ExportOptions
) -> tuple[Path, Bundle]:
    target = read_target(target_name)
    format = options.format or target.format
    folder = folder or _default_run()
    out = out or BUNDLES_FOLDER / _default_name(folder, target, options)
    refuse_writing_into(options.data, out)
    check_replaceable(out, "bundle")
    run, model = load_run(folder)
    _suggest_distilling(run, folder, target)

    manifest = run_photos(folder, options.data, options.reading)
    if options.with_tests and not manifest.in_split("test"):
        raise InputError("--with-tests needs test photos, and none were found. Give --data.")
    photos = choose_photos(manifest, run.model.labels)
    plan = _plan(target, format, options, bool(photos.gate), bool(photos.calibration))
    reference = Reference(TorchEngine(model), run.model, photos.gate)
    with tempfile.TemporaryDirectory(prefix="leafedge-") as work:
        preprocessing = run.model.preprocessing
        converter = Converter(folder, format, Path(work), preprocessing, photos.calibration)
        example = preprocessing.load(check_pictures()[0])[None]
        kept = Chooser(converter, reference, plan).choose(example)
        bundle = _write_bundle(
            out, folder, run, target, kept, manifest if options.with_tests else None
        )
    return out, bundle


def _default_run() -> Path:
    if not RUNS_FOLDER.is_dir():
        log.info("there is no ./runs, so this exports the starter model")
        return STARTER_FOLDER
    if not (runs := finished_runs()):
        raise InputError("./runs holds no finished run. Finish `leafedge train`, or name a run.")
    log.info(f"exporting the newest run, {runs[0]}")
    return runs[0]


def _default_name(run: Path, target: Target, options: ExportOptions) -> str:
    precision = None if options.precision == "auto" else options.precision
    return "-".join(filter(None, [run.resolve().name, target.name, options.format, precision]))


def _suggest_distilling(run: Run, folder: Path, target: Target) -> None:
    if target.heavy_above_gmacs and run.origin.gmacs > target.heavy_above_gmacs:
        source = "RUN" if folder == STARTER_FOLDER else shlex.quote(str(folder))
        log.warning(
            f"at {run.origin.gmacs:.1f} GMACs this model is heavy for {target.name}. "
            f"For a small one that learns from it, run: leafedge distill {source}"
        )


def _plan(
    target: Target, format: str, options: ExportOptions, can_gate: bool, can_calibrate: bool
) -> Plan:
    precisions = target.precisions if options.precision == "auto" else (options.precision,)
    if not (can_gate and can_calibrate):
        if precisions == ("int8",):
            raise InputError("INT8 needs photos to calibrate and check it. Give --data.")
        precisions = tuple(precision for precision in precisions if precision != "int8")
    if not can_gate:
        log.warning("with no photos, this checks numerical agreement only. --data adds the gate.")
    timed = target.is_like_this_machine and format != "tensorrt"
    if len(precisions) > 1 and not timed:
        log.info(
            f"timing here says nothing about {target.name}, so its profile sets the order: "
            + ", ".join(precisions)
        )
    required = tuple(name for name in (options.precision, target.fallback) if name in PRECISIONS)
    precisions = tuple(dict.fromkeys((*precisions, *required)))
    max_drop = MAX_DROP if options.max_drop is None else options.max_drop / 100
    return Plan(precisions, required, options.keep_all, timed, max_drop)


def _write_bundle(
    out: Path, folder: Path, run: Run, target: Target, kept: list[Checked], tests: Manifest | None
) -> Bundle:
    with staged_folder(out, "bundle") as staging:
        check_pictures()[0].save(staging / _GOLDEN_FILE)
        shutil.copyfile(folder / FINGERPRINTS_FILE, staging / FINGERPRINTS_FILE)
        variants = tuple(_add_variant(staging, checked, run, target) for checked in kept)
        bundle = Bundle(
            created=timestamp(),
            target=target.name,
            origin=run.origin,
            model=run.model,
            variants=variants,
            sha256={file.name: sha256_of(file) for file in sorted(staging.iterdir())},
            versions={"leafedge": __version__} | package_versions(*_TOOLS),
            run=None if folder == STARTER_FOLDER else _relative(folder, out),
        )
        BUNDLE.write(bundle, staging / BUNDLE_FILE)
        if tests:
            write_pack(tests, staging / TEST_PACK_FOLDER)
    return bundle


def _add_variant(staging: Path, checked: Checked, run: Run, target: Target) -> Variant:
    candidate = checked.candidate
    for file in candidate.files:
        shutil.copyfile(file, staging / file.name)
    expected = golden_outputs(checked.engine, run.model, staging / _GOLDEN_FILE)
    return Variant(
        format=candidate.format,
        precision=candidate.precision,
        files=tuple(file.name for file in candidate.files),
        gate=checked.gate,
        golden=(Golden(_GOLDEN_FILE, expected),),
        checked_with=checked.engine.info | {"machine": describe_machine()["name"]},
        verified_on_target=target.is_like_this_machine and candidate.format != "tensorrt",
        mixed=candidate.mixed,
    )


def _relative(path: Path, start: Path) -> str:
    return Path(os.path.relpath(path.resolve(), start.resolve())).as_posix()
