import io
import struct
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from leafedge._support.errors import ImageError
from leafedge.imaging import decode as decoder
from leafedge.imaging.decode import decode

GREEN = (40, 160, 60)
NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8))
FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP"]


def encoded(image, format_name, **options):
    content = io.BytesIO()
    image.save(content, format_name, **options)
    return content.getvalue()


def green(size=(40, 24)):
    return Image.new("RGB", size, GREEN)


@pytest.mark.parametrize(
    ("image", "format_name", "colour"),
    [
        *((green(), each, GREEN) for each in FORMATS),
        (green().convert("CMYK"), "JPEG", GREEN),
        (green().convert("CMYK"), "TIFF", GREEN),
        (green().quantize(), "PNG", GREEN),
        (Image.new("L", (40, 24), 90), "JPEG", (90, 90, 90)),
        (Image.new("RGBA", (40, 24), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
        (Image.new("LA", (40, 24), (0, 128)), "PNG", (127, 127, 127)),
        (Image.new("I;16", (40, 24), 0x8000), "PNG", (128, 128, 128)),
        (Image.new("I;16B", (40, 24), 0x4040), "TIFF", (64, 64, 64)),
    ],
)
def test_formats_and_modes_under_a_wrong_extension(tmp_path, image, format_name, colour):
    (tmp_path / "a.gif").write_bytes(encoded(image, format_name))
    picture = decode(tmp_path / "a.gif")
    assert (picture.pixels.mode, picture.size) == ("RGB", (40, 24))
    assert picture.pixels.getpixel((20, 12)) == pytest.approx(colour, abs=3)


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(format_name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(NOISE, format_name, exif=exif)
    stored = np.asarray(Image.open(io.BytesIO(encoded(NOISE, format_name))))
    # The EXIF standard: an optional mirror, then quarter turns anticlockwise.
    mirrored = stored[:, ::-1] if orientation in (2, 4, 5, 7) else stored
    expected = np.rot90(mirrored, {3: 2, 4: 2, 5: 1, 6: 3, 7: 3, 8: 1}.get(orientation, 0))
    picture = decode(data)
    assert picture.size == ((24, 40) if orientation > 4 else (40, 24))
    assert picture.orientation == orientation
    assert np.array_equal(picture.pixels, expected)


@pytest.mark.parametrize("orientation", [1, 6])
def test_heic(orientation):
    heif = pytest.importorskip("pillow_heif")
    image = green((128, 64))
    image.paste("red", (0, 0, 32, 32))
    exif = Image.Exif()
    exif[0x0112] = orientation
    image.info["exif"] = exif.tobytes()
    content = io.BytesIO()
    heif.encode("RGB", image.size, image.tobytes(), content, exif=exif.tobytes(), quality=95)
    picture, expected = decode(content.getvalue()), ImageOps.exif_transpose(image)
    assert picture.size == expected.size
    assert np.abs(np.asarray(picture.pixels, int) - np.asarray(expected)).mean() < 5


def test_heic_without_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match=r"\[heic\]"):
        decode(b"\0\0\0\x18ftypheic" + bytes(40))


def test_a_large_jpeg_shrinks_but_keeps_its_size():
    picture = decode(encoded(green((2000, 1600)), "JPEG"), min_side=224)
    assert (picture.size, picture.pixels.size) == ((2000, 1600), (500, 400))


def test_arrays():
    array = np.asarray(NOISE)
    padded = np.dstack([array[..., ::-1], np.zeros((24, 40), np.uint8)])
    for source, color in ((array, "rgb"), (array[..., ::-1], "bgr"), (padded, "bgr")):
        assert np.array_equal(decode(source, color=color).pixels, array)
    with pytest.raises(ImageError, match="must be uint8"):
        decode(array / 255)


@pytest.mark.parametrize("format_name", FORMATS)
@given(share=st.floats(0, 0.9))
def test_a_truncated_image_is_an_error(format_name, share):
    data = encoded(NOISE, format_name)
    with pytest.raises(ImageError):
        decode(data[: int(len(data) * share)])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format_name", FORMATS)
@given(changes=st.dictionaries(st.integers(0, 200), st.integers(0, 255), max_size=4))
def test_a_corrupt_header_gives_a_picture_or_an_image_error(format_name, changes):
    data = bytearray(encoded(NOISE, format_name))
    for at, value in changes.items():
        data[at] = value
    try:
        assert decode(bytes(data)).pixels.mode == "RGB"
    except ImageError as error:
        assert str(error)


def test_memory_is_judged_from_the_header(monkeypatch):
    monkeypatch.setattr(decoder, "available_memory", lambda: 200 * 2**20)
    small = encoded(green(), "JPEG")
    at = small.index(b"\xff\xc0") + 5
    phone = small[:at] + struct.pack(">HH", 12288, 16384) + small[at + 4 :]
    with pytest.raises(ImageError, match="more memory than is free"):
        decode(phone)
    png = encoded(green(), "PNG")
    header = b"IHDR" + struct.pack(">II", 60000, 60000) + png[24:29]
    with pytest.raises(ImageError, match="too many pixels"):
        decode(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


def test_a_200_megapixel_jpeg_is_fine_at_an_eighth(monkeypatch):
    monkeypatch.setattr(decoder, "available_memory", lambda: 200 * 2**20)
    picture = decode(encoded(Image.new("L", (16384, 12288), 90), "JPEG"), min_side=224)
    assert picture.pixels.size == (2048, 1536)
