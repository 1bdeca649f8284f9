"""Converts one run's network for a target, and gates each precision."""

import logging
import shlex
from dataclasses import replace
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.data.drawn import check_pictures
from leafedge.exporting.advice import advice_for_labels
from leafedge.exporting.bundling import Converted, Head
from leafedge.exporting.candidates import Converter
from leafedge.exporting.choose import Chooser, Plan
from leafedge.exporting.gate import REFERENCES, choose_photos
from leafedge.exporting.options import ExportOptions, Source
from leafedge.exporting.refitting import Refit
from leafedge.exporting.targets import Target
from leafedge.formats.advice import ADVICE_FILE, Advice
from leafedge.formats.bundle import PRECISIONS
from leafedge.formats.features import FEATURES_FILE, FeatureSample
from leafedge.formats.gate import Gate
from leafedge.formats.run import Run
from leafedge.formats.starter import read_starter
from leafedge.runtime import starters
from leafedge.runtime.backends import Backend
from leafedge.training.classify.feature_sample import (
    ignoring_rounding,
    sample_of_run,
    with_resemblance,
)
from leafedge.training.classify.model import Classifier
from leafedge.training.photos import run_photos
from leafedge.training.trained import load_trained, trained_engine

log = logging.getLogger(__name__)


def convert(
    source: Source, target: Target, backend: Backend, advice: Advice | None, work: Path
) -> Converted:
    folder, options, is_checkpoint, adapted = source
    log.info(f"loading {folder.name}")
    run, model = load_trained(folder, options.trust_checkpoint)
    _refuse_unreachable(run, target, backend)
    spec = adapted.description.model if adapted else run.model
    if advice and options.advice:
        advice = advice_for_labels(advice, spec.labels, options.advice)
    elif adapted and ADVICE_FILE in adapted.description.sha256:
        advice = adapted.read_advice()
    refit = Refit(adapted, options) if adapted else None
    gate = REFERENCES[run.model.kind]
    max_drop = gate.max_drop(options.max_drop)
    _suggest_a_small_model(run, folder, target)

    manifest = run_photos(folder, options.data, options.reading, spec)
    if options.with_tests and not manifest.in_split("test"):
        raise InputError("--with-tests needs test photos, and none were found. Give --data.")
    calibration, photos = choose_photos(manifest, run.model.labels)
    wanted, recorded = options.precisions_for(target), {}
    if refit and options.precision == "int8" and not (calibration and photos):
        calibration, photos = choose_photos(refit.unlabelled_photos(), run.model.labels)
    if not (calibration and photos):
        calibration, recorded = [], _recorded_gates(folder, backend, max_drop)
        wanted = wanted if "int8" in recorded else _without_int8(wanted)
    if refit and not refit.has_photos:
        wanted = _without_int8(wanted)
    is_added = options.leaves and run.model.kind.finds_boxes  # --data would not reach it
    if not (photos or is_added or recorded.keys() & wanted):
        log.warning(
            "no photos were found, so the export is checked for numerical agreement only. "
            "Add --data to check its accuracy too."
        )
    plan = _plan(target, backend, wanted, options, max_drop)
    log.info("running the trained model, to compare the export with it")
    reference = gate(trained_engine(model), run.model, photos)
    work.mkdir()
    converter = Converter(folder, backend, work, run.model, calibration, options.trust_checkpoint)
    example = run.model.preprocessing.load(check_pictures()[0])[None]
    kept = Chooser(converter, reference, plan, recorded).choose(example)
    tests, sample = manifest if options.with_tests else None, None
    if adapted and refit:
        head = Head(adapted, refit.fit(run.model, kept), not options.no_features)
        return Converted(folder, run, kept, tests, advice=advice, head=head)
    if isinstance(model, Classifier) and not options.no_features:
        sample = sample_of_run(folder, model, run.model, manifest.photos)
        if sample:  # an earlier release's run has no test of resemblance
            spec = with_resemblance(run.model, sample, run.architecture, run.recipe)
            run = replace(run, model=spec)
    elif (folder / FEATURES_FILE).is_file() and not options.no_features:
        sample = FeatureSample.load(folder / FEATURES_FILE)
    if sample and photos:
        reduced = [each.engine for each in kept if each.candidate.precision != "fp32"]
        sample = ignoring_rounding(sample, run.model, trained_engine(model), reduced, photos)
    return Converted(folder, run, kept, tests, sample, advice, not is_checkpoint)


def _refuse_unreachable(run: Run, target: Target, backend: Backend) -> None:
    if run.architecture.source == "onnx" and backend.traced_as != ".onnx":
        other = "" if target.is_app else "Add --format onnx, which ONNX Runtime runs there. "
        raise InputError(
            f"a model that was imported from ONNX cannot be converted to {backend.format} for "
            f"{target.name}. {other}For {backend.format}, import its timm, Hugging Face or "
            "Ultralytics original, or train a new model from it with `leafedge distill`."
        )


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


def _recorded_gates(folder: Path, backend: Backend, max_drop: float) -> dict[str, Gate]:
    """A starter's, by precision, where their limit was at least as strict as `max_drop`."""
    if not starters.is_shipped(folder):
        return {}
    starter = read_starter(folder)
    gates = {"int8": starter.int8.get(backend.format), "fp16": starter.fp16.get(backend.format)}
    return {name: gate for name, gate in gates.items() if gate and gate.max_drop <= max_drop}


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
