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
from leafedge.runtime.resolving import resolve_bundle, resolve_classifier, shipped_finder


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
    models, answering = list(map(resolve_bundle, bundles)), settings.answering
    for model in models:
        answering.check_suits(model.description)
    then = resolve_classifier(answering.then) if answering.then else None
    out.mkdir(parents=True, exist_ok=True)
    for model in models:
        folder, bundle, added = model.folder, model.description, then
        if answering.leaves and not (then or bundle.finder):
            added = shipped_finder()
        tests = find_test_sets(folder, bundle, data, options, answering.finds_leaves(bundle), added)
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
                yield save_result(job, measured, tests, added, out)
