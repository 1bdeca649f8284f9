"""Hands jobs to a Dask scheduler, which orders them and redoes those of a worker that dies."""

import logging
import multiprocessing
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from leafedge import __version__
from leafedge._support.errors import InputError
from leafedge._support.optional import require
from leafedge.formats.documents import digest
from leafedge.measuring.studies.plan import Job, Outcome

log = logging.getLogger(__name__)

_GPU = "GPU"
_ONE_JOB = threading.Lock()  # torch's seed belongs to the process, not to a worker's thread


def run_on_cluster(jobs: Sequence[Job], address: str, out: Path) -> Iterator[Outcome]:
    distributed = require("distributed", "cluster")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no scheduler answers at {address} ({error}). Start one with `dask scheduler`."
        ) from error
    with client:
        log.info("waiting for a Dask worker to connect")
        client.wait_for_workers(1)
        has_gpus = _check_workers(client, out)
        futures: dict[Path | None, Any] = {}
        for job in jobs:
            futures[job.product] = client.submit(
                _on_worker,
                job,
                futures.get(job.needs),
                key=f"{job.kind}-{digest(job.product)[:32]}",
                resources={_GPU: 1} if has_gpus and job.kind == "train" else None,
            )
        job_of = {futures[job.product].key: job for job in jobs}
        for future in distributed.as_completed(futures.values(), loop=client.loop):
            try:
                fault = future.result()
            except Exception as error:  # it killed every worker that tried it, or Dask is gone
                fault = f"{type(error).__name__}: {error}"
            yield job_of[future.key], fault


def _on_worker(job: Job, _needed: object) -> str | None:
    # Dask's workers are daemons, which may not start a data loader's processes.
    multiprocessing.current_process().daemon = False
    with _ONE_JOB:
        return job.attempt()


def _check_workers(client: Any, out: Path) -> bool:
    """Whether any of them declares a GPU."""
    try:
        workers = client.run(_describe_worker, out)
    except Exception as error:
        raise InputError(
            f"a Dask worker cannot run leafedge ({error}). Start it from the same environment."
        ) from error
    for worker, (version, sees_out, _) in workers.items():
        if version != __version__:
            raise InputError(f"{worker} has leafedge {version}. Install {__version__} there.")
        if not sees_out:
            raise InputError(f"{worker} does not see {out}. Give an --out on shared storage.")
    return any(has_gpu for _, _, has_gpu in workers.values())


def _describe_worker(out: Path, dask_worker: Any) -> tuple[str, bool, bool]:
    return __version__, out.is_dir(), _GPU in dask_worker.state.total_resources
