"""The features in a file of plots: GeoJSON, or through GDAL, KML, shapefiles and GeoPackage."""

import json
import math
import re
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leafedge._support.errors import InputError, first_line
from leafedge._support.optional import require
from leafedge.data.files.text import read_text
from leafedge.formats.encodings import marked_encoding

MAX_BYTES, MAX_PLOTS = 20 * 10**6, 2000
_KINDS = "GeoJSON, KML, KMZ, GeoPackage or a shapefile"
# GDAL picks its reader by the content, and some of its readers open connections.
_SIGNATURES = {".shp": b"\0\0\x27\x0a", ".gpkg": b"SQLite format 3\0"}
_LAYER_FILES = (*_SIGNATURES, ".kml", ".geojson")
_SIDECARS = (".shx", ".dbf", ".prj", ".cpg")
_KML_DISPLAY = (
    "description timestamp begin end altitudeMode tessellate extrude visibility drawOrder"
)


@dataclass(frozen=True)
class Feature:
    shape: Any  # Shapely's, or None
    properties: dict[str, Any]
    crs: str | None  # as its file states it
    id: Any = None
    is_placemark: bool = False


def read_features(path: Path) -> list[Feature]:
    if not path.is_file():
        raise InputError(f"--plots takes {_KINDS}, and {path} is not a file")
    _check_size(path, path.stat().st_size)
    is_archive = path.suffix.lower() in (".zip", ".kmz")
    features = []
    for feature in _in_archive(path) if is_archive else _in_file(path, str(path)):
        features.append(feature)
        if len(features) > MAX_PLOTS:
            raise InputError(f"{path} has more than {MAX_PLOTS:,} features, the limit for --plots")
    return features


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for --plots")


def _in_archive(path: Path) -> Iterator[Feature]:
    with tempfile.TemporaryDirectory(prefix="leafedge-") as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                wanted = [each for each in archive.infolist() if _is_wanted(Path(each.filename))]
                _check_size(path, sum(each.file_size for each in wanted))
                files = [Path(archive.extract(each, folder)) for each in wanted]
        except InputError:
            raise
        except Exception as error:  # each kind of compression raises its own
            raise InputError(f"{path} does not unpack ({error}). Export it again.") from error
        if not (layers := [file for file in files if file.suffix.lower() in _LAYER_FILES]):
            raise InputError(f"{path} holds no plots. --plots takes {_KINDS}.")
        for file in layers:
            yield from _in_file(file, f"{file.name} in {path}")


def _is_wanted(member: Path) -> bool:
    is_hidden = member.name.startswith(".")  # macOS adds such a twin of each file
    return member.suffix.lower() in (*_LAYER_FILES, *_SIDECARS) and not is_hidden


def _in_file(path: Path, shown: str) -> Iterator[Feature]:
    suffix, data = path.suffix.lower(), path.read_bytes()
    if suffix in _SIDECARS:
        raise InputError(f"{shown} is one part of a shapefile. Give its .shp file.")
    if suffix == ".kml":
        if encoding := marked_encoding(data):
            data = re.sub(r"<\?xml.*?\?>", "", data.decode(encoding, "replace")).encode()
        if b"<kml" in data and not re.search(b"<!ENTITY|<OGR", data):
            return _through_gdal(data.strip(), shown)
    elif suffix not in _SIGNATURES:
        return _in_geojson(path, shown)
    elif data.startswith(_SIGNATURES[suffix]):
        return _through_gdal(path.absolute(), shown)
    raise InputError(f"{shown} is not a plain {suffix} file. Export it again.")


def _through_gdal(source: Path | bytes, shown: str) -> Iterator[Feature]:
    """Of every layer. Each folder of a KML file is one."""
    pyogrio, shapely = require("pyogrio", "survey"), require("shapely", "survey")
    is_kml = isinstance(source, bytes)
    unwanted = _KML_DISPLAY.split() if is_kml else ()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of heights, measures and rings that are left open
            layers = [
                (name, pyogrio.raw.read(source, layer=number, max_features=MAX_PLOTS + 1))
                for number, (name, kind) in enumerate(pyogrio.list_layers(source))
                if kind
            ]
    except (RuntimeError, ValueError) as error:
        fix = "Give a shapefile with its .shx, .dbf and .prj files, or export the plots again."
        raise InputError(
            f"{shown} cannot be read ({first_line(error)}). {'Export it again.' if is_kml else fix}"
        ) from error
    for layer, (about, _, shapes, columns) in layers:
        values = {
            key: column.tolist() for key, column in zip(about["fields"], columns, strict=True)
        }
        for row, shape in enumerate(shapely.from_wkb(shapes, on_invalid="fix")):
            properties = {k: _plain(v[row]) for k, v in values.items() if k not in unwanted}
            if len(layers) > 1:
                properties.setdefault("layer", layer)
            yield Feature(shape, properties, about["crs"], is_placemark=is_kml)


def _plain(value: Any) -> Any:
    """A column of whole numbers that has gaps comes as floats."""
    if isinstance(value, float) and (math.isnan(value) or value.is_integer()):
        return None if math.isnan(value) else int(value)
    return value


def _in_geojson(path: Path, shown: str) -> Iterator[Feature]:
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{shown} is not GeoJSON ({first_line(error)}). --plots takes {_KINDS}."
        ) from error
    kind = document.get("type") if isinstance(document, dict) else None
    if not isinstance(kind, str):
        raise InputError(f"{shown} is JSON but not GeoJSON. Export the plots as GeoJSON.")
    alone = document if kind == "Feature" else {"geometry": document}
    features = document.get("features") if kind == "FeatureCollection" else [alone]
    if not isinstance(features, list) or not all(isinstance(each, dict) for each in features):
        raise InputError(f"{shown} is not valid GeoJSON: it has no list of features")
    crs, shapely = _crs_name(document.get("crs")), require("shapely", "survey")
    for number, feature in enumerate(features, 1):
        geometry, properties = feature.get("geometry"), feature.get("properties")
        try:
            shape = None if geometry is None else shapely.geometry.shape(geometry)
        except Exception as error:  # Shapely passes on whatever a malformed member makes it raise
            raise InputError(
                f"{shown}: feature {number} has a geometry that is not valid GeoJSON: {error}"
            ) from error
        properties = properties if isinstance(properties, dict) else {}
        yield Feature(shape, properties, crs, feature.get("id"))


def _crs_name(crs: Any) -> str | None:
    """Of the member that GeoJSON had before RFC 7946, and that QGIS and GDAL still write."""
    if isinstance(crs, dict) and isinstance(named := crs.get("properties"), dict):
        crs = named.get("name") or (named.get("code") and f"EPSG:{named['code']}")
    return crs if isinstance(crs, str) else None
