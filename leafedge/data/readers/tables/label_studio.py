"""Label Studio's exports. Its full JSON is flattened to the rows that its CSV and JSON-MIN have."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from leafedge.data.files.tables import Table
from leafedge.data.files.text import frame, number
from leafedge.data.files.tree import Tree
from leafedge.data.options import DataOptions
from leafedge.data.readers.record import Record
from leafedge.data.readers.shapes import around_ellipse, around_rectangle
from leafedge.data.readers.tables.columns import roles_of
from leafedge.formats.taxonomy.labels import spelling
from leafedge.imaging.boxes import Box, Xyxy, enclosing

Object = dict[str, Any]
_BOOKKEEPING = ("annotator", "createdat", "updatedat", "leadtime", "agreement", "reviews")
_GEOMETRY = ("x", "points", "rle")


def is_export(table: Table) -> bool:
    return {"annotationid", "annotator"} <= set(map(spelling, table.header))


def is_answer(heading: str) -> bool:
    return spelling(heading) not in _BOOKKEEPING


def flattened(
    records: Iterable[tuple[int, Object]], options: DataOptions
) -> Iterator[tuple[int, Object]]:
    """A row for each annotation of a task. A model's predictions are no labels."""
    for at, task in records:
        if not _is_task(task):
            yield at, task
            continue
        # A label among the imported data is not what the annotators chose.
        data = {
            key: value
            for key, value in task["data"].items()
            if key in options.columns.values()
            or roles_of([key]).keys() & {"crop", "split", "group"}
            or (isinstance(value, str) and "." in value)
        }
        annotations = _objects(task.get("annotations") or task.get("completions"))
        done = [each for each in annotations if not each.get("was_cancelled")]
        for annotation in done:
            yield at, data | _answers(annotation) | {"annotation_id": at, "annotator": ""}
        if not done:
            yield at, data | {"annotation_id": "", "annotator": ""}


def are_regions(value: Any) -> bool:
    regions = _objects(value)
    return bool(regions) and all(
        each.keys() & _GEOMETRY and ("original_width" in each or _labels(each)) for each in regions
    )


def add_regions(tree: Tree, record: Record, regions: list[Object]) -> None:
    """Positions are in percent. A region's shape and its label may be listed apart."""
    labels: dict[Xyxy, list[str]] = defaultdict(list)
    for region in regions:
        size = frame(region.get("original_width"), region.get("original_height"))
        record.frame = record.frame or size
        try:
            labels[_corners(region, size)] += _labels(region)
        except (KeyError, TypeError, ValueError):
            fault = "box dropped: only rectangles, polygons and ellipses are read"
            tree.bad_box(record.name, fault)
    boxes = [Box(name, xyxy) for xyxy, names in labels.items() for name in names or [""]]
    record.boxes = [*(record.boxes or ()), *boxes]


def _is_task(value: Any) -> bool:
    is_object = isinstance(value, dict) and isinstance(value.get("data"), dict)
    return is_object and bool(value.keys() & {"annotations", "completions"})


def _objects(value: Any) -> list[Object]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _answers(annotation: Object) -> Object:
    answers: dict[str, list[Any]] = defaultdict(list)
    for result in _objects(annotation.get("result")):
        value, control = result.get("value"), str(result.get("from_name"))
        if not isinstance(value, dict):  # a relation between two regions
            continue
        if value.keys() & _GEOMETRY:
            size = {key: result.get(key) for key in ("original_width", "original_height")}
            answers[control].append(value | size)
        elif isinstance(value.get("choices"), list):
            answers[control] += value["choices"]
        elif isinstance(value.get("taxonomy"), list):
            paths = (path for path in value["taxonomy"] if isinstance(path, list))
            answers[control] += ["/".join(map(str, path[-2:])) for path in paths]
    return {
        control: values[0] if len(values) == 1 and isinstance(values[0], str) else values
        for control, values in answers.items()
    }


def _labels(region: Object) -> list[str]:
    lists = [value for key, value in region.items() if key.endswith("labels")]
    return [str(name) for each in lists if isinstance(each, list) for name in each]


def _corners(region: Object, size: tuple[float, float] | None) -> Xyxy:
    """In pixels, or without the photo's size in fractions."""
    across, down = (side / 100 for side in size or (1, 1))
    if "points" in region:
        points = region["points"]
        return enclosing(
            [number(x) * across for x, _ in points], [number(y) * down for _, y in points]
        )
    x, y = number(region["x"]) * across, number(region["y"]) * down
    degrees = number(region.get("rotation") or 0)
    if "radiusX" in region:
        radii = number(region["radiusX"]) * across, number(region["radiusY"]) * down
        return around_ellipse((x, y), radii, degrees)
    right, bottom = x + number(region["width"]) * across, y + number(region["height"]) * down
    return around_rectangle((x, y, right, bottom), degrees, pivot=(x, y))
