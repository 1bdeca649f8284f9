"""A study expanded into jobs. A job's output is named after its inputs, so none is done twice."""

import os
import re
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from leafedge import __version__
from leafedge._support.errors import InputError, LeafedgeError
from leafedge._support.machine import describe_machine
from leafedge.formats.bundle import BUNDLE_FILE
from leafedge.formats.documents import digest
from leafedge.formats.files import sha256_of
from leafedge.formats.model import TASKS
from leafedge.formats.run import RUN_FILE, read_run
from leafedge.measuring.studies import work
from leafedge.measuring.studies.file import NAMED_WEIGHTS, Study
from leafedge.measuring.studies.photos import Splits
from leafedge.measuring.studies.report.findings import Contender
from leafedge.measuring.studies.report.pages import needs_scores
from leafedge.measuring.studies.work import AnyRecipe


@dataclass(frozen=True)
class Job:
    kind: str  # "train", "export", "score" or "bench"
    subject: str
    product: Path  # appears, whole, when the job is finished
    work: Callable[[], None]
    needs: Path | None = None  # another job's product

    @property
    def name(self) -> str:
        return f"{self.kind} {self.subject}"

    @property
    def is_done(self) -> bool:
        return _has_appeared(self.product)

    def attempt(self) -> str | None:
        """Does the job unless it is finished, and says why if it fails."""
        if self.is_done:
            return None
        if self.needs and not _has_appeared(self.needs):
            return "not run, because the job before it failed"
        try:
            self.work()
        except (LeafedgeError, OSError) as error:
            return str(error)
        except Exception:  # a bug, or a GPU out of memory
            return traceback.format_exc().strip()
        return None


Outcome = tuple[Job, str | None]  # with why it failed


def _has_appeared(product: Path) -> bool:
    # NFS remembers that a name was missing until its folder is opened again.
    for folder in reversed(product.parents[:3]):
        with suppress(OSError):
            os.scandir(folder).close()
    return product.exists()


@dataclass
class Experiment:
    """One contender on one training set, in every fold."""

    contender: Contender
    trained_on: tuple[str, ...]
    jobs: list[Job] = field(default_factory=list)

    def finished(self, kind: str) -> list[Path]:
        return [job.product for job in self.jobs if job.kind == kind and job.is_done]


def plan_experiments(study: Study, splits: Splits, out: Path) -> list[Experiment]:
    training_sets = study.training_sets()
    entries = _contenders(study) if training_sets else []
    experiments = []
    for trained_on in training_sets:
        files = [splits.files(trained_on, fold) for fold in range(study.folds)]
        for contender, recipe, identity in entries:
            experiment = Experiment(contender, trained_on)
            for fold, (photos, tests) in enumerate(files):
                subject = f"{contender.title} on {' + '.join(trained_on)}"
                if study.folds > 1:
                    subject += f", fold {fold}"
                words = re.findall(r"[a-zA-Z0-9]+", " ".join([recipe.name, *trained_on]))
                key = _key(identity, photos.name, fold, study.seed, __version__)
                run = out / "runs" / f"{'-'.join(words)[:60]}-{key}"
                train = partial(work.train, photos, TASKS[study.task], recipe, study.seed, run)
                training = Job("train", subject, run / RUN_FILE, train)
                later = _after(training, study, photos, tests, out, is_timed=not fold)
                experiment.jobs += [training, *later]
            experiments.append(experiment)
    return experiments


def jobs_of(experiments: list[Experiment]) -> list[Job]:
    """Each comes after the one that it needs."""
    jobs = {job.product: job for experiment in experiments for job in experiment.jobs}
    return sorted(jobs.values(), key=lambda job: job.kind == "bench")


def _after(
    training: Job, study: Study, photos: Path, tests: Path, out: Path, is_timed: bool
) -> list[Job]:
    """Folds differ in their answers and not in their speed, so only one of them is timed."""
    run = training.product.parent
    exports = list(dict.fromkeys(product(study.targets, study.precisions or ("fp32",))))
    is_scored = needs_scores(study.tables)
    jobs = []
    if not is_timed:
        exports = exports[:1] if is_scored else []
    for target, precision in exports:
        subject = f"{training.subject}, {target} {precision}"
        bundle = out / "bundles" / f"{run.name}-{target}-{precision}"
        export = partial(work.export, run, photos, target, precision, bundle)
        jobs.append(Job("export", subject, bundle / BUNDLE_FILE, export, training.product))
        for device in dict.fromkeys(study.devices_for(target)) if is_timed else ():
            machine = describe_machine()["name"] if device == "local" else device
            results = out / "results" / f"{bundle.name}-{_key(tests.name, machine, study.quick)}"
            bench = partial(work.bench, bundle, tests, device, study.quick, results)
            jobs.append(Job("bench", f"{subject}, {device}", results, bench, bundle / BUNDLE_FILE))
    if is_scored:
        maker = jobs[0] if jobs else training
        model = maker.product.parent
        scores = out / "scores" / f"{model.name}-{_key(tests.name, study.protocol)}.json"
        score = partial(work.score, model, tests, study.protocol, scores)
        jobs.append(Job("score", maker.subject, scores, score, maker.product))
    return jobs


def _key(*inputs: object) -> str:
    return digest(*inputs)[:12]


class Entry(NamedTuple):
    contender: Contender
    recipe: AnyRecipe
    identity: str  # all that decides what the recipe trains


def _contenders(study: Study) -> list[Entry]:
    """The study's recipes, models and heads, in every combination."""
    entries: dict[str, Entry] = {}
    for name, model, head in product(study.recipes, study.models or [{}], study.heads or [None]):
        own = {"model": model} if isinstance(model, str) else dict(model)
        given_name = own.pop("name", None)
        recipe = _recipe(study, name, study.settings | ({"head": head} if head else {}) | own)
        label = str(given_name or _label(own) or recipe.name)
        if len(study.recipes) > 1 and label != recipe.name:
            label = f"{recipe.name} {label}"
        title = f"{label} {head}" if len(study.heads) > 1 else label
        if title in entries:
            raise InputError(f"the study lists {title} twice. Give each of its models a `name`.")
        contender = Contender(title, label, recipe.model, getattr(recipe, "head", ""))
        entries[title] = Entry(contender, recipe, _identity(recipe))
    return list(entries.values())


def _recipe(study: Study, name: str, settings: dict[str, Any]) -> AnyRecipe:
    from leafedge.training.classify.backbones import pretrained_config
    from leafedge.training.classify.recipes import recipe_named
    from leafedge.training.detect.recipes import detector_recipe

    if TASKS[study.task].finds_boxes:
        return detector_recipe(name, settings)
    settings |= {"scheme": study.data_options().scheme}
    recipe = recipe_named(name).with_overrides(settings)
    pretrained_config(recipe.model)  # a mistyped name stops the study before its first job
    return recipe


def _label(settings: dict[str, Any]) -> str:
    spelled = {"model": "{}", "size": "{}px", "head": "{}"}
    return " ".join(
        spelled.get(key, key + "={}").format(Path(value).name if key == "weights" else value)
        for key, value in settings.items()
    )


def _identity(recipe: AnyRecipe) -> str:
    from leafedge.training.classify.backbones import run_named_by

    if recipe.weights in NAMED_WEIGHTS:
        return digest(recipe)
    if run := run_named_by(recipe.weights):
        return digest(replace(recipe, weights=read_run(run).origin.run_id))
    if not Path(recipe.weights).is_file():
        raise InputError(f"the study's weights are missing: there is no {recipe.weights}")
    return digest(replace(recipe, weights=sha256_of(Path(recipe.weights))))
