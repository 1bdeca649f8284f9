"""What a study found, as its tables need it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from leafedge.data.audit.findings import Overlap
from leafedge.data.dataset import Dataset
from leafedge.data.options import DataOptions
from leafedge.formats.model import TASKS, Origin, Task
from leafedge.formats.result import Answer, Result, Scores
from leafedge.measuring.studies.report.papers import PAPERS
from leafedge.metrics.views import VIEWS, TaskView
from leafedge.runtime.evaluation import by_region


@dataclass(frozen=True)
class Contender:
    title: str  # unique in its study
    label: str  # the title without the head
    model: str
    head: str

    @property
    def architecture(self) -> str:
        """Without timm's tag for the weights."""
        return self.model.partition(".")[0]


@dataclass(frozen=True)
class Trial:
    """A contender trained on some datasets, with whatever of its jobs finished."""

    contender: Contender
    trained_on: tuple[str, ...]
    origin: Origin
    folds: list[Scores]
    results: list[Result]

    @cached_property
    def answers(self) -> dict[str, list[list[Answer]]]:
        """By region, then fold."""
        regions: dict[str, list[list[Answer]]] = {}
        for scores in self.folds:
            for region, answers in by_region(scores.answers).items():
                regions.setdefault(region, []).append(answers)
        return regions

    @cached_property
    def labels(self) -> set[str]:
        return {label for scores in self.folds for label in scores.labels}

    def truths(self, region: str) -> set[str]:
        return {answer.truth for answer in self.answers.get(region, [[]])[0]}

    @cached_property
    def seen(self) -> set[str]:
        return {each for scores in self.folds for each in scores.seen}


@dataclass(frozen=True)
class Findings:
    title: str
    options: DataOptions
    folds: int
    paper: str | None
    datasets: list[Dataset]
    overlap: list[Overlap]
    trials: list[Trial]
    failures: list[str]

    @property
    def kind(self) -> Task:
        return TASKS[self.options.task]

    @property
    def view(self) -> TaskView:
        return VIEWS[self.kind]

    @property
    def regions(self) -> list[str]:
        return [dataset.name for dataset in self.datasets]

    @property
    def scored(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.folds]

    @property
    def single_source(self) -> list[Trial]:
        return [trial for trial in self.scored if len(trial.trained_on) == 1]

    def is_pooled(self, trial: Trial) -> bool:
        return len(trial.trained_on) == len(self.datasets)

    def source_of(self, trial: Trial) -> str:
        is_all = self.is_pooled(trial) and len(self.datasets) > 1
        return "all" if is_all else " + ".join(trial.trained_on)

    def published(self, table: str, *key: str) -> str | None:
        """The paper's figure for a cell, if the study names a paper and it has one."""
        published = PAPERS.get(self.paper or "", {}).get(table)
        return published.figures.get(key) if published else None

    def caption(self, table: str) -> str:
        """Where in the paper those figures are from."""
        published = PAPERS[self.paper or ""][table]
        return published.task_captions.get(self.options.task, published.caption)


def grouped(trials: list[Trial], key: Callable[[Trial], str]) -> dict[str, list[Trial]]:
    groups: dict[str, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(key(trial), []).append(trial)
    return groups
