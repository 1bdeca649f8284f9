"""Reads the plots' outlines from GeoJSON."""

import json
import logging
import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from leafedge._support.errors import InputError, first_line
from leafedge._support.optional import require
from leafedge.data.files.text import read_text

log = logging.getLogger(__name__)

Outline = Any  # a polygon or a multipolygon of Shapely's, which only a survey with positions needs

MAX_BYTES, MAX_PLOTS = 20 * 10**6, 2000
_NAME_KEYS = ("name", "plot", "plotname", "plotid", "field", "fieldname", "title", "label", "id")
# CRS84, and the EPSG's codes for longitude and latitude, whose datums differ little from GPS's.
_IN_DEGREES = re.compile(
    r"(CRS:?84h?|\b(4326|4979|4148|4167|4171|4258|4269|4283|4490|4612|4617|4674|6318|6668|7844))$",
    re.IGNORECASE,
)
_REPROJECT = (
    "Save it in longitude and latitude (WGS 84, EPSG:4326), for example with: "
    "ogr2ogr -t_srs EPSG:4326 plots-wgs84.geojson FILE"
)


def read_plots(path: Path) -> dict[str, Outline]:
    """By name, in degrees. Features that share a name are parts of one plot."""
    shapely = require("shapely", "survey")
    parts: dict[str, list[Outline]] = defaultdict(list)
    others = 0
    for number, feature in enumerate(_features(path), 1):
        name = _name(feature) or f"Plot {number}"
        if polygons := _polygons(feature.get("geometry"), f"{path}: {name}"):
            parts[name] += polygons
        else:
            others += 1
    if not parts:
        raise InputError(
            f"{path} contains no polygon. Draw each plot as a polygon, not as a line or a point."
        )
    if others:
        log.warning(f"{path}: skipped features that are not polygons: {others}")
    return {name: shapely.union_all(polygons) for name, polygons in parts.items()}


def polygons_in(geometry: Any) -> list[Outline]:
    if geometry.geom_type == "Polygon":
        return [] if geometry.is_empty else [geometry]
    return [polygon for part in getattr(geometry, "geoms", ()) for polygon in polygons_in(part)]


def _features(path: Path) -> list[dict[str, Any]]:
    if not path.is_file():
        raise InputError(f"--plots takes a GeoJSON file, and {path} is not a file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for --plots")
    if path.suffix.lower() in (".shp", ".kml", ".kmz", ".gpkg", ".zip"):
        raise InputError(f"--plots takes GeoJSON, not {path.suffix}. {_REPROJECT}")
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not GeoJSON ({first_line(error)}). Export it again."
        ) from error
    kind = document.get("type") if isinstance(document, dict) else None
    if not isinstance(kind, str):
        raise InputError(f"{path} is JSON but not GeoJSON. Export the plots as GeoJSON.")
    if (crs := _crs_name(document.get("crs"))) and not _IN_DEGREES.search(crs):
        raise InputError(
            f"{path} is in {crs}, a projected or local coordinate system. {_REPROJECT}"
        )
    alone = document if kind == "Feature" else {"geometry": document}
    features = document.get("features") if kind == "FeatureCollection" else [alone]
    if not isinstance(features, list) or not all(isinstance(each, dict) for each in features):
        raise InputError(f"{path} is not valid GeoJSON: it has no list of features")
    if len(features) > MAX_PLOTS:
        raise InputError(f"{path} has more than {MAX_PLOTS:,} features, the limit for --plots")
    return features


def _crs_name(crs: Any) -> str:
    """Of the member that GeoJSON had before RFC 7946, and that QGIS and GDAL still write."""
    if isinstance(crs, dict) and isinstance(named := crs.get("properties"), dict):
        crs = named.get("name") or (named.get("code") and f"EPSG:{named['code']}")
    return re.sub(r"^urn:ogc:def:crs:(\w+):[\d.]*:", r"\1:", crs) if isinstance(crs, str) else ""


def _name(feature: dict[str, Any]) -> str:
    given = feature.get("properties")
    pairs = given.items() if isinstance(given, dict) else ()
    properties = {re.sub("[ _-]", "", key.lower()): value for key, value in pairs}
    # A name under a heading in another language is most likely the first text.
    texts = [v for v in properties.values() if isinstance(v, str) and not v.startswith("#")]
    values = [*map(properties.get, _NAME_KEYS), *texts[:1], feature.get("id")]
    names = (_one_line(str(v)) for v in values if isinstance(v, str | int | float))
    name = next(filter(None, names), "").encode(errors="replace").decode()
    return unicodedata.normalize("NFC", name)  # as a keyboard types it for `camera --plot`


def _one_line(text: str) -> str:
    """Also without control characters, such as the NULs that pad a shapefile's fields."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", text).split())


def _polygons(geometry: Any, place: str) -> list[Outline]:
    if geometry is None:
        return []
    shapely = require("shapely", "survey")
    try:
        shape = shapely.force_2d(shapely.geometry.shape(geometry))
    except Exception as error:  # Shapely passes on whatever a malformed member makes it raise
        raise InputError(f"{place} has a geometry that is not valid GeoJSON: {error}") from error
    corners = shapely.get_coordinates(shape)
    if len(beyond := corners[~(np.abs(corners) <= (180, 90)).all(axis=1)]):
        x, y = beyond[0]
        if abs(x) <= 90 and abs(y) <= 180:
            raise InputError(f"{place} has the latitude {y:g}. GeoJSON puts the longitude first.")
        raise InputError(
            f"{place} has the corner {x:.0f}, {y:.0f}, so it is in projected coordinates, such as "
            f"UTM metres. {_REPROJECT}"
        )
    return [part for each in polygons_in(shape) for part in polygons_in(shapely.make_valid(each))]
