"""Tries precisions, and keeps the fastest that the gate finds harmless."""

import logging
from dataclasses import dataclass
from time import perf_counter
from typing import NamedTuple

import numpy as np

from leafedge._support.errors import ExportError, InputError, LeafedgeError
from leafedge.exporting.candidates import Candidate, Converter, describe_precision
from leafedge.exporting.gate import Reference
from leafedge.formats.gate import Gate
from leafedge.runtime.backends import Engine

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
    required: tuple[str, ...]  # without these there is no bundle
    keep_all: bool
    timed: bool  # this machine's timing decides the order
    max_drop: float
    timed_on_device: bool = False  # so every proven variant is kept for it to choose from


class _Option(NamedTuple):
    precision: str
    mixed: bool = False

    def __str__(self) -> str:
        return describe_precision(self.precision, self.mixed)


class Chooser:
    """`recorded` has a starter's gates by precision, which stand in when there are no photos."""

    def __init__(
        self, converter: Converter, reference: Reference, plan: Plan, recorded: dict[str, Gate]
    ) -> None:
        self._recorded = recorded
        self._converter, self._reference, self._plan = converter, reference, plan
        self._queue = [_Option(precision) for precision in plan.precisions]
        self._made: dict[_Option, tuple[Candidate, Engine]] = {}
        self._faults: list[str] = []
        self._rejected: set[str] = set()

    def choose(self, example: np.ndarray) -> list[Checked]:
        """The variants to ship, the preferred one first. `example` is an input to time."""
        plan, kept, unproven = self._plan, [], []
        tries_all = plan.keep_all or plan.timed_on_device
        while self._queue:
            timed = plan.timed and len(self._queue) > 1
            unmade = [o for o in self._queue[: None if timed else 1] if o not in self._made]
            option = (unmade or self._queue)[0]
            try:
                if unmade:
                    self._make(option, example)
                    if timed and len(unmade) == 1:
                        self._put_fastest_first(example)
                    continue
                checked = self._check(option)
                is_proven = checked.gate.proves(option.precision)
                if not is_proven and option.precision not in plan.required:
                    unproven.append(checked)
                    self._pass_over(option, checked.gate)
                    continue
                kept.append(checked)
                self._queue = [
                    o for o in self._queue[1:] if tries_all or o.precision in plan.required
                ]
            except InputError:
                raise
            except LeafedgeError as error:
                self._refuse(option, error)
        kept = kept + unproven if plan.keep_all else kept or unproven[:1]
        if not kept or set(plan.required) - {each.candidate.precision for each in kept}:
            faults = ". ".join(fault.rstrip(".") for fault in self._faults)
            fix = " Try --precision fp32." if "fp32" not in self._rejected else ""
            raise ExportError(f"no bundle was written. {faults}.{fix}")
        return kept

    def _make(self, option: _Option, example: np.ndarray) -> None:
        candidate = self._converter.make(*option)
        engine = candidate.open_on_host()
        engine.run(example)  # a crash while all are timed would be blamed on another
        self._made[option] = candidate, engine

    def _put_fastest_first(self, example: np.ndarray) -> None:
        log.info("timing each precision on this machine")
        times = _shortest_times([self._made[option][1] for option in self._queue], example)
        ranked = sorted(zip(times, self._queue, strict=True))
        log.info("inference time: " + ", ".join(f"{option} {ms:.1f} ms" for ms, option in ranked))
        self._queue = sorted((option for _, option in ranked), key=self._is_only_smaller)

    def _is_only_smaller(self, option: _Option) -> bool:
        """FP16 that this CPU computes in FP32, and that only noise could make the fastest."""
        return option.precision == "fp16" and self._made[option][1].info["compute"] == "f32"

    def _check(self, option: _Option) -> Checked:
        candidate, engine = self._made[option]
        log.info(f"comparing {option} with the trained model")
        recorded = self._recorded.get(option.precision)
        # With a record, INT8's wide limit is enough to see that the conversion is not broken.
        held_to = "int8" if recorded else option.precision
        gate = self._reference.check(engine, held_to, self._plan.max_drop)
        if recorded and not gate.regions:
            gate = recorded
        log.info(f"gate for {option}: {gate.verdict}")
        return Checked(candidate, engine, gate)

    def _pass_over(self, option: _Option, gate: Gate) -> None:
        for name, region in gate.regions.items():
            if region.verdict == "inconclusive":
                log.info(f"{option} in {name}: {region.advice}")
        log.info(
            f"{option} is not preferred, because the gate could not rule out a loss of accuracy. "
            f"To use it anyway, add --precision {option.precision}."
        )
        self._queue.remove(option)

    def _refuse(self, option: _Option, error: LeafedgeError) -> None:
        self._rejected.add(option.precision)
        self._faults.append(f"{option} was rejected: {error}")
        log.info(self._faults[-1])
        if option == _Option("int8") and self._converter.calibration_photos:
            self._queue.insert(self._queue.index(option), _Option("int8", mixed=True))
        self._queue.remove(option)


def _shortest_times(engines: list[Engine], example: np.ndarray) -> list[float]:
    """The engines take turns, and each one's best time is the least disturbed by other work."""
    samples: list[list[float]] = [[] for _ in engines]
    for _ in range(_TIMING_ROUNDS):
        for engine, times in zip(engines, samples, strict=True):
            engine.run(example)  # refills the CPU's caches after the other engine
            start = perf_counter()
            engine.run(example)
            times.append((perf_counter() - start) * 1000)
    return [min(times) for times in samples]
