"""Results made comparable: scored on the test photos that they share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from leafedge.errors import InputError
from leafedge.evaluate import by_region, score
from leafedge.formats.result import RESULT, STAGES, Estimate, Result


@dataclass(frozen=True)
class Entry:
    number: int
    result: Result
    scores: dict[str, dict[str, Estimate]]  # by region, then metric

    @property
    def name(self) -> str:
        result = self.result
        return f"{result.origin.name}, {result.target}, {result.model_format} {result.precision}"

    @property
    def device(self) -> str:
        return self.result.device["name"]

    @property
    def cautions(self) -> list[str]:
        origin = self.result.origin
        marks = [
            ("trained on synthetic leaves", origin.synthetic),
            ("started from random weights", origin.random_weights),
            (f"gate: {self.result.gate}", self.result.gate != "passed"),
        ]
        return [*self.result.flags, *(text for text, applies in marks if applies)]

    def latency(self, percentile: int, stages: Sequence[str] = STAGES) -> float:
        return latency_ms(self.result, percentile, stages)


@dataclass(frozen=True)
class Comparison:
    """The results of one task."""

    task: str
    entries: list[Entry]
    photos: dict[str, int]  # shared, by region, the hardest first
    unshared: dict[str, int]  # left out, by region

    @property
    def scored(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.scores]

    @property
    def common_regions(self) -> list[str]:
        return [name for name in self.photos if all(name in each.scores for each in self.scored)]

    def worst_region(self, entry: Entry) -> str:
        return min(self.common_regions, key=lambda name: entry.scores[name]["macro_f1"].value)

    def worst_f1(self, entry: Entry) -> Estimate:
        return entry.scores[self.worst_region(entry)]["macro_f1"]

    def best(self, entries: Sequence[Entry]) -> Entry:
        """By the worst region; of equals, the fastest."""

        def merit(entry: Entry) -> tuple[float, float]:
            return self.worst_f1(entry).value, -entry.latency(90)

        return max(entries, key=merit)

    def fastest_like(self, best: Entry, entries: Sequence[Entry]) -> Entry:
        """The fastest whose worst region lies within the interval of `best`'s."""
        low = self.worst_f1(best).low
        return min(
            (e for e in entries if self.worst_f1(e).value >= low), key=lambda e: e.latency(90)
        )

    def is_synthetic(self, region: str) -> bool:
        return any(e.result.regions[region].synthetic for e in self.entries if region in e.scores)


def latency_ms(result: Result, percentile: int, stages: Sequence[str] = STAGES) -> float:
    totals = np.sum([result.latency.samples_ms[stage] for stage in stages], axis=0)
    return float(np.percentile(totals, percentile))


def read_results(paths: Sequence[Path]) -> list[Result]:
    results = []
    for path in paths:
        files = sorted(path.rglob("*.json")) if path.is_dir() else [path]
        found = [file for file in files if file == path or RESULT.is_format_of(file)]
        if not found:
            raise InputError(f"{path} holds no results. `leafedge bench` writes them.")
        results += [result for result in map(RESULT.read, found) if result not in results]
    return results


def compare(results: Sequence[Result]) -> list[Comparison]:
    tasks = sorted({result.task for result in results})
    return [_compare(task, [each for each in results if each.task == task]) for task in tasks]


def pareto_front(points: Sequence[tuple[float, float]]) -> list[int]:
    """Indices of the (latency, score) points that no other beats, fastest first."""
    front: list[int] = []
    for index in sorted(range(len(points)), key=lambda i: (points[i][0], -points[i][1])):
        if not front or points[index][1] > points[front[-1]][1]:
            front.append(index)
    return front


def _compare(task: str, results: list[Result]) -> Comparison:
    results.sort(key=lambda result: (result.device["name"], latency_ms(result, 90)))
    answers = [by_region(result.answers) for result in results]
    shared, unshared = {}, Counter[str]()
    for region in sorted({name for each in answers for name in each}):
        # The truth is part of a photo's identity: relabelled photos are another test.
        sets = [{(a.id, a.truth) for a in each[region]} for each in answers if region in each]
        shared[region] = set.intersection(*sets)
        unshared[region] = len(set.union(*sets)) - len(shared[region])
    entries = []
    for number, (result, regions) in enumerate(zip(results, answers, strict=True), 1):
        kept = {r: [a for a in each if (a.id, a.truth) in shared[r]] for r, each in regions.items()}
        entries.append(Entry(number, result, {r: score(each) for r, each in kept.items() if each}))
    lowest = {
        region: min(e.scores[region]["macro_f1"].value for e in entries if region in e.scores)
        for region, each in shared.items()
        if each
    }
    photos = {region: len(shared[region]) for region in sorted(lowest, key=lowest.__getitem__)}
    return Comparison(task, entries, photos, dict(+unshared))
