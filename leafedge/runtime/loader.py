"""Opens a bundle: checks its files, starts an engine and runs the self-test."""

import logging
import os
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from leafedge.errors import InputError, LeafedgeError
from leafedge.formats.bundle import BUNDLE_FILE, Bundle, Variant, read_bundle, verified_file
from leafedge.runtime.engines import open_engine
from leafedge.runtime.predictor import Predictor
from leafedge.runtime.selftest import self_test

log = logging.getLogger(__name__)


def load(
    bundle: str | os.PathLike[str],
    *,
    precision: str | None = None,
    threads: int | None = None,
    min_score: float | None = None,
) -> Predictor:
    """Load a bundle's folder or zip.

    Without `precision`, the first variant that passes its self-test here is used. `min_score`
    can raise the confidence that `ok` needs, and never lowers it.
    """
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    folder = bundle_folder(Path(bundle))
    description = read_bundle(folder)
    if min_score is not None:
        description = _with_min_score(description, min_score)
    variants = [v for v in description.variants if precision in (None, v.precision)]
    if not variants:
        held = ", ".join(variant.precision for variant in description.variants)
        raise InputError(f"{bundle} holds no {precision} model. It has: {held}")
    for variant, fallback in pairwise(variants):
        try:
            return load_variant(folder, description, variant, threads)
        except InputError:
            raise
        except LeafedgeError as error:
            log.warning(f"{error}. Using {fallback.name} instead.")
    return load_variant(folder, description, variants[-1], threads)


def load_variant(folder: Path, bundle: Bundle, variant: Variant, threads: int | None) -> Predictor:
    files = [verified_file(folder, bundle, name) for name in variant.files]
    images = [verified_file(folder, bundle, golden.image) for golden in variant.golden]
    engine = open_engine(variant.format, files[0], variant.precision, threads)
    try:
        for golden, image in zip(variant.golden, images, strict=True):
            self_test(engine, bundle.model, golden, image, variant.precision)
    except LeafedgeError as error:
        raise LeafedgeError(f"{variant.name} in {folder} fails its self-test: {error}") from error
    return Predictor(engine, bundle.model)


def _with_min_score(bundle: Bundle, score: float) -> Bundle:
    trust = bundle.model.trust
    trust = replace(
        trust,
        min_confidence=max(score, trust.min_confidence),
        min_confidence_known_crop=max(score, trust.min_confidence_known_crop),
    )
    return replace(bundle, model=replace(bundle.model, trust=trust))


def bundle_folder(path: Path) -> Path:
    """The folder that holds `bundle.json`. A zip is unpacked into the cache."""
    if path.name == BUNDLE_FILE:
        return path.parent
    if not path.is_file():
        return path
    from leafedge.formats.archives import unpacked

    folder = unpacked(path)
    return next((found.parent for found in folder.glob(f"*/{BUNDLE_FILE}")), folder)
