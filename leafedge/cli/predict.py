import json
from pathlib import Path

import click

import leafedge
from leafedge.errors import ImageError
from leafedge.formats.bundle import PRECISIONS
from leafedge.runtime.batch import find_images, predict_files
from leafedge.runtime.prediction import Prediction


@click.command("predict")
@click.argument("bundle", type=click.Path(path_type=Path))
@click.argument(
    "images", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="IMAGE|DIR..."
)
@click.option("--crop", metavar="NAME", help="Answer only with this crop's diseases.")
@click.option(
    "--together", is_flag=True, help="One diagnosis for all photos, as leaves of one plant."
)
@click.option(
    "--min-score", type=click.FloatRange(0, 1), help="Also be unsure below this confidence."
)
@click.option("--precision", type=click.Choice(PRECISIONS), help="One of the bundle's variants.")
@click.option("--threads", type=click.IntRange(1), help="Default: the machine's cores.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
def command(
    bundle: Path,
    images: tuple[Path, ...],
    crop: str | None,
    together: bool,
    min_score: float | None,
    precision: str | None,
    threads: int | None,
    as_json: bool,
) -> None:
    """Diagnose photos with a bundle. Act only on answers marked ok."""
    files = find_images(images)
    predictor = leafedge.load(bundle, precision=precision, threads=threads, min_score=min_score)
    leaves, failed = {}, False
    for path, outcome in predict_files(predictor, files, crop):
        failed |= isinstance(outcome, ImageError)
        if together and isinstance(outcome, Prediction):
            leaves[str(path)] = outcome
        else:
            _print({"image": str(path)}, str(path), outcome, as_json)
    if leaves:
        diagnosis = predictor.combine(leaves.values(), crop=crop)
        _print({"images": list(leaves)}, f"{len(leaves)} photos together", diagnosis, as_json)
    if failed:
        raise SystemExit(1)


def _print(
    keys: dict[str, object], name: str, outcome: Prediction | ImageError, as_json: bool
) -> None:
    if isinstance(outcome, ImageError):
        fields, text = {"status": "error", "error": str(outcome)}, f"error: {outcome}"
    else:
        fields, guess = outcome.to_dict(), f"{outcome.label} ({outcome.confidence:.0%})"
        is_ok = outcome.status == "ok"
        text = (
            f"ok: {guess}" if is_ok else f"{outcome.status}: {outcome.reason}; best guess {guess}"
        )
    click.echo(json.dumps(keys | fields) if as_json else f"{click.format_filename(name)}  {text}")
