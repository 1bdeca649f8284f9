"""The plots' outlines, in longitude and latitude."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from leafedge._support.errors import InputError
from leafedge._support.optional import require
from leafedge.field.survey.plot_files import read_features
from leafedge.field.survey.plot_names import plot_names
from leafedge.formats.scouting import Position

log = logging.getLogger(__name__)

Outline = Any  # a polygon or a multipolygon of Shapely's, which only a survey with positions needs


@dataclass(frozen=True)
class PlotsFile:
    path: Path
    name_property: str | None = None
    crs: str | None = None  # in place of what the file states


def read_plots(file: PlotsFile, near: Position | None = None) -> dict[str, Outline]:
    """By name. A position `near` them lets a message suggest their coordinate system."""
    shapely, path = require("shapely", "survey"), file.path
    features = read_features(path)
    drawn = {n: each for n, each in enumerate(features, 1) if polygons_in(each.shape)}
    if not drawn:
        raise InputError(
            f"{path} contains no polygon. Draw each plot as a polygon, not as a line or a point."
        )
    if others := len(features) - len(drawn):
        log.warning(f"{path}: skipped features that are not polygons: {others}")
    parts: dict[str, list[Outline]] = defaultdict(list)
    for number, name in plot_names(drawn, path, file.name_property).items():
        shape = shapely.force_2d(drawn[number].shape)
        if crs := file.crs or drawn[number].crs:
            shape = shapely.transform(shape, _to_degrees(crs, path).transform, interleaved=False)
        _check_degrees(shapely.get_coordinates(shape), f"{path}: {name}", near)
        for polygon in polygons_in(shape):
            if not (valid := polygons_in(shapely.make_valid(polygon))):
                log.warning(f"{path}: skipped a polygon of {name} that has no area")
            parts[name] += valid
    return {name: shapely.union_all(polygons) for name, polygons in parts.items() if polygons}


def polygons_in(geometry: Any) -> list[Outline]:
    if geometry is not None and geometry.geom_type == "Polygon":
        return [] if geometry.is_empty else [geometry]
    return [polygon for part in getattr(geometry, "geoms", ()) for polygon in polygons_in(part)]


@lru_cache(maxsize=4)
def _to_degrees(crs: str, path: Path) -> Any:
    pyproj = require("pyproj", "survey")
    try:
        return pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            f"{path} cannot be converted from the coordinate system {crs[:60]}. Give --plot-crs "
            "with its EPSG code, such as EPSG:32636."
        ) from error


def _check_degrees(corners: np.ndarray, place: str, near: Position | None) -> None:
    if not len(beyond := corners[~(np.abs(corners) <= (180, 90)).all(axis=1)]):
        return
    x, y = beyond[0]
    if abs(x) <= 90 and abs(y) <= 180:
        raise InputError(f"{place} has the latitude {y:g}. Save it with the longitude first.")
    # The walk's zone is not simply used, since an older datum would shift the plots by 100 m or so.
    fix = "Give --plot-crs with the EPSG code of its coordinate system."
    if near:
        zone, is_north = int((near[0] + 180) // 6) % 60 + 1, near[1] >= 0
        fix += (
            f" If that is the walk's UTM zone, {zone}{'N' if is_north else 'S'}, on WGS 84, give "
            f"--plot-crs EPSG:{(32600 if is_north else 32700) + zone}."
        )
    raise InputError(
        f"{place} has the corner {x:.0f}, {y:.0f}, so it is in projected coordinates that the file "
        f"does not name correctly. {fix}"
    )
