"""Predictions for files and folders, where one bad file does not stop the rest."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from leafedge._support.errors import ImageError, InputError
from leafedge._support.progress import track
from leafedge.imaging.decode import FORMATS
from leafedge.imaging.file_types import is_photo
from leafedge.runtime.prediction import Prediction
from leafedge.runtime.predictor import Predictor
from leafedge.trust.site import MIN_PHOTOS, spread_indices

_MAX_WORKERS = 4  # each holds a decoded photo


def find_images(paths: Sequence[Path]) -> list[Path]:
    """Files as they are given, and the photos anywhere in each folder, readable or not."""
    images = []
    for path in paths:
        found = _images_in(path) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} contains no photos. leafedge reads {FORMATS} files.")
        images += found
    return images


def worker_count(predictor: Predictor) -> int:
    """How many photos to work on at once."""
    return min(predictor.threads, _MAX_WORKERS)


def predict_files(
    predictor: Predictor, images: Sequence[Path], crop: str | None
) -> Iterator[tuple[Path, Prediction | ImageError]]:
    """In the order given. Later photos are decoded while the engine works on an earlier one."""

    def answer(image: Path) -> tuple[Path, Prediction | ImageError]:
        try:
            return image, predictor.predict(image, crop=crop)
        except ImageError as error:
            return image, error

    workers = worker_count(predictor)
    with ThreadPoolExecutor(workers) as pool:
        started: deque[Future[tuple[Path, Prediction | ImageError]]] = deque()
        for image in images:
            started.append(pool.submit(answer, image))
            if len(started) > workers:
                yield started.popleft().result()
        yield from (each.result() for each in started)


def predict_at_site(
    predictor: Predictor, images: Sequence[Path], crop: str | None
) -> tuple[str, Iterator[tuple[Path, Prediction | ImageError]]]:
    """The site check's verdict, from photos spread through the batch, and the answers under it."""
    sampled = []
    if len(images) >= MIN_PHOTOS and predictor.site_check:
        sampled = [images[index] for index in spread_indices(len(images))]
    first = dict(track(predict_files(predictor, sampled, crop), "checking the site", len(sampled)))
    site = predictor.check_site(each for each in first.values() if isinstance(each, Prediction))

    def answers() -> Iterator[tuple[Path, Prediction | ImageError]]:
        rest = predict_files(predictor, [image for image in images if image not in first], crop)
        for image in images:
            outcome = first[image] if image in first else next(rest)[1]
            yield image, outcome.at_site(site) if isinstance(outcome, Prediction) else outcome

    return site, answers()


def _images_in(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.rglob("*"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and is_photo(path)
    ]
