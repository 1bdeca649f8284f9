"""Lays the sightings out on the ground: where and on which day each was, and in which plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from leafedge._support.optional import require
from leafedge.field.survey.plots import Outline
from leafedge.field.survey.projection import Projection
from leafedge.field.survey.sightings import Sightings

WHOLE_WALK = "Whole walk"
_BORDER_M = 6.0  # from another plot. GPS error may have put such a finding in the wrong one.
_LONGEST_SCENE_M = 20.0  # A picture that is mostly sky or tractor seems never to move.


@dataclass(frozen=True)
class Plot:
    name: str
    rows: np.ndarray  # its sightings
    is_at_border: np.ndarray  # for each of them
    outline: Outline | None  # in degrees. One that the user did not draw surrounds the walk.


@dataclass(frozen=True)
class Field:
    """Its arrays have a row per sighting."""

    sightings: Sightings
    days: np.ndarray  # ordinals
    projection: Projection
    xy: np.ndarray  # in metres, or NaN
    plots: list[Plot]

    @cached_property
    def is_placed(self) -> np.ndarray:
        return ~np.isnan(self.xy[:, 0])

    @cached_property
    def has_plot(self) -> np.ndarray:
        return np.isin(np.arange(len(self.xy)), np.concatenate([each.rows for each in self.plots]))


def lay_out(sightings: Sightings, outlines: dict[str, Outline], cell: float) -> Field:
    rows = sightings.rows
    placed = np.flatnonzero(~np.isnan(rows.degrees[:, 0]))
    if len(placed):  # the middle one, since one stray fix must not distort the map
        origin = rows.degrees[placed[np.argsort(rows.degrees[placed, 0])[len(placed) // 2]]]
    else:
        origin = next((each.bounds[:2] for each in outlines.values()), (0, 0))
    projection = Projection(*map(float, origin))
    xy = projection.metres(rows.degrees)
    _settle_scenes(rows, xy, placed)
    plots = _plots(rows.plot, xy, outlines, projection, cell)
    return Field(sightings, _days(rows), projection, xy, plots)


def groups(values: np.ndarray) -> list[np.ndarray]:
    """The places of each distinct value, in order."""
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order])) + 1) if len(order) else []


def _days(rows: np.recarray) -> np.ndarray:
    """By the sun where there is a position, so that no time zone splits a morning's walk."""
    days = (rows.time + rows.degrees[:, 0] * 240) // 86400 + date(1970, 1, 1).toordinal()
    unplaced = np.isnan(days)
    days[unplaced] = [date.fromtimestamp(each).toordinal() for each in rows.time[unplaced].tolist()]
    return days.astype(int)


def _settle_scenes(rows: np.recarray, xy: np.ndarray, placed: np.ndarray) -> None:
    """Puts each scene in one place, so that GPS noise cannot carry a pause into the next plot."""
    _, firsts, scenes = np.unique(rows.scene[placed], return_index=True, return_inverse=True)
    parts = np.zeros(len(rows), int)
    parts[placed] = np.hypot(*(xy[placed] - xy[placed[firsts]][scenes]).T) // _LONGEST_SCENE_M
    _, rows.scene[:] = np.unique(rows.scene * (parts.max() + 1) + parts, return_inverse=True)
    scenes, size = rows.scene[placed], rows.scene.max() + 1
    sums = [np.bincount(scenes, values, size) for values in (*xy[placed].T, None)]
    is_moved = (sums[2] > 0)[rows.scene] & ~(rows.is_followed & ~np.isnan(xy[:, 0]))
    xy[is_moved] = (np.transpose(sums[:2]) / sums[2].clip(1)[:, None])[rows.scene[is_moved]]


def _plots(
    names: Sequence[str],
    xy: np.ndarray,
    outlines: dict[str, Outline],
    projection: Projection,
    cell: float,
) -> list[Plot]:
    """A sighting is in every outline that holds it, or else in the plot that its walk named."""
    members, borders = _inside(xy, outlines, projection) if outlines else ({}, {})
    loose = np.setdiff1d(np.arange(len(xy)), np.concatenate([[], *members.values()]))
    numbers: dict[str, int] = {}
    walks = np.array([numbers.setdefault(names[row], len(numbers)) for row in loose.tolist()], int)
    spellings = {name.casefold(): name for name in outlines}
    for given, own in zip(numbers, groups(walks), strict=True):
        if given := given or ("" if outlines else WHOLE_WALK):
            name = given if given in outlines else spellings.setdefault(given.casefold(), given)
            members[name] = np.r_[members.get(name, loose[:0]), loose[own]]
    plots = []
    for name, rows in members.items():
        own = np.sort(rows)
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
    east, north = projection.degrees(xy[placed]).T.copy()
    shapes, inside = np.array(list(outlines.values()), object), []
    for shape in shapes:
        left, bottom, right, top = shape.bounds
        near = np.flatnonzero((left <= east) & (east <= right) & (bottom <= north) & (north <= top))
        inside.append(placed[near[shapely.intersects_xy(shape, east[near], north[near])]])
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
