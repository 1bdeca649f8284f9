"""Takes each variant of each bundle through a device, and writes its Result."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from leafedge._support.errors import DeviceLostError, InputError, LeafedgeError
from leafedge.data.options import DataOptions
from leafedge.data.sources import refuse_writing_into
from leafedge.formats.files import check_writable
from leafedge.formats.result import Result
from leafedge.measuring.benchmarking.assemble import save_result
from leafedge.measuring.benchmarking.job import Job, Measurement, Settings
from leafedge.measuring.benchmarking.testsets import find_test_sets
from leafedge.runtime.loader import unsupported_in
from leafedge.runtime.resolving import resolve_bundle, resolve_classifier


def bench_with(
    measure: Callable[[Job], Measurement],
    bundles: Sequence[Path],
    data: Sequence[str],
    options: DataOptions,
    out: Path,
    settings: Settings,
) -> Iterator[Result | LeafedgeError]:
    """Writes each result as it is finished. A variant that cannot run does not stop the others."""
    refuse_writing_into(data, out)
    check_writable(out)
    models = [(each.folder, each.description) for each in map(resolve_bundle, bundles)]
    for _, bundle in models:
        settings.answering.check_suits(bundle.model.kind)
    then = resolve_classifier(settings.answering.then) if settings.answering.then else None
    out.mkdir(parents=True, exist_ok=True)
    for folder, bundle in models:
        tests = find_test_sets(folder, bundle, data, options, then)
        for variant in bundle.variants:
            if lacking := unsupported_in(variant):
                yield InputError(
                    f"{variant.name} in {folder} is not measured: this leafedge lacks {lacking}. "
                    "Upgrade leafedge."
                )
                continue
            job = Job(folder, bundle, variant, tuple(tests.photos), settings)
            try:
                measured = measure(job)
            except LeafedgeError as error:
                yield error
                if isinstance(error, DeviceLostError):
                    return
            else:
                yield save_result(job, measured, tests, then, out)
