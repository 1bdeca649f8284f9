"""Which files of a folder are answered."""

import json

import pytest
from commands import leafedge
from field.camera.rigs import colour_bundle
from PIL import Image, features

from leafedge._support.errors import ImageError
from leafedge.data.drawn import draw_leaf
from leafedge.field.camera.sources.addresses import parse_source
from leafedge.field.review.session import review_page
from leafedge.imaging.decode import decode
from leafedge.imaging.draw import encode
from leafedge.imaging.exif import position_of

LEAF = draw_leaf("bean/rust", "lab", 1)
JPEG, AVIF = encode(LEAF, "JPEG"), encode(LEAF, "AVIF", speed=10)
READ = {
    "a.avif": AVIF,
    "b": JPEG,
    "c.jpg?w=640": JPEG,
    "d.2024": AVIF[:8] + b"mif1" + AVIF[12:],
    "e": encode(LEAF, "BMP"),
}
REFUSED = {
    "f.gif": encode(LEAF, "GIF"),
    "g": b"\xff\x0a" + bytes(99),
    "h.NEF": encode(LEAF, "TIFF"),  # whose first picture is only a thumbnail
    "i": encode(LEAF, "TIFF", tiffinfo={50706: b"\1\4\0\0"}),
    "j.cr3": b"\0\0\0\x18ftypcrx " + bytes(99),
    "k.jp2": b"",
    "l.avif": AVIF[:400],
}
OTHERS = {
    "notes": b"BMW parked by the north field\n",
    "labels.csv": b"image,label\n",
    "walk.mp4": b"\0\0\0\x18ftypmp42" + bytes(99),
    "walk.mjpeg": JPEG * 2,
    ".hidden": JPEG,
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos/folder.jpg").mkdir(parents=True)
    for name, content in (READ | REFUSED | OTHERS).items():
        (tmp_path / "photos" / name).write_bytes(content)
    (tmp_path / "photos/m.jpg").symlink_to("gone.jpg")
    return tmp_path / "photos"


@pytest.mark.parametrize("command", [["predict"], ["camera", "--source"]])
def test_every_photo_gets_an_answer_or_an_error(folder, made_once, command):
    bundle = made_once("camera/classifier", colour_bundle)
    output = leafedge(command[0], bundle, *command[1:], folder, "--json", exit_code=1).stdout
    lines = {
        line["image"].rpartition("/")[2]: line for line in map(json.loads, output.splitlines())
    }
    assert list(lines) == [*READ, *REFUSED, "m.jpg"]
    assert [name for name, line in lines.items() if line["status"] != "error"] == list(READ)
    for name, format_name in ("f.gif", "GIF"), ("g", "JPEG XL"), ("h.NEF", "RAW"), ("i", "RAW"):
        assert f"a {format_name} file" in lines[name]["error"]


def test_review_offers_the_photos_that_can_be_read(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    with review_page(folder, None, "bean") as page:
        for photo in page.review.photos.values():
            page.review.examine(photo)
        offered = {photo.name for photo in page.review.photos.values() if photo.is_waiting}
    assert offered == set(READ)


def test_one_file_as_a_cameras_source(folder):
    kinds = [parse_source(str(folder / name)).kind for name in ("b", "walk.mjpeg", "f.gif")]
    assert kinds == ["photos", "video", "video"]


def test_an_avif_keeps_its_orientation_and_position(tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x8825] = 6, {1: "N", 2: (1.0, 30.0, 0.0), 3: "E", 4: (32.0, 0.0, 0.0)}
    Image.new("RGB", (40, 24)).save(tmp_path / "a.avif", exif=exif)
    assert decode(tmp_path / "a.avif").size == (24, 40)
    assert position_of(tmp_path / "a.avif") == (32, 1.5)


def test_avif_with_a_pillow_that_lacks_it(monkeypatch):
    monkeypatch.delitem(features.modules, "avif")
    with pytest.raises(ImageError, match=r"Pillow 11\.3"):
        decode(AVIF)
