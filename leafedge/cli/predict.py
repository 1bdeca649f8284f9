import json
import logging
import math
from collections import Counter
from pathlib import Path
from typing import Any

import click

from leafedge._support.errors import ImageError, InputError
from leafedge.cli.answer_options import answer_options, engine_flags
from leafedge.formats.answers_csv import check_answers_csv, write_answers_csv
from leafedge.formats.bundle import BUNDLE_FILE
from leafedge.formats.geojson import check_geojson, write_geojson
from leafedge.formats.model import TASKS
from leafedge.formats.run import RUN_FILE
from leafedge.imaging.file_types import is_photo
from leafedge.runtime import starters
from leafedge.runtime.batch import find_images, predict_at_sites
from leafedge.runtime.leaf_prediction import LeafPrediction
from leafedge.runtime.loader import open_bundle
from leafedge.runtime.options import AnswerOptions
from leafedge.runtime.pictures import picture_paths, save_picture
from leafedge.runtime.prediction import Prediction, box_counts, left_out_of, sureness
from leafedge.runtime.resolving import resolve_bundle
from leafedge.runtime.site import next_step

log = logging.getLogger(__name__)

_PHOTOS_FOR_HINT = 3


@click.command("predict", short_help="Diagnose photos, with a starter model or your own.")
@click.argument("bundle", type=click.Path(path_type=Path), metavar="[BUNDLE]")
@click.argument("images", nargs=-1, type=click.Path(path_type=Path), metavar="IMAGE|DIR...")
@click.option("--crop", metavar="NAME", help="Answer only with this crop's diseases.")
@click.option(
    "--together",
    is_flag=True,
    help="Treat the photos as leaves of one plant, and give one diagnosis.",
)
@answer_options
@click.option(
    "--save",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Draw each answer and its boxes on a copy of the photo.",
)
@click.option(
    "--geojson",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a map of the answers, for photos that have GPS tags.",
)
@click.option(
    "--csv",
    "csv_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a table of the answers, with one row per photo or box.",
)
@click.option(
    "--lang", metavar="CODE", help="Add the bundle's local names and advice in this language."
)
@engine_flags
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object per answer.")
def command(
    bundle: Path,
    images: tuple[Path, ...],
    crop: str | None,
    together: bool,
    answering: AnswerOptions,
    save: Path | None,
    geojson: Path | None,
    csv_file: Path | None,
    lang: str | None,
    precision: str | None,
    threads: int | None,
    as_json: bool,
) -> None:
    """Diagnose photos with a bundle. Act only on answers marked ok.

    BUNDLE may also be starter-small, starter (the default) or starter-large.
    """
    if _is_photos(bundle, is_alone=not images):
        log.info(f"no bundle was given, so the {starters.DEFAULT} model is used")
        bundle, images = Path(starters.DEFAULT), (bundle, *images)
    if not images:
        raise click.UsageError(
            f"no photos were given. For example: leafedge predict {bundle} leaf.jpg"
        )
    folders = [find_images([path]) for path in images]
    files = [file for folder in folders for file in folder]
    predictor = open_bundle(resolve_bundle(bundle), precision, threads, answering)
    if together and TASKS[predictor.task].finds_boxes:
        raise InputError("--together is for photos of one leaf, and this model gives boxes")
    if geojson:
        check_geojson(geojson)
    if csv_file:
        check_answers_csv(csv_file)
    advice = predictor.advice
    language = advice.require(lang, bundle) if lang else None
    rows = []

    def show(keys: dict[str, Any], name: str, outcome: Prediction | ImageError) -> None:
        if isinstance(outcome, ImageError):
            fields, text = {"status": "error", "error": str(outcome)}, f"error: {outcome}"
        else:
            fields = advice.added_to(outcome.to_dict(), language)
            note = f"\n    answered by {outcome.fallback}" if outcome.fallback else ""
            text = _described(outcome) + note + _local_lines(fields) + _left_out_lines(keys)
        if csv_file:
            rows.append(keys | fields)
        line = f"{click.format_filename(name)}  {text}"
        click.echo(json.dumps(keys | fields) if as_json else line)

    pictures = picture_paths(files, save) if save else {}
    leaves, answers, failed, step = {}, {}, False, None
    doubted: list[Path] = []
    folder = images[0] if len(images) == 1 and images[0].is_dir() else None
    for path, outcome in predict_at_sites(predictor, [files] if together else folders, crop):
        if isinstance(outcome, Prediction) and not step:
            step = next_step(outcome, bundle, folder, crop)
        if isinstance(outcome, Prediction) and outcome.boxes is None and outcome.status == "unsure":
            doubted.append(path)
        failed |= isinstance(outcome, ImageError)
        if save and isinstance(outcome, Prediction):
            save_picture(path, outcome, pictures[path])
        if geojson and isinstance(outcome, Prediction):
            answers[path] = advice.added_to(outcome.to_dict(), language)
        if together:
            leaves[str(path)] = outcome
        if not together or isinstance(outcome, ImageError):
            show({"image": str(path)}, str(path), outcome)
    if read := [name for name, leaf in leaves.items() if isinstance(leaf, Prediction)]:
        diagnosis = predictor.combine(leaves.values(), crop=crop)
        keys = {"images": read} | left_out_of(diagnosis, list(leaves))
        show(keys, f"{len(read)} photos together", diagnosis)
    if doubted:
        del predictor  # so that the finder adds nothing to the peak of memory
        step = _leaves_hint(doubted) or step
    if step:
        # It is about these photos. `deploy` passes on each warning of its run on the test picture.
        click.echo(f"note: {step}", err=True)
    if csv_file:
        write_answers_csv(csv_file, rows)
    if geojson:
        mapped = write_geojson(geojson, answers.items())
        click.echo(
            f"{mapped} of {len(files)} photos have a position, and are in {geojson}", err=True
        )
    if failed:
        raise SystemExit(1)


def _leaves_hint(photos: list[Path]) -> str | None:
    from leafedge.runtime.leaf_hint import leaves_hint

    return leaves_hint(photos[:: math.ceil(len(photos) / _PHOTOS_FOR_HINT)])


def _is_photos(path: Path, is_alone: bool) -> bool:
    """A mistyped bundle or a run must not pass for photos, or another model would answer."""
    if path.is_dir():
        return is_alone and not any((path / name).exists() for name in (BUNDLE_FILE, RUN_FILE))
    return is_photo(path)


def _described(prediction: Prediction) -> str:
    if isinstance(prediction, LeafPrediction):
        return _described_leaves(prediction)
    if prediction.status == "ok":
        diseases = ", ".join(prediction.looked_for)
        return f"ok: {_predicted(prediction)}" + (f"; looked for {diseases}" if diseases else "")
    return f"{prediction.status}: {prediction.reason}; best guess {_predicted(prediction)}"


def _described_leaves(prediction: LeafPrediction) -> str:
    """The counts, and below them those of each label and of each reason for doubt."""
    if not (boxes := prediction.boxes):
        return f"{prediction.status}: {prediction.reason}"
    counts = ", ".join(f"{count} {kind}" for kind, count in prediction.counts.items())
    guess = f"; best guess {prediction.label}" if prediction.reason else ""
    details = Counter(f"unsure: {box.reason}" if box.reason else box.label for box in boxes)
    lines = "".join(f"\n    {count} {text}" for text, count in details.most_common())
    if prediction.reason and all(box.reason != prediction.reason for box in boxes):
        lines += f"\n    {prediction.reason}"
    return f"{prediction.status}: {counts}{guess}{lines}"


def _local_lines(answer: dict[str, Any]) -> str:
    """Indented below the answer. A guess gets none, since its reader may not read the warning."""
    items = answer.get("boxes", [answer]) if answer["status"] == "ok" else []
    sure = {item["label"]: item for item in items if item.get("status", "ok") == "ok"}
    lines = []
    for label, item in sure.items():
        if "name" in item or "advice" in item:
            lines += [item.get("name", label), *item.get("advice", "").splitlines()]
    return "".join(f"\n    {line}" for line in lines)


def _left_out_lines(keys: dict[str, Any]) -> str:
    return "".join(
        f"\n    left out {click.format_filename(each['image'])}: {each['reason']}"
        for each in keys.get("left_out", ())
    )


def _predicted(prediction: Prediction) -> str:
    if prediction.boxes is None:
        return f"{prediction.label} ({sureness(prediction.confidence)})"
    return box_counts(prediction.boxes) or "no boxes"
