"""What each kind of job does. They take paths, so that they run on any worker that sees them."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from leafedge._support.errors import LeafedgeError
from leafedge._support.processes import run_python
from leafedge.data.duplicates.fingerprints import find_seen
from leafedge.formats.bundle import BUNDLE_FILE
from leafedge.formats.folders import staged_folder
from leafedge.formats.manifest import Manifest
from leafedge.formats.model import Task
from leafedge.formats.result import SCORES, Scores
from leafedge.formats.run import FINGERPRINTS_FILE
from leafedge.runtime.evaluation import answer_photos
from leafedge.runtime.loader import load_variant
from leafedge.runtime.options import AnswerOptions
from leafedge.runtime.predictor import Predictor
from leafedge.runtime.resolving import resolve_bundle
from leafedge.runtime.tasks import predictor_for

if TYPE_CHECKING:  # torch is imported only by a study that trains
    from leafedge.training.classify.recipes import Recipe
    from leafedge.training.detect.recipes import DetectorRecipe

AnyRecipe: TypeAlias = "Recipe | DetectorRecipe"


def train(photos: Path, task: Task, recipe: AnyRecipe, seed: int, out: Path) -> None:
    from leafedge.training.trained import TRAINERS

    TRAINERS[task].train(Manifest.load(photos), recipe, out, seed, "auto", False)


def export(run: Path, photos: Path, target: str, precision: str, out: Path) -> None:
    from leafedge.exporting.export import ExportOptions, export_run

    have_moved = not all(photo.path.is_file() for photo in Manifest.load(run).photos)
    data = (str(photos),) if have_moved else ()
    export_run(run, target, out, ExportOptions(precision=precision, data=data))


def score(model: Path, tests: Path, protocol: str, out: Path) -> None:
    """`model` is a run or a bundle. Only the papers' protocol scores photos that it has seen."""
    predictor, description = _open(model)
    photos = Manifest.load(tests).photos
    seen = find_seen((model / FINGERPRINTS_FILE).read_bytes(), photos)
    scored = [photo for photo in photos if protocol == "paper" or photo.id not in seen]
    answers = tuple(answer_photos(predictor, scored, "scoring"))
    SCORES.write(Scores(description, predictor.labels, answers, tuple(sorted(seen))), out)


def bench(bundle: Path, tests: Path, device: str, quick: bool, out: Path) -> None:
    """In a process of its own, where training's threads and memory are not measured with it."""
    with staged_folder(out, "results folder") as staging:
        arguments = [str(bundle), f"--data={tests}", f"--device={device}", f"--out={staging}"]
        finished = run_python(
            "-m", "leafedge", "bench", *arguments, *(["--quick"] if quick else [])
        )
        if finished.returncode:
            output = finished.stderr.strip() or f"it ended with status {finished.returncode}"
            raise LeafedgeError(output.rpartition("error: ")[2])  # the command's mark for a fault


def _open(model: Path) -> tuple[Predictor, str]:
    """Without the site check, which would hide how good a model's `ok` is at a new place."""
    if (model / BUNDLE_FILE).is_file():
        bundle = resolve_bundle(model)
        variant = bundle.description.variants[0]
        predictor = load_variant(bundle, variant, None, AnswerOptions(site_check=False))
        return predictor, f"the {variant.name} export, on {predictor.runtime['runtime']}"
    from leafedge.training.trained import load_trained, trained_engine

    run, network = load_trained(model)
    return predictor_for(trained_engine(network), run.model), "the trained model, not an export"
