"""Measures each variant of a bundle on this machine."""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from leafedge.bench.latency import measure_latency
from leafedge.bench.testsets import TestSets, find_test_sets
from leafedge.data.load import DataOptions
from leafedge.data.sources import refuse_writing_into
from leafedge.errors import LeafedgeError
from leafedge.evaluate import answer_photos, by_region, score
from leafedge.formats.bundle import Bundle, Variant, read_bundle
from leafedge.formats.documents import timestamp
from leafedge.formats.result import RESULT, Answer, RegionResult, Result
from leafedge.machine import describe_machine
from leafedge.runtime.loader import bundle_folder, load_variant

log = logging.getLogger(__name__)

_TIMED_PHOTOS = 64


def bench_bundles(
    bundles: Sequence[Path],
    data: Sequence[str],
    options: DataOptions,
    out: Path,
    quick: bool = False,
    threads: int | None = None,
) -> Iterator[Result | LeafedgeError]:
    """Writes each result as it is finished. A variant that cannot run does not stop the others."""
    refuse_writing_into(data, out)
    folders = [bundle_folder(path) for path in bundles]
    descriptions = [read_bundle(folder) for folder in folders]
    out.mkdir(parents=True, exist_ok=True)
    for folder, bundle in zip(folders, descriptions, strict=True):
        tests = find_test_sets(folder, bundle, data, options)
        for variant in bundle.variants:
            try:
                result = measure(folder, bundle, variant, tests, quick, threads)
            except LeafedgeError as error:
                yield error
                continue
            RESULT.write(result, out / _file_name(result))
            yield result


def measure(
    folder: Path,
    bundle: Bundle,
    variant: Variant,
    tests: TestSets,
    quick: bool,
    threads: int | None,
) -> Result:
    predictor = load_variant(folder, bundle, variant, threads)
    answers = answer_photos(predictor, tests.photos, f"scoring {variant.name}")
    readable = [p for p, a in zip(tests.photos, answers, strict=True) if a.status != "error"]
    timed = [photo.path for photo in sorted(readable, key=lambda p: p.id)[:_TIMED_PHOTOS]]
    what = "test photos" if timed else "the drawn self-test picture"
    latency = measure_latency(predictor, timed or [folder / variant.golden[0].image], quick, what)

    flags = []
    if variant.format == "tensorrt" and predictor.runtime["runtime"] != "TensorRT":
        flags.append("ran on ONNX Runtime, not TensorRT")
    if errors := len(answers) - len(readable):
        flags.append(f"{errors} unreadable test photos count as wrong")
    regions = by_region(answers)
    flags += [
        f"every photo of {name} was seen in training" for name in tests.seen if name not in regions
    ]
    checksums = "".join(bundle.sha256[name] for name in variant.files)
    return Result(
        created=timestamp(),
        bundle=folder.resolve().name,
        model_sha256=hashlib.sha256(checksums.encode()).hexdigest(),
        target=bundle.target,
        task=bundle.model.task,
        origin=bundle.origin,
        model_format=variant.format,
        precision=variant.precision,
        gate=variant.gate.verdict,
        model_bytes=sum((folder / name).stat().st_size for name in variant.files),
        device=describe_machine(),
        engine=predictor.runtime,
        latency=latency,
        regions={name: _region(name, each, bundle, tests) for name, each in regions.items()},
        answers=tuple(answers),
        flags=tuple(flags),
    )


def _region(name: str, answers: list[Answer], bundle: Bundle, tests: TestSets) -> RegionResult:
    unknown = sorted({answer.truth for answer in answers} - set(bundle.model.labels))
    if unknown:
        log.warning(
            f"{name} has classes that the model lacks, which count as wrong: {', '.join(unknown)}"
        )
    return RegionResult(
        photos=len(answers),
        metrics=score(answers),
        selection=tests.selection[name],
        seen_in_training=tests.seen[name],
        unknown_classes=tuple(unknown),
        synthetic=name in tests.synthetic,
    )


def _file_name(result: Result) -> str:
    """Only the same measurement, made again, replaces a result."""
    photos = sorted((answer.region, answer.id) for answer in result.answers)
    identity = repr((result.model_sha256, result.origin, result.device, result.engine, photos))
    name = re.sub(r"[^\w.-]+", "-", f"{result.bundle}-{result.precision}")[:80]
    return f"{name}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}.json"
