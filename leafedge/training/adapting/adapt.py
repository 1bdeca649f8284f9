"""Writes an adapted bundle, from a bundle and labelled photos."""

import logging
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.data.duplicates.fingerprints import find_seen, join_fingerprints, pack_fingerprints
from leafedge.data.load import load_labelled_photos
from leafedge.data.options import DataOptions
from leafedge.data.shortcuts import refuse_shortcuts
from leafedge.data.sources import refuse_writing_into
from leafedge.formats.bundle import (
    BUNDLE,
    BUNDLE_FILE,
    TEST_PACK_FOLDER,
    WHEELS_FOLDER,
    Bundle,
    check_zip_replaceable,
    verified_file,
    write_zip,
    zip_beside,
)
from leafedge.formats.features import short_id
from leafedge.formats.folders import check_replaceable, staged_folder
from leafedge.formats.manifest import Photo
from leafedge.formats.model import CLASSIFICATION, ModelSpec
from leafedge.formats.result import Answer
from leafedge.formats.run import FINGERPRINTS_FILE
from leafedge.formats.taxonomy.labels import UNNAMED_CROP, crop_of
from leafedge.metrics.paired import Verdict
from leafedge.runtime.evaluation import SCORERS
from leafedge.runtime.prediction import Prediction
from leafedge.runtime.resolving import ResolvedBundle
from leafedge.training.adapting.checks import (
    Figures,
    classes_to_add,
    figures_of,
    refuse_if_worse,
    verdict_on,
)
from leafedge.training.adapting.fitting import AdaptedCrop, fit_adapted_model
from leafedge.training.adapting.photos import chosen_photos, joined, run_on_photos
from leafedge.training.adapting.places import remember_places
from leafedge.training.adapting.soft_photos import farms_min_quality, soft_photos
from leafedge.training.adapting.writing import HEAD_FILES, add_head, refuse_losing_labels

log = logging.getLogger(__name__)

_REWRITTEN = (BUNDLE_FILE, *HEAD_FILES)


@dataclass(frozen=True)
class Outcome:
    bundle: Bundle
    photos: list[Photo]
    before: Figures
    after: Figures  # by cross-validation
    needs_photos: dict[str, str]  # each class's reason
    verdict: Verdict
    targets: dict[str, float | None]  # by crop: the share of `ok` answers that must be right
    not_shown: list[str]  # the adapted crops' classes that no farm's photo has


def adapt_bundle(
    source: ResolvedBundle,
    data: Sequence[str],
    options: DataOptions,
    out: Path,
    name: str | None = None,
    allow_shortcuts: bool = False,
    threads: int | None = None,
    with_zip: bool = False,
    add_app: Callable[[Path, Bundle], None] = lambda staging, adapted: None,
) -> Outcome:
    folder, bundle = source.folder, source.description
    if bundle.model.kind is not CLASSIFICATION:
        raise InputError(
            f"{source.name} is a {bundle.model.kind.noun}, and `adapt` needs a classifier"
        )
    remembered = source.read_sample()
    refuse_writing_into(data, out)
    check_replaceable(out, "bundle")
    if with_zip:
        check_zip_replaceable(zip_beside(out))
    photos = _read_photos(data, options, bundle.model)
    refuse_losing_labels(out, {*remembered.photos, *(short_id(photo.id) for photo in photos)})
    photos = chosen_photos(photos)
    if not allow_shortcuts:
        refuse_shortcuts(photos)
    fingerprints = verified_file(folder, bundle, FINGERPRINTS_FILE).read_bytes()
    learned = find_seen(fingerprints, photos)

    predictions, new = run_on_photos(source, photos, threads)
    sample = joined(remembered, new)
    log.info("fitting and cross-validating the adapted head")
    fitted = fit_adapted_model(bundle.network, bundle.model.labels, sample, set(new.photos))
    crops = fitted.crops
    by_id = {key: each for crop in crops for key, each in crop.answers.items()}
    held_out = {photo: by_id[short_id(photo.id)] for photo in photos}
    soft = soft_photos(bundle.model, photos, predictions)
    min_quality = farms_min_quality(bundle, soft, held_out)
    fitted = fitted.with_min_quality(min_quality)
    sharp_enough = {photo for photo in soft if soft[photo] >= min_quality.sharpness}
    before, after = _answers(predictions, held_out, sharp_enough)
    verdict = verdict_on(before, after, learned)
    refuse_if_worse(verdict, after, crops)
    for crop in crops:
        _warn_of_limits(crop)

    origin = replace(
        bundle.origin,
        name=name or bundle.origin.name + ("" if bundle.adaptation else ", adapted"),
        regions=tuple(dict.fromkeys([*bundle.origin.regions, *(each.region for each in photos)])),
    )
    with staged_folder(out, "bundle") as staging:
        _copy_unchanged(folder, bundle, staging)
        fingerprints = join_fingerprints(fingerprints, pack_fingerprints(photos))
        adapted = add_head(staging, bundle, fitted, origin, fingerprints)
        if bundle.run:
            run = os.path.relpath((folder / bundle.run).resolve(), out.resolve())
            adapted = replace(adapted, run=Path(run).as_posix())
        BUNDLE.write(adapted, staging / BUNDLE_FILE)
        add_app(staging, adapted)
        if with_zip:
            write_zip(staging, zip_beside(out))
    remember_places(photos)
    figures = figures_of(after)
    needs = classes_to_add(crops, after, figures)
    targets = {crop.name: crop.trust.target_accuracy for crop in crops}
    not_shown = [label for crop in crops for label in crop.not_shown]
    return Outcome(adapted, photos, figures_of(before), figures, needs, verdict, targets, not_shown)


def _read_photos(data: Sequence[str], options: DataOptions, model: ModelSpec) -> list[Photo]:
    """Where the photos have boxes and no labels, each box is a photo."""
    options = replace(options, model_labels=model.labels, fallback_task="patches")
    photos = load_labelled_photos(data, options).photos
    if UNNAMED_CROP in {crop_of(photo.label or "") for photo in photos} - set(model.tree):
        raise InputError("the labels of these photos name no crop. Name it, as in --crop coffee.")
    return list(photos)


def _answers(
    predictions: Sequence[Prediction], held_out: dict[Photo, Prediction], sharp_enough: set[Photo]
) -> tuple[list[Answer], list[Answer]]:
    """The answers before adapting, and the cross-validated answers after it."""
    before, after = [], []
    for old, (photo, new) in zip(predictions, held_out.items(), strict=True):
        if old.status == "retake" and photo not in sharp_enough:
            new = replace(new, status=old.status)
        before.append(SCORERS[CLASSIFICATION].answer(photo, old))
        after.append(SCORERS[CLASSIFICATION].answer(photo, new))
    return before, after


def _warn_of_limits(crop: AdaptedCrop) -> None:
    limits = {rule.min_confidence for rule in crop.trust.rules.values()}
    if not crop.has_both_kinds:
        log.warning(
            f"{crop.name} will never be answered `ok`, because that needs the farm's photos of "
            "healthy leaves and of at least one disease. Add the missing ones and adapt again. If "
            "the healthy class has another name, give it with --healthy NAME."
        )
    elif "never_sure" in limits:
        log.warning(
            f"{crop.name} will never be answered `ok`, because no confidence threshold reaches "
            f"{crop.trust.target_accuracy:.0%} accuracy on these photos. Add photos and adapt "
            "again."
        )
    elif "healthy_unproven" in limits:
        log.warning(
            f"{crop.name} will never be answered `ok: healthy`, because these photos do not show "
            "that the model can tell sick leaves from healthy ones. Add photos of the rarest "
            "diseases."
        )
    elif "never_sure" in {rule.min_confidence for rule in crop.leaf_rules.values()}:
        log.warning(
            f"with --leaves, {crop.name} will never be answered `ok`, because too many of the "
            "leaves found in these photos get a wrong answer. Add photos and adapt again."
        )


def _copy_unchanged(folder: Path, bundle: Bundle, staging: Path) -> None:
    """The network and the kit. Other folders, such as a venv or a log, stay with the input."""
    networks = {name for variant in bundle.variants for name in variant.files}  # checked on loading
    for name in set(bundle.sha256) - set(_REWRITTEN) - networks:
        verified_file(folder, bundle, name)
    for entry in folder.iterdir():
        if entry.name in (WHEELS_FOLDER, TEST_PACK_FOLDER) and entry.is_dir():
            shutil.copytree(entry, staging / entry.name, copy_function=shutil.copyfile)
        elif entry.is_file() and entry.name not in _REWRITTEN and not entry.name.startswith("."):
            shutil.copy(entry, staging / entry.name)
