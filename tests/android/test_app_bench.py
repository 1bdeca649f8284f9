"""`bench --device adb` through the fake adb to the app's own code, against `bench` in Python.

The app's Java runs under Robolectric, its page in Chromium, and the real model in LiteRT.
`make android` runs all but the RF-DETR and PlantDoc checks.
"""

import os

import numpy as np
import pytest
from android.farm import write_adaptable, write_adapted, write_photos
from android.models import detector, texture, write_bundle
from commands import leafedge
from PIL import Image

from leafedge.formats.result import RESULT

pytestmark = pytest.mark.full


@pytest.fixture
def on_both(phones, compiled, tmp_path):
    def results(bundle, data):
        phones(is_real=True)
        for device in ("local", "adb"):
            options = ["--device", device, "--quick", "--out", tmp_path / device]
            leafedge("bench", bundle, "--data", data, *options)
        return [RESULT.read(min((tmp_path / each).glob("*.json"))) for each in ("local", "adb")]

    return results


def draw(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(texture(np.random.default_rng(seed), 330, 240)).save(path)


def test_a_site_that_python_finds_new_is_new_on_the_phone(on_both, tmp_path):
    bundle = write_adaptable(tmp_path / "bundle", "flat")
    python, app = on_both(bundle, write_photos(tmp_path / "plot", 5, seed=7))
    assert (python.regions["plot"].site, app.regions["plot"].site) == ("new", "new")
    assert app.answers == python.answers


def test_an_adapted_bundle_gets_the_same_result_as_in_python(on_both, tmp_path):
    bundle = write_adapted(tmp_path / "bundle", "hilead_greedy")
    python, app = on_both(bundle, write_photos(tmp_path / "plot", 3, seed=7))
    assert {"bean/anthracnose", "coffee/rust"} <= {answer.label for answer in python.answers}
    assert app.answers == python.answers
    assert app.regions == python.regions
    assert app.device["system"] == "Android 15"
    assert app.engine["runtime"] == "LiteRT"
    assert app.latency.megapixels == python.latency.megapixels
    assert 10 <= len(app.latency.samples_ms["inference"]) <= 64
    assert min(app.latency.samples_ms["inference"]) > 0


@pytest.mark.parametrize(("decoder", "fewest"), [("rfdetr", 500), ("yolo_nms", 0)])
def test_a_tiled_detector_gets_the_same_result_as_in_python(on_both, tmp_path, decoder, fewest):
    plot = tmp_path / "plot"
    (plot / "labels").mkdir(parents=True)
    (plot / "classes.txt").write_text("bean_rust\n")
    for number in range(3):
        draw(plot / "images" / f"{number}.jpg", number)
        (plot / "labels" / f"{number}.txt").write_text("0 0.4 0.4 0.4 0.4\n")
    model = detector(decoder, rows=40, tile=100)
    python, app = on_both(write_bundle(tmp_path / "bundle", model), plot)
    assert min(len(answer.boxes) for answer in python.answers) > fewest  # several messages
    assert app.answers == python.answers
    assert app.regions == python.regions


def test_plantdoc_photos_get_pythons_label(on_both, shared, tmp_path):
    """With the starter model, unless $LEAFEDGE_TEST_BUNDLE names a TFLite bundle."""
    if not (bundle := os.environ.get("LEAFEDGE_TEST_BUNDLE")):
        bundle = tmp_path / "bundle"
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path)
            leafedge("export", "--target", "android", "--precision", "fp32", "--out", bundle)
    python, app = on_both(bundle, shared / "leaves/plantdoc")
    pairs = list(zip(python.answers, app.answers, strict=True))
    same = sum((a.label, a.status) == (b.label, b.status) for a, b in pairs)
    gap = max(abs(a.confidence - b.confidence) for a, b in pairs)
    print(f"{same} of {len(pairs)} have Python's label and status; confidence within {gap:.4f}")
    assert len(pairs) > 200
    assert same >= 0.99 * len(pairs)
