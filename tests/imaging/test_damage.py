"""JPEGs that a failed copy filled with zeros, and sound files that hold zeros."""

import re
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from leafedge._support.errors import ImageError
from leafedge.imaging import decode as decoder
from leafedge.imaging.decode import decode
from leafedge.imaging.draw import encode

LEAF = Image.fromarray(np.random.default_rng(0).integers(20, 256, (90, 120, 3), np.uint8)).resize(
    (240, 180)
)
JPEGS = {
    "baseline": {"quality": 98},
    "optimised": {"quality": 90, "optimize": True},
    "progressive": {"quality": 90, "progressive": True},
    "restarts": {"quality": 98, "restart_marker_rows": 1},
}


def saved(image, kind):
    return encode(image, "JPEG", **JPEGS[kind])


@cache
def leaf(kind):
    return saved(LEAF, kind)


def zeroed(data, start, end=1.0):
    start, end = int(len(data) * start), int(len(data) * end)
    return data[:start] + bytes(end - start) + data[end:]


@pytest.mark.parametrize("min_side", [None, 20])
@pytest.mark.parametrize("kind", JPEGS)
def test_a_second_half_of_zeros_is_damage(kind, min_side):
    assert decode(leaf(kind), min_side).size == LEAF.size
    with pytest.raises(ImageError, match="damaged"):
        decode(zeroed(leaf(kind), 0.5), min_side)


@pytest.mark.parametrize("kind", JPEGS)
@given(start=st.floats(0.2, 0.85), length=st.floats(0.15, 1))
def test_zeros_anywhere_in_compressed_pixels_are_damage(kind, start, length):
    with pytest.raises(ImageError, match="damaged"):
        decode(zeroed(leaf(kind), start, min(1, start + length)))


def test_zeros_that_begin_in_a_later_scans_header_are_damage():
    data = leaf("progressive")
    for header in list(re.finditer(rb"\xff\xc4|\xff\xda", data))[4:]:
        for start in header.start(), header.end() + 6:
            with pytest.raises(ImageError, match="damaged"):
                decode(data[:start] + bytes(2000) + data[start + 2000 :])


@pytest.mark.parametrize("kind", JPEGS)
def test_another_end_marker_does_not_hide_the_zeros(kind):
    thumbnail = saved(LEAF.resize((16, 12)), "baseline")
    segment = b"\xff\xe3" + (len(thumbnail) + 2).to_bytes(2, "big") + thumbnail
    damaged = zeroed(leaf(kind), 0.5)
    for data in damaged[:2] + segment + damaged[2:], damaged + b"\xff\xd9", damaged + thumbnail:
        with pytest.raises(ImageError, match="damaged"):
            decode(data)


def test_one_lost_sector_of_a_cameras_jpeg_is_damage():
    data = leaf("baseline")
    with pytest.raises(ImageError, match="zeros"):
        decode(data[:8192] + bytes(512) + data[8704:])


@pytest.mark.parametrize("kind", JPEGS)
def test_padding_after_a_photo_changes_nothing(kind):
    assert decode(leaf(kind) + bytes(70_000)).pixels == decode(leaf(kind)).pixels


@pytest.mark.parametrize("kind", JPEGS)
def test_what_phones_add_to_a_jpeg_is_decoded_once_and_changes_nothing(kind, monkeypatch):
    data, opened, open_image = leaf(kind), [], decoder.open_image
    expected = decode(data).pixels
    monkeypatch.setattr(decoder, "open_image", lambda data: opened.append(1) or open_image(data))
    video = b"\0\0\0\x18ftypmp42" + bytes(9000) + b"\xff\xda" + bytes(range(256)) + bytes(9000)
    notes = b"\xff\xe4\x80\x02" + bytes(0x8000)
    files = [data + bytes(5000), data + video, data + data, data[:2] + notes + data[2:]]
    assert all(decode(each).pixels == expected for each in files)
    assert len(opened) == len(files)


@pytest.mark.parametrize("kind", JPEGS)
def test_an_encoder_may_pad_before_the_end_marker(kind):
    data = leaf(kind)
    assert decode(data[:-2] + bytes(4096) + data[-2:]).pixels == decode(data).pixels


@pytest.mark.parametrize("background", ["black", "grey"])
@pytest.mark.parametrize("kind", JPEGS)
def test_a_flat_background_is_not_damage(kind, background):
    for corner in (0, 0), (200, 200), (0, 460):
        for width in 240, 640:
            image = Image.new("RGB", (640, 640), background)
            image.paste(LEAF.resize((width, 180)), corner)
            assert decode(saved(image, kind), 80).size == image.size
