"""Predictions for files and folders, where one bad file does not stop the rest."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from leafedge.errors import ImageError, InputError
from leafedge.imaging.decode import IMAGE_SUFFIXES
from leafedge.runtime.prediction import Prediction
from leafedge.runtime.predictor import Predictor


def find_images(paths: Sequence[Path]) -> list[Path]:
    """Files as they are given, and the images anywhere in each folder."""
    images = []
    for path in paths:
        found = _images_in(path) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} holds no JPEG, PNG, WebP, TIFF, BMP or HEIC file")
        images += found
    return images


def predict_files(
    predictor: Predictor, images: Sequence[Path], crop: str | None
) -> Iterator[tuple[Path, Prediction | ImageError]]:
    for image in images:
        try:
            yield image, predictor.predict(image, crop=crop)
        except ImageError as error:
            yield image, error


def _images_in(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in IMAGE_SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
