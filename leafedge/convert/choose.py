"""Tries precisions, and keeps the fastest that the gate does not fail."""

import logging
import statistics
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from leafedge.convert.candidates import Candidate, Converter
from leafedge.convert.reference import Reference
from leafedge.errors import ExportError, InputError, LeafedgeError
from leafedge.formats.bundle import Gate
from leafedge.runtime.engines import Engine

log = logging.getLogger(__name__)

_TIMING_ROUNDS = 15


@dataclass(frozen=True)
class Checked:
    candidate: Candidate
    engine: Engine
    gate: Gate


@dataclass(frozen=True)
class Plan:
    precisions: tuple[str, ...]  # most wanted first
    always: tuple[str, ...]  # kept even after a better one has passed
    timed: bool  # this machine's timing decides the order
    max_drop: float


def choose_variants(
    converter: Converter, reference: Reference, plan: Plan, example: np.ndarray
) -> list[Checked]:
    """The variants to ship, the preferred one first."""
    queue = [(precision, False) for precision in plan.precisions]
    made: dict[tuple[str, bool], tuple[Candidate, Engine]] = {}
    kept: list[Checked] = []
    faults: list[str] = []

    def name_of(precision: str, mixed: bool) -> str:
        return f"{precision} with sensitive layers in float" if mixed else precision

    def make(option: tuple[str, bool]) -> tuple[Candidate, Engine]:
        if option not in made:
            log.info(f"converting to {name_of(*option)}")
            candidate = converter.make(*option)
            made[option] = candidate, _open(candidate)
        return made[option]

    while queue:
        option = queue[0]
        try:
            if plan.timed and len(queue) > 1 and any(each not in made for each in queue):
                for option in queue:
                    make(option)
                times = _median_times([made[each][1] for each in queue], example)
                ranked = sorted(zip(times, queue, strict=True))
                log.info(
                    "inference here: " + ", ".join(f"{name_of(*o)} {t:.1f} ms" for t, o in ranked)
                )
                queue = [each for _, each in ranked]
                option = queue[0]
            candidate, engine = make(option)
            gate = reference.check(engine, candidate.precision, plan.max_drop)
        except InputError:
            raise
        except LeafedgeError as error:
            faults.append(f"{name_of(*option)}: {error}")
            log.info(f"refused {faults[-1]}")
            if option == ("int8", False):
                queue.insert(queue.index(option), ("int8", True))
            queue.remove(option)
            continue
        log.info(f"{name_of(*option)}: gate {gate.verdict}")
        kept.append(Checked(candidate, engine, gate))
        queue = [each for each in queue[1:] if each[0] in plan.always]

    if not kept:
        raise ExportError("no bundle was written. " + "; ".join(faults))
    return kept


def _open(candidate: Candidate) -> Engine:
    try:
        return candidate.open_on_host()
    except LeafedgeError:
        raise
    except Exception as error:  # each runtime has its own kinds
        raise ExportError(f"its runtime cannot load it: {str(error).strip()[:200]}") from error


def _median_times(engines: list[Engine], example: np.ndarray) -> list[float]:
    """Interleaved, so that a busy moment slows all alike."""
    samples: list[list[float]] = [[] for _ in engines]
    for _ in range(_TIMING_ROUNDS):
        for engine, times in zip(engines, samples, strict=True):
            engine.run(example)  # refills the CPU's caches after the other engine
            start = perf_counter()
            engine.run(example)
            times.append((perf_counter() - start) * 1000)
    return [statistics.median(times) for times in samples]
