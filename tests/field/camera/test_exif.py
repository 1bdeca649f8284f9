import json
from datetime import datetime, timezone

import pytest
from commands import leafedge
from field.camera.rigs import GREEN, RED, answers, picture
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

from leafedge.imaging.exif import position_of

SAO_PAULO = {1: "S", 2: (23, 33, 1.8), 3: "W", 4: (46, 37, 58.8)}


def tagged(path, gps, label=RED, times=None):
    exif = Image.Exif()
    exif[0x8825] = gps
    exif[0x8769] = times or {}
    picture(label).save(path, exif=exif)
    return path


@pytest.mark.parametrize("flags", [[], ["--together"]])
def test_tagged_photos_become_points_with_their_answers(classifier, tmp_path, flags):
    tagged(tmp_path / "a.jpg", SAO_PAULO)
    tagged(tmp_path / "b.jpg", {1: "N", 2: (0, 30, 0), 3: "E", 4: (32, 36, 0)}, GREEN)
    tagged(tmp_path / "c.jpg", {})
    result = leafedge(
        "predict", classifier, tmp_path, "--geojson", tmp_path / "map.geojson", *flags
    )
    collection = json.loads((tmp_path / "map.geojson").read_text())
    assert collection["type"] == "FeatureCollection"
    assert [(f["geometry"], f["properties"]["label"]) for f in collection["features"]] == [
        ({"type": "Point", "coordinates": [-46.633, -23.5505]}, RED),
        ({"type": "Point", "coordinates": [32.6, 0.5]}, GREEN),
    ]
    assert "2 of 3 photos" in result.stderr


@pytest.mark.parametrize(
    "change",
    [
        {2: (0, 0, 0), 4: (0, 0, 0)},
        {2: (IFDRational(0, 0),) * 3},
        {2: (95, 0, 0)},
        {2: (23,)},
        {1: ""},
        {9: "V"},
    ],
)
def test_a_position_without_a_fix_is_none(tmp_path, change):
    assert position_of(tagged(tmp_path / "a.jpg", SAO_PAULO | change)) is None


def test_a_smaller_part_of_zero_over_zero_counts_as_zero(tmp_path):
    void = IFDRational(0, 0)
    tags = SAO_PAULO | {2: (23, 33.03, void), 4: (46.633, void, void)}
    assert position_of(tagged(tmp_path / "a.jpg", tags)) == (-46.633, -23.5505)


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.integers(20, 200), st.integers(0, 255)), min_size=1, max_size=6))
def test_damaged_tags_never_raise(tmp_path_factory, damage):
    path = tagged(tmp_path_factory.getbasetemp() / "damaged.jpg", SAO_PAULO)
    data = bytearray(path.read_bytes())
    for at, value in damage:
        data[at] = value
    path.write_bytes(data)
    east, north = position_of(path) or (0, 0)
    assert abs(east) <= 180 and abs(north) <= 90


def test_a_photo_keeps_the_time_it_was_taken(classifier, tmp_path):
    photo = tagged(tmp_path / "a.jpg", {}, times={0x9003: "2024:05:01 12:00:00", 0x9011: "+03:00"})
    (answer,) = answers(classifier, "--source", photo)
    assert datetime.fromisoformat(answer["time"]) == datetime(2024, 5, 1, 9, tzinfo=timezone.utc)
