"""A study from its file to its report."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.data.audit.findings import overlap_of
from leafedge.data.dataset import Dataset
from leafedge.data.sources import refuse_writing_into
from leafedge.formats.folders import check_replaceable, staged_folder
from leafedge.formats.result import SCORES, Result
from leafedge.formats.run import read_run
from leafedge.measuring.report.comparison import read_results
from leafedge.measuring.studies.cluster import run_on_cluster
from leafedge.measuring.studies.file import Study
from leafedge.measuring.studies.photos import (
    Splits,
    dataset_specs,
    missing_datasets,
    read_study_datasets,
)
from leafedge.measuring.studies.plan import Experiment, Job, Outcome, jobs_of, plan_experiments
from leafedge.measuring.studies.report.findings import Findings, Trial
from leafedge.measuring.studies.report.pages import needs_overlap, write_study_report

log = logging.getLogger(__name__)

_WHERE = "If the datasets are in another folder, give it with --datasets DIR."


def describe_jobs(study: Study, out: Path) -> str:
    """Writes nothing. With every dataset there, it also reads and splits them."""
    missing = missing_datasets(study)
    splits = Splits(study, [] if missing else read_study_datasets(study), out / "splits")
    jobs = jobs_of(plan_experiments(study, splits, out))
    lines = [f"{'done ' if job.is_done else 'to do'}  {job.name}" for job in jobs]
    kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(j.kind for j in jobs).items())
    done = sum(job.is_done for job in jobs)
    lines.append(
        f"{len(jobs)} jobs ({kinds}), {done} done"
        if jobs
        else "No jobs: this study only writes tables about its datasets"
    )
    return "\n".join([*lines, *missing, _WHERE] if missing else lines)


def run_study(study: Study, out: Path, scheduler: str | None = None) -> tuple[str, Path, list[str]]:
    """Returns the tables as Markdown, the report's page, and a line for each job that failed."""
    if missing := missing_datasets(study):
        raise InputError("\n".join([*missing, _WHERE]))
    refuse_writing_into(dataset_specs(study), out)
    is_new = not check_replaceable(out, "study")
    datasets = read_study_datasets(study)
    splits = Splits(study, datasets, out.resolve() / "splits")
    experiments = plan_experiments(study, splits, out.resolve())
    if is_new:
        with staged_folder(out, "study"):
            pass  # its receipt marks the folder as a study's

    jobs = jobs_of(experiments)
    pending = [job for job in jobs if not job.is_done]
    log.info(f"{len(jobs)} jobs, of which {len(jobs) - len(pending)} are done already")
    failures = []
    if pending:
        splits.save()
    for number, (job, fault) in enumerate(_run(pending, scheduler, out.resolve()), 1):
        log.info(f"[{number}/{len(pending)}] {'failed' if fault else 'done'}: {job.name}")
        if fault:
            failures.append(f"{job.name}: {fault}")
    log.info("writing the report")
    findings = _findings(study, datasets, experiments, failures)
    return *write_study_report(findings, study.tables, out / "report"), failures


def _run(jobs: list[Job], scheduler: str | None, out: Path) -> Iterator[Outcome]:
    """Timing is done last and from here, one job at a time, so that nothing runs beside it."""
    untimed = [job for job in jobs if job.kind != "bench"]
    if scheduler and untimed:
        yield from run_on_cluster(untimed, scheduler, out)
        jobs = [job for job in jobs if job.kind == "bench"]
    for job in jobs:
        log.info(f"starting: {job.name}")
        yield job, job.attempt()


def _findings(
    study: Study, datasets: list[Dataset], experiments: list[Experiment], failures: list[str]
) -> Findings:
    trials = [
        Trial(
            each.contender,
            each.trained_on,
            read_run(runs[0].parent).origin,
            [SCORES.read(path) for path in each.finished("score")],
            _once_each(read_results(each.finished("bench"))),
        )
        for each in experiments
        if (runs := each.finished("train"))
    ]
    return Findings(
        title=study.title,
        options=study.data_options(),
        folds=study.folds,
        paper=study.paper,
        datasets=datasets,
        overlap=overlap_of(datasets) if needs_overlap(study.tables) else [],
        trials=trials,
        failures=failures,
    )


def _once_each(results: list[Result]) -> list[Result]:
    """A board's bundles all hold FP32 to fall back to, and only the first one's is shown."""
    first_bundle: dict[tuple[str, ...], str] = {}

    def is_first(each: Result) -> bool:
        key = each.origin.run_id, each.target, each.precision, *each.device.values()
        return first_bundle.setdefault(key, each.bundle) == each.bundle

    return list(filter(is_first, results))
