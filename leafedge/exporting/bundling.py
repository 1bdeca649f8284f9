"""Writes the variants that passed, their self-test and the target's kit as a bundle."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from PIL import Image

from leafedge import __version__
from leafedge._support.machine import describe_machine, package_versions
from leafedge.data.drawn import check_pictures
from leafedge.data.splitting.saving import write_pack
from leafedge.exporting.browser.site import write_site
from leafedge.exporting.choose import Checked
from leafedge.exporting.kit import write_kit
from leafedge.exporting.targets import Target
from leafedge.formats.advice import Advice, add_advice
from leafedge.formats.bundle import (
    BUNDLE,
    BUNDLE_FILE,
    TEST_PACK_FOLDER,
    Bundle,
    Variant,
    write_zip,
    zip_beside,
)
from leafedge.formats.documents import timestamp
from leafedge.formats.features import FEATURES_FILE, FeatureSample
from leafedge.formats.files import sha256_of
from leafedge.formats.folders import staged_folder
from leafedge.formats.manifest import Manifest
from leafedge.formats.run import FINGERPRINTS_FILE, Run
from leafedge.runtime.selftest import record_golden
from leafedge.runtime.starters import is_shipped

_GOLDEN_FILE, _GOLDEN_INPUT_FILE = "golden.png", "golden-input.png"
_TOOLS = ("torch", "onnx", "onnxruntime", "openvino", "nncf", "litert-torch", "ai-edge-quantizer")


def write_bundle(
    out: Path,
    folder: Path,
    run: Run,
    target: Target,
    kept: list[Checked],
    tests: Manifest | None,
    offline: bool,
    sample: FeatureSample | None,
    advice: Advice | None = None,
    is_run_kept: bool = True,
) -> Bundle:
    with staged_folder(out, "bundle") as staging:
        bundle = write_model_files(staging, folder, run, target, kept, sample)
        if is_run_kept and not is_shipped(folder):
            bundle = replace(bundle, run=_relative(folder, out))
        if advice:
            bundle = add_advice(staging, bundle, advice)
        BUNDLE.write(bundle, staging / BUNDLE_FILE)
        if tests:
            write_pack(tests, staging / TEST_PACK_FOLDER)
        write_kit(staging, bundle, target, offline)
        if target.is_site:
            write_site(staging, bundle, target, out.resolve().name)
        if target.is_app:
            write_zip(staging, zip_beside(out))
    return bundle


def write_model_files(
    staging: Path,
    folder: Path,
    run: Run,
    target: Target,
    kept: list[Checked],
    sample: FeatureSample | None,
) -> Bundle:
    """Writes the files that the model needs into the empty `staging`, and describes them."""
    check_pictures()[0].save(staging / _GOLDEN_FILE)
    pixels = run.model.preprocessing.load(staging / _GOLDEN_FILE)
    Image.fromarray(pixels).save(staging / _GOLDEN_INPUT_FILE)
    shutil.copyfile(folder / FINGERPRINTS_FILE, staging / FINGERPRINTS_FILE)
    if sample:
        sample.save(staging / FEATURES_FILE)
    variants = tuple(_add_variant(staging, checked, run, target) for checked in kept)
    return Bundle(
        created=timestamp(),
        target=target.name,
        origin=run.origin,
        model=run.model,
        variants=variants,
        sha256={file.name: sha256_of(file) for file in sorted(staging.iterdir())},
        versions={"leafedge": __version__} | package_versions(*_TOOLS),
    )


def _add_variant(staging: Path, checked: Checked, run: Run, target: Target) -> Variant:
    candidate = checked.candidate
    for file in candidate.files:
        shutil.copyfile(file, staging / file.name)
    tensors = staging / f"golden-{candidate.format}-{candidate.precision}.bin"
    golden = record_golden(checked.engine, run.model, staging / _GOLDEN_FILE, tensors)
    return Variant(
        format=candidate.format,
        precision=candidate.precision,
        files=tuple(file.name for file in candidate.files),
        gate=checked.gate,
        golden=(replace(golden, input=_GOLDEN_INPUT_FILE),),
        checked_with=checked.engine.info | {"machine": describe_machine()["name"]},
        verified_on_target=target.is_like_this_machine and not candidate.backend.stand_in,
        mixed=candidate.mixed,
    )


def _relative(path: Path, start: Path) -> str:
    return Path(os.path.relpath(path.resolve(), start.resolve())).as_posix()
