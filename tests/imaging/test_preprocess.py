import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from torchvision.transforms import InterpolationMode, v2

from leafedge.data.drawn import draw_leaf
from leafedge.imaging.decode import decode
from leafedge.imaging.preprocess import Preprocessing
from leafedge.imaging.quality import Quality, reason_to_retake

LIMITS = Quality(brightness=40, contrast=5, sharpness=0.12)


@given(
    size=st.tuples(st.integers(8, 300), st.integers(8, 300)),
    short_side=st.integers(32, 45),
    resampling=st.sampled_from(["bilinear", "bicubic"]),
)
def test_the_input_is_torchvisions_resize_and_centre_crop(size, short_side, resampling):
    noise = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)
    image = Image.fromarray(noise)
    reference = v2.CenterCrop(32)(v2.Resize(short_side, InterpolationMode(resampling))(image))
    found = Preprocessing(32, 32, short_side, resampling).load(image)
    assert np.abs(found.astype(int) - np.asarray(reference)).max() <= 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_large_jpeg_is_decoded_small_and_gives_nearly_the_same_input(orientation):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = orientation
    draw_leaf("bean/rust", "field", 0).resize((3001, 2001)).save(
        file, "JPEG", quality=92, exif=exif
    )
    preprocessing = Preprocessing(224, 224, 224)
    picture = decode(file.getvalue(), 224)
    assert sorted(picture.size) == [2001, 3001] and sorted(picture.pixels.size) == [251, 376]
    exact = preprocessing.apply(decode(file.getvalue())).astype(int)
    assert np.abs(preprocessing.apply(picture) - exact).mean() < 1.5


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda image: image, None),
        (lambda image: image.filter(ImageFilter.GaussianBlur(4)), "the photo is blurred"),
        (lambda image: image.point(lambda value: value // 8), "the photo is too dark"),
        (lambda image: Image.new("RGB", image.size, "white"), "the photo is blank"),
        (lambda image: Image.new("RGB", image.size, "green"), "the photo is blank"),
    ],
)
def test_bad_photos_are_named(spoil, reason):
    pixels = Preprocessing(224, 224, 224).load(spoil(draw_leaf("bean/rust", "field", 0)))
    assert reason_to_retake(pixels, LIMITS) == reason


def test_good_phone_photos_need_no_retake(shared):
    photos = sorted((shared / "leaves/phone-photos").iterdir())
    inputs = [Preprocessing(224, 224, 224).load(photo) for photo in photos]
    assert [reason_to_retake(pixels, LIMITS) for pixels in inputs] == [None] * 3
