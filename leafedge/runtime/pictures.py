"""Answers drawn on their photos, for `predict --save`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.formats.files import check_writable, refuse_foreign, write_atomically
from leafedge.formats.taxonomy.labels import disease_of
from leafedge.imaging.boxes import Box, scaled
from leafedge.imaging.decode import decode
from leafedge.imaging.draw import Mark, draw_boxes
from leafedge.imaging.signatures import encode_signed, is_signed
from leafedge.runtime.leaf_prediction import leaf_kind, looks_sick
from leafedge.runtime.prediction import Prediction, box_caption, sureness

_SUFFIX, _SIGNATURE, _QUALITY = ".answer.jpg", "leafedge predict", 90
_SHORT_SIDE = (640, 1500)  # small photos are enlarged so that captions fit, and large ones reduced


def picture_paths(images: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """A file for each photo. Photos that share a name are numbered, and none is written over."""
    paths, used = {}, Counter[str]()
    for image in dict.fromkeys(images):
        used[image.stem.lower()] += 1
        count = used[image.stem.lower()]
        paths[image] = folder / (image.stem + (f".{count}" if count > 1 else "") + _SUFFIX)
    if clashes := {path.resolve() for path in paths.values()} & {i.resolve() for i in images}:
        raise InputError(f"--save would replace the photo {min(clashes)}. Choose another folder.")
    for path in paths.values():
        refuse_foreign(path, "a picture that leafedge drew", _is_answer, "--save")
    check_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    return paths


def _is_answer(path: Path) -> bool:
    return is_signed(path, _SIGNATURE)


def save_picture(image: Path, prediction: Prediction, path: Path) -> None:
    picture = decode(image, _SHORT_SIDE[1])
    pixels = picture.pixels
    if (zoom := _SHORT_SIDE[0] / min(pixels.size)) > 1 and max(pixels.size) < _SHORT_SIDE[1]:
        pixels = pixels.resize((round(pixels.width * zoom), round(pixels.height * zoom)))
    scale = pixels.width / picture.size[0], pixels.height / picture.size[1]
    heading = "" if prediction.status == "ok" else f"{prediction.status}: {prediction.reason}"
    boxes, legend = prediction.boxes, []
    if boxes is None:
        heading = f"{prediction.status}: {prediction.label} {sureness(prediction.confidence)}"
    marks = [(box.xyxy, box.label, box_caption(box)) for box in boxes or ()]
    if boxes and boxes[0].confidence is not None:
        judged = [box for box in boxes if box.reason_code != "faint_leaf"]
        is_in_doubt = prediction.reason_code == "few_sick_leaves"
        marks, legend = leaf_marks(judged, is_in_doubt), leaf_legend(boxes)
    marks = [(scaled(xyxy, *scale), label, text) for xyxy, label, text in marks]
    drawn = draw_boxes(pixels, marks, heading, legend)
    write_atomically(path, encode_signed(drawn, "JPEG", _SIGNATURE, _QUALITY))


def leaf_marks(boxes: Sequence[Box], asks: bool = False) -> list[Mark]:
    """Coloured by status, sick leaves on top. A disease is written only if there are several.

    `asks` puts a question mark on each unsure leaf that looks sick, for the user to check.
    """
    sick = [box for box in boxes if leaf_kind(box) == "diseased"]
    needs_names = len({box.label for box in sick}) > 1
    marks = [(box.xyxy, "diseased", disease_of(box.label) * needs_names) for box in sick]
    for kind in ("healthy", "unsure"):
        others = (box for box in boxes if leaf_kind(box) == kind)
        marks += [(box.xyxy, kind, "?" * (asks and looks_sick(box))) for box in others]
    return marks


def leaf_legend(boxes: Sequence[Box]) -> list[tuple[str, str]]:
    """The count of each disease, of healthy leaves and of unsure ones, in their colours."""
    counts = Counter((leaf_kind(box), box.label * (box.status == "ok")) for box in boxes)
    return [(kind, f"{count} {label or kind}") for (kind, label), count in sorted(counts.items())]
