"""Distils one or more runs into a small student."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from leafedge._support.errors import InputError
from leafedge.data.options import DataOptions
from leafedge.formats.documents import digest
from leafedge.formats.manifest import MANIFEST_FILE, Photo
from leafedge.formats.run import Run, read_run
from leafedge.runtime.adapted import AdaptedEngine
from leafedge.training.classify.classifier import finish_run, job_digest, validation_photos
from leafedge.training.classify.features import photos_by_view, view_features
from leafedge.training.classify.model import Classifier, build_classifier
from leafedge.training.classify.recipes import Recipe
from leafedge.training.classify.tuning.checkpoint import Checkpoint
from leafedge.training.classify.tuning.loop import Tuning, label_objective
from leafedge.training.classify.tuning.objectives import TeacherObjective
from leafedge.training.classify.tuning.processes import joined_processes
from leafedge.training.engines import TorchEngine
from leafedge.training.models import NamedModel
from leafedge.training.photos import run_photos
from leafedge.training.runs import check_destination, default_run_folder, load_run

log = logging.getLogger(__name__)


def distill_run(
    teachers: Sequence[NamedModel],
    data: Sequence[str],
    recipe: Recipe,
    options: DataOptions,
    out: Path | None = None,
    device: str = "auto",
    trust_checkpoint: bool = False,
) -> Path | None:
    """Photos without a label learn from the teachers alone. Returns as `train_classifier` does.

    The first teacher's photos and splits are used.
    """
    check_destination(data, out)
    folders = [each.run for each in teachers] + [
        each.bundle.folder for each in teachers if each.bundle
    ]
    if out and out.resolve() in map(Path.resolve, folders):
        raise InputError(f"--out {out} would replace the teacher. Choose another.")
    runs = [read_run(teacher.run) for teacher in teachers]
    for teacher, run in zip(teachers, runs, strict=True):
        if run.model.kind.finds_boxes:
            raise InputError(f"{teacher.run} is a detector's run, and this needs a classifier's")
    manifest, seed = run_photos(teachers[0].run, data, options, teachers[0].spec), options.seed
    train = manifest.in_split("train")
    labels = _student_labels(teachers, train)
    val = validation_photos(manifest, labels)
    with joined_processes(device) as processes:
        student, spec, architecture = build_classifier(recipe, labels, seed)
        run_ids = [run.origin.run_id for run in runs]
        run_ids += [each.adapted.description.origin.run_id for each in teachers if each.adapted]
        job = digest(job_digest(student, recipe, manifest, seed), *run_ids)
        out = out or default_run_folder(recipe.name, job)
        checkpoint = Checkpoint.beside(out, job)
        unlabelled = sum(photo.label is None for photo in train)
        log.info(f"distilling on {len(train)} photos, {unlabelled} of them unlabelled")

        views = photos_by_view(train, recipe.views)
        loaded = ((*load_run(each.run, trust_checkpoint), each) for each in teachers)
        scores, features = _teacher_outputs(loaded, views, labels, processes.device)
        shown = [photo for each in views.values() for photo in each]
        labelled = label_objective(student, spec, shown, recipe)
        objective = TeacherObjective(labelled, scores, features)
        history = Tuning(objective, spec, views, val, recipe, seed, processes).run(checkpoint)
    if not processes.is_first:
        return None
    finish_run(student, spec, architecture, recipe, manifest, seed, history, {}, out, folders)
    checkpoint.remove()
    return out


def _student_labels(teachers: Sequence[NamedModel], train: Sequence[Photo]) -> list[str]:
    """The first teacher's labels. For a starter or an import, only those that have photos."""
    shown = {photo.label for photo in train if photo.label}
    for teacher in teachers:
        if unknown := sorted(shown - set(teacher.spec.labels)):
            raise InputError(
                f"the teacher {(teacher.bundle or teacher.run).name} does not know "
                f"{', '.join(unknown)}. Train it on those classes first, or put their photos in "
                "one folder without subfolders, to use them as unlabelled photos."
            )
    run, labels = read_run(teachers[0].run), teachers[0].spec.labels
    absent = sorted(set(labels) - shown)
    has_own_photos = (teachers[0].run / MANIFEST_FILE).is_file() and not run.origin.imported
    if absent and (not shown or has_own_photos):
        raise InputError(
            f"no labelled photo of {', '.join(absent[:3])} was found. "
            "Give the teacher's datasets as DATA."
        )
    if absent:
        log.info(f"the student learns the {len(shown)} classes that have labelled photos")
    return [label for label in labels if label in shown]


@torch.no_grad()
def _teacher_outputs(
    teachers: Iterable[tuple[Run, Classifier, NamedModel]],
    views: dict[str, list[Photo]],
    labels: Sequence[str],
    device: torch.device,
) -> tuple[Tensor, Tensor]:
    """The teachers' mean, softened log-probabilities of `labels`, and their joined features."""
    scores, directions = [], []
    for run, teacher, named in teachers:
        log.info(f"running the teacher {run.origin.name}")
        features = view_features(teacher.to(device).encoder, run.model.preprocessing, views)
        outputs, spec = teacher.head(features), named.spec
        temperature = spec.trust.temperature * TeacherObjective.TEMPERATURE
        if named.adapted:
            engine = AdaptedEngine.of(TorchEngine(teacher), named.adapted)
            every_class = _adapted_logits(engine, outputs).to(device) / temperature
        else:
            every_class = teacher.head.log_probabilities(outputs, temperature)
        scores.append(every_class[:, [spec.labels.index(label) for label in labels]])
        directions.append(functional.normalize(teacher.head.standardise(features)))
    return torch.stack(scores).mean(0).log_softmax(1), torch.cat(directions, 1)


def _adapted_logits(engine: AdaptedEngine, outputs: dict[str, Tensor]) -> Tensor:
    arrays = {name: values.cpu().numpy() for name, values in outputs.items()}
    rows = (
        {name: each[None, at] for name, each in arrays.items()}
        for at in range(len(arrays["logits"]))
    )
    return torch.cat([torch.tensor(engine.apply_head(row)["logits"]).float() for row in rows])
