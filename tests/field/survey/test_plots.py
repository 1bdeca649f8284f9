"""Plots as mapping programs save them, and the map that goes back to them."""

import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pyogrio.raw
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from walks import (
    CHILE,
    HEALTHY,
    RUST,
    UGANDA,
    degrees,
    feature,
    finding,
    ring,
    write_log,
    write_plots,
)

import leafedge
from leafedge.field.survey import plots as outlines
from leafedge.field.survey.projection import Projection

SQUARE = feature("a", [ring(0, 0, 50, 50)])


def read_plots(path, name=None):
    return outlines.read_plots(outlines.PlotsFile(Path(path), name))


def farm(origin):
    """A plot with a hole, one in two parts and one that is not walked, and photos in between."""
    plots = [
        feature("holed", [ring(0, 0, 90, 90, origin), ring(30, 30, 60, 60, origin)]),
        feature("split", [ring(100, 0, 130, 30, origin)], [ring(100, 60, 130, 90, origin)]),
        feature("fallow", [ring(200, 0, 230, 30, origin)]),
    ]
    places = {
        (10, 10): HEALTHY,
        (45, 45): RUST,
        (115, 15): RUST,
        (115, 45): RUST,
        (115, 75): HEALTHY,
    }
    # Minutes apart, so that each counts, and enough of them for a figure.
    findings = [finding(a, 90 * n, at, origin) for at, a in places.items() for n in range(30)]
    return write_log(Path("log"), findings), write_plots(Path("plots.geojson"), plots)


@pytest.mark.parametrize("origin", [UGANDA, CHILE, (-0.0005, -0.0004), (25, 68)])
def test_holes_and_parts_work_anywhere_on_earth(origin):
    log, plots = farm(origin)
    survey = leafedge.survey(log, plots=plots)
    rows = [(r["plot"], r["incidence"], r["units"]) for r in survey.rows if r["label"] == RUST]
    assert rows == [("split", 0.5, 60), ("holed", 0, 30), ("fallow", None, 0)]
    assert survey.notes == ("Findings outside every plot (not counted): 60.",)
    written, given = read_plots(Path("survey/survey.geojson")), read_plots(plots)
    assert all(written[name].hausdorff_distance(given[name]) < 1e-7 for name in given)


def test_gdal_opens_the_map_and_its_projected_copy_gives_the_same():
    if not shutil.which("ogrinfo"):
        pytest.skip("GDAL is not installed")
    log, plots = farm(CHILE)
    rows = leafedge.survey(log, plots=plots).rows
    done = subprocess.run(["ogrinfo", "-ro", "-al", "survey/survey.geojson"], capture_output=True)
    printed = done.stdout.decode()
    assert (done.returncode, done.stderr) == (0, b"")
    assert "Geometry: Multi Polygon" in printed and "Feature Count: 3" in printed
    assert re.findall(r"  incidence \(Real\) = (.*)", printed) == ["0.5", "0", "(null)"]
    subprocess.run(["ogr2ogr", "-t_srs", "EPSG:32719", "utm.geojson", plots], check=True)
    assert leafedge.survey(log, plots="utm.geojson").rows == rows


def test_a_named_walk_joins_its_plot_and_a_walk_alone_gets_an_outline():
    log = write_log(Path("log"), [finding(RUST, plot="A"), finding(HEALTHY, 1, (5, 5))])
    row = leafedge.survey(log, plots=write_plots(Path("plots.json"), [SQUARE])).rows[0]
    assert (row["plot"], row["findings"]) == ("a", 2)
    leafedge.survey(log)
    named, walked = json.loads(Path("survey/survey.geojson").read_text())["features"]
    assert named["geometry"] is None and walked["properties"]["plot"] == "Whole walk"
    assert np.mean(walked["geometry"]["coordinates"][0][0], 0) == pytest.approx(
        degrees(5, 5), abs=1e-5
    )


def test_plots_are_read_as_programs_and_people_save_them(caplog):
    bow_tie = [[degrees(*corner) for corner in ((0, 0), (9, 9), (9, 0), (0, 9), (0, 0))]]
    open_with_heights = [[(*corner, 1190) for corner in ring(0, 0, 9, 9)[:-1]]]
    features = [
        feature("", bow_tie) | {"properties": {"fid": 1, "Plot_Name": " Río  1 "}},
        feature("", open_with_heights) | {"properties": None},
        feature("", [ring(20, 0, 29, 9)]) | {"properties": {"fill": "#fff", "Nombre": "Río 1\0"}},
        feature("", [ring(40, 0, 49, 9)]) | {"properties": {"ID": 7}},
        {"type": "Feature", "geometry": {"type": "Point", "coordinates": UGANDA}},
    ]
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:OGC:1.3:CRS84"}}
    path = write_plots(Path("plots.json"), features, crs=crs)
    path.write_text(path.read_text(), "utf-16")
    plots = read_plots(path)
    areas = {name: round(each.area / plots["7"].area, 2) for name, each in plots.items()}
    assert areas == {"Río 1": 1.5, "Plot 2": 1, "7": 1} and "not polygons: 1" in caplog.text
    path.write_text(json.dumps(SQUARE["geometry"]))
    assert list(read_plots(path)) == ["Plot 1"]


def two_fields(*properties, ids=(None, None)):
    squares = (feature("", [ring(x, 0, x + 9, 9)]) for x in (0, 20))
    features = [
        square | {"properties": own, "id": id}
        for square, own, id in zip(squares, properties, ids, strict=True)
    ]
    return write_plots(Path("plots.json"), features)


@pytest.mark.parametrize(
    ("first", "second", "ids", "names"),
    [
        ({"farm": "A", "name": "N"}, {"farm": "B", "name": "N"}, (), ["N (A)", "N (B)"]),
        (
            {"a": 1, "owner_name": "X", "name": "N"},
            {"a": 2, "owner_name": "Y", "name": "N"},
            (),
            ["N (X)", "N (Y)"],
        ),
        ({"name": "N"}, {"name": "N"}, ("f7", "f9"), ["N (f7)", "N (f9)"]),
        ({"name": "N", "fid": 1, "area": 8}, {"name": "N", "fid": 2, "area": 9}, (0, 1), ["N"]),
        ({"label": "beans"}, {"label": "beans"}, (), ["beans (1)", "beans (2)"]),
        ({"name": "Untitled Polygon"}, {"name": "Untitled Polygon"}, (), ["Plot 1", "Plot 2"]),
        ({"name": "Plot 2"}, {}, (), ["Plot 2 (1)", "Plot 2 (2)"]),
        ({"district": "a"}, {"district": "a"}, ("501", "502"), ["501", "502"]),
        ({"crop": "beans", "поле": "Юг"}, {"crop": "beans", "поле": "Луг"}, (0, 1), ["Юг", "Луг"]),
        ({"id": 1, "Nombre": "Riverside"}, {"id": 2, "Nombre": None}, (), ["Riverside", "2"]),
    ],
)
def test_features_merge_only_when_that_is_plainly_meant(first, second, ids, names):
    assert list(read_plots(two_fields(first, second, ids=ids or (None, None)))) == names


def test_a_chosen_property_names_and_merges():
    path = two_fields({"Farm": "A", "name": "N"}, {"Farm": "A", "name": "S"})
    assert [(n, len(each.geoms)) for n, each in read_plots(path, "farm").items()] == [("A", 2)]
    with pytest.raises(leafedge.InputError, match="Their properties are: Farm, name"):
        read_plots(path, "owner")


def kml(*names):
    """A folder for each."""
    folders = (
        f"<Folder><name>{'AB'[at]}</name><Placemark><name>{name}</name><Polygon><outerBoundaryIs>"
        "<LinearRing><coordinates>"
        + " ".join(f"{x},{y},0" for x, y in ring(20 * at, 0, 20 * at + 9, 9)[:-1])
        + "</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark></Folder>"
        for at, name in enumerate(names)
    )
    document = f"<Document>{''.join(folders)}</Document>"
    return f'<kml xmlns="http://www.opengis.net/kml/2.2">{document}</kml>'


def in_utm():
    to_utm = pyproj.Transformer.from_crs(4326, 32636, always_xy=True).transform
    return [shapely.Polygon([to_utm(*each) for each in ring(x, 0, x + 9, 9)]) for x in (0, 20)]


@pytest.mark.parametrize("name", ["a.kml", "a.kmz", "a.shp", "a.zip", "a.gpkg", "metres.json"])
def test_each_format_gives_the_same_survey(name):
    names, options = ["Río", "East"], {}
    Path("a.kml").write_text(kml(*names), "utf-16" if name == "a.kml" else "utf-8")
    for file in ("a.shp", "a.gpkg"):
        shapes, columns = shapely.to_wkb(in_utm()), [np.array(names, object)]
        pyogrio.raw.write(
            file, shapes, columns, ["NAME"], geometry_type="Polygon", crs="EPSG:32636"
        )
    with zipfile.ZipFile("a.kmz", "w") as archive:
        archive.write("a.kml", "doc.kml")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("__MACOSX/farm/._a.shp", "junk")
        for suffix in ("shp", "shx", "dbf", "prj", "cpg"):
            archive.write(f"a.{suffix}", f"farm/a.{suffix}")
    places = {HEALTHY: (1, 1), RUST: (28, 8)}
    photos = [finding(label, 90 * n, at) for label, at in places.items() for n in range(10)]
    log = write_log(Path("log"), photos)
    if name == "metres.json":
        rings = (shapely.get_coordinates(each).tolist() for each in in_utm())
        write_plots(Path(name), [feature(n, [r]) for n, r in zip(names, rings, strict=True)])
        with pytest.raises(leafedge.InputError, match="give --plot-crs EPSG:32636"):
            leafedge.survey(log, plots=name)
        options["plot_crs"] = "EPSG:32636"
    rows = leafedge.survey(log, plots=name, **options).rows
    assert {r["plot"]: r["incidence"] for r in rows if r["label"] == RUST} == {"Río": 0, "East": 1}


def test_placemarks_with_one_name_stay_apart():
    Path("a.kml").write_text(kml("North", "North"))
    assert list(read_plots("a.kml")) == ["North (A)", "North (B)"]


@pytest.mark.parametrize("name", ["a.kml", "a.kmz", "a.shp", "a.gpkg", "a.dbf"])
@pytest.mark.parametrize("content", ["<kml><Folder>", "\0\0\x27\x0a"])
def test_a_damaged_file_is_named(name, content):
    Path(name).write_text(content)
    with pytest.raises(leafedge.InputError, match=name):
        read_plots(name)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<kml>", "not GeoJSON"),
        ("[" * 5000, "not GeoJSON"),
        ([1], "JSON but not GeoJSON"),
        ({"type": "FeatureCollection"}, "no list of features"),
        ({"type": "Point", "coordinates": [1, 2]}, "contains no polygon"),
        ({"type": "Polygon", "coordinates": [[[1, 2], ["x"]]]}, "not valid GeoJSON"),
        (feature("a", [[[5e5, 6e4], [5e5, 7e4], [6e5, 6e4]]]), "a has the corner.*projected"),
        (feature("a", [[[-30, 150], [-30, 151], [-31, 150]]]), "longitude first"),
        (
            feature("a", [[corner[::-1] for corner in ring(0, 0, 9, 9)]]),
            "no finding lies in a plot",
        ),
        ({"type": "FeatureCollection", "features": [{}] * 2001}, "more than 2,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faulty_plots_get_their_cause(content, message):
    Path("plots.json").write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(leafedge.InputError, match=message):
        leafedge.survey(write_log(Path("log"), [finding(RUST, 0, (5, 5))]), plots="plots.json")


@given(st.floats(-180, 180), st.floats(-70, 70), st.floats(-2000, 2000), st.floats(-2000, 2000))
def test_the_flat_map_agrees_with_the_ellipsoid_and_can_be_undone(longitude, latitude, x, y):
    projection = Projection(longitude, latitude)
    flat = projection.metres(np.array([degrees(x, y, (longitude, latitude))]))
    assert flat[0] == pytest.approx((x, y), rel=0.008, abs=1e-3)
    assert projection.metres(projection.degrees(flat)) == pytest.approx(flat, abs=1e-3)
