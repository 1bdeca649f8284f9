"""Lays the sightings out on the ground: what each is worth, and which plot it is in."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from leafedge._support.optional import require
from leafedge.field.survey.ground import Coverage, cover
from leafedge.field.survey.plots import Outline
from leafedge.field.survey.projection import Projection
from leafedge.field.survey.sightings import Answer, Sighting

WHOLE_WALK = "Whole walk"
_BORDER_M = 6.0  # from another plot. GPS error may have put such a finding in the wrong one.


@dataclass(frozen=True)
class Plot:
    name: str
    rows: np.ndarray  # its sightings
    is_at_border: np.ndarray  # for each of them
    outline: Outline | None  # in degrees. One that the user did not draw surrounds the walk.


@dataclass(frozen=True)
class Field:
    """Its arrays have a row per sighting. `coverage.xy` is NaN for one without a position."""

    sightings: Sequence[Sighting]
    days: np.ndarray  # ordinals
    projection: Projection
    coverage: Coverage
    tracks: list[np.ndarray]  # the rows of each unbroken part of a walk, in order
    plots: list[Plot]

    @property
    def is_placed(self) -> np.ndarray:
        return ~np.isnan(self.coverage.xy[:, 0])


def lay_out(sightings: Sequence[Sighting], outlines: dict[str, Outline], cell: float) -> Field:
    days = np.array([each.day.toordinal() for each in sightings])
    degrees = np.array([each.position or (np.nan, np.nan) for each in sightings])
    placed = np.flatnonzero(~np.isnan(degrees[:, 0]))
    if len(placed):  # the middle one, since one stray fix must not distort the map
        origin = degrees[placed[np.argsort(degrees[placed, 0])[len(placed) // 2]]]
    else:
        origin = next((each.bounds[:2] for each in outlines.values()), (0, 0))
    projection = Projection(*map(float, origin))
    coverage, tracks = _covered(sightings, days, projection.metres(degrees), placed, cell)
    plots = _plots(sightings, coverage.xy, outlines, projection, cell)
    return Field(sightings, days, projection, coverage, tracks, plots)


def _covered(
    sightings: Sequence[Sighting], days: np.ndarray, xy: np.ndarray, placed: np.ndarray, cell: float
) -> tuple[Coverage, list[np.ndarray]]:
    walks = defaultdict(list)
    for row in sorted(placed.tolist(), key=lambda row: sightings[row].time):
        walks[sightings[row].log, sightings[row].video, days[row]].append(row)
    whole, tracks, along_m = Coverage(xy, *np.zeros((4, len(xy)))), [], 0.0
    answers: dict[Answer, int] = {}
    for (_, video, _), rows in walks.items():
        walk = [sightings[row] for row in rows]
        # The scout's pace followed what the camera saw then, not what a review said later.
        numbers = np.array([answers.setdefault(each.predicted, len(answers)) for each in walk])
        seconds = None if video is None else np.array([each.time.timestamp() for each in walk])
        part = cover(xy[rows], seconds, numbers, np.array([each.scene for each in walk]), cell)
        for column in fields(Coverage):
            getattr(whole, column.name)[rows] = getattr(part, column.name)
        whole.along_m[rows] += along_m
        along_m += part.along_m[-1] + 1000  # so that two walks are never taken for one visit
        tracks += np.split(np.array(rows), np.flatnonzero(np.diff(part.legs)) + 1)
    return whole, tracks


def _plots(
    sightings: Sequence[Sighting],
    xy: np.ndarray,
    outlines: dict[str, Outline],
    projection: Projection,
    cell: float,
) -> list[Plot]:
    """A sighting is in every outline that holds it, or else in the plot that its walk named."""
    inside, borders = _inside(xy, outlines, projection) if outlines else ({}, {})
    rows = defaultdict(list, {name: each.tolist() for name, each in inside.items()})
    has_plot = {row for each in rows.values() for row in each}
    spellings = {name.casefold(): name for name in outlines}
    for row, sighting in enumerate(sightings):
        given = sighting.plot or (None if outlines else WHOLE_WALK)
        if given and row not in has_plot:
            name = given if given in outlines else spellings.setdefault(given.casefold(), given)
            rows[name].append(row)
    plots = []
    for name, members in rows.items():
        own = np.array(sorted(members), int)
        outline = outlines[name] if name in outlines else _around(xy[own], projection, cell)
        plots.append(Plot(name, own, np.isin(own, borders.get(name, [])), outline))
    return plots


def _inside(
    xy: np.ndarray, outlines: dict[str, Outline], projection: Projection
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """For each plot, its rows, and those of them that are close to another plot."""
    shapely = require("shapely", "survey")
    placed = np.flatnonzero(~np.isnan(xy[:, 0]))
    # In degrees a straight edge is as the user drew it, also across the 180th meridian's cut.
    tree = shapely.STRtree(shapely.points(projection.degrees(xy[placed])))
    shapes = np.array(list(outlines.values()), object)
    inside = [placed[tree.query(shape, "intersects")] for shape in shapes]
    del tree
    flat = shapely.make_valid(shapely.transform(shapes, projection.metres))
    neighbours, borders = shapely.STRtree(flat), []
    for shape, rows in zip(flat, inside, strict=True):
        reach = shape.buffer(_BORDER_M)
        others = shapely.union_all(flat[neighbours.query(reach, "intersects")]).difference(shape)
        zone = others.intersection(reach).buffer(_BORDER_M)
        borders.append(rows[shapely.intersects_xy(zone, *xy[rows].T)])
    return dict(zip(outlines, inside, strict=True)), dict(zip(outlines, borders, strict=True))


def _around(xy: np.ndarray, projection: Projection, cell: float) -> Outline | None:
    if not len(xy := xy[~np.isnan(xy[:, 0])]):
        return None
    shapely = require("shapely", "survey")
    hull = shapely.linestrings(np.vstack([xy, xy[:1]])).convex_hull
    return shapely.transform(hull.buffer(cell / 2, quad_segs=2), projection.degrees)
