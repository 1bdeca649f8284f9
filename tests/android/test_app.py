"""The Android app as a person uses it. `make android` runs these."""

import json
import shutil
import zipfile
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from android.farm import leaf, write_adapted
from android.models import classifier, detector, texture, write_bundle
from android.shell import Android
from browser.phone import launch
from browser.sites import predicted
from PIL import Image

pytestmark = pytest.mark.full
# The private storage of release c758dfb, after it diagnosed one photo with a detector and two with
# a classifier. Its own code wrote it, under Robolectric.
RELEASED = Path(__file__).parents[1] / "fixtures/android-c758dfb"


@pytest.fixture
def new_phone(compiled, tmp_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, ExitStack() as stack:
        camera = ("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream")
        browser = stack.enter_context(closing(launch(playwright, *camera)))
        yield lambda sdk: stack.enter_context(closing(Android(browser, tmp_path, sdk)))


def zipped(folder):
    return shutil.make_archive(folder, "zip", folder.parent, folder.name)


def bad_zips(folder):
    """Each with the words that refuse it."""
    good = write_bundle(folder / "good", classifier())
    (folder / "cut.zip").write_bytes(Path(zipped(good)).read_bytes()[:5000])
    yield folder / "cut.zip", "cannot be unpacked"
    yield good / "golden.png", "not a model for the Android app"
    yield (
        zipped(shutil.copytree(RELEASED.parent / "version-1/bundle", folder / "onnx")),
        "not a model",
    )
    with zipfile.ZipFile(folder / "outside.zip", "w") as archive:
        archive.writestr("../../outside", "")
    yield folder / "outside.zip", "leaves its folder"
    changed = shutil.copytree(good, folder / "changed")
    with (changed / "model-fp32.tflite").open("ab") as file:
        file.write(b"0")
    yield zipped(changed), "checksum is wrong"
    description = json.loads((good / "bundle.json").read_text())
    description["model"]["preprocessing"]["short_side"] += 9
    (good / "bundle.json").write_text(json.dumps(description))
    yield zipped(good), "failed its check"


def assert_as_in_python(findings, bundle, *arguments):
    for name, expected in predicted(bundle, *arguments).items():
        assert [findings[name][key] for key in ("status", "label")] == [
            expected[key] for key in ("status", "label")
        ]
        assert findings[name]["confidence"] == pytest.approx(expected["confidence"], abs=1e-4)


def test_from_an_empty_app_to_an_exported_history(new_phone, tmp_path):
    bundle, rng = write_adapted(tmp_path / "farm", "hilead_greedy"), np.random.default_rng(3)
    photos = [tmp_path / f"{number}.png" for number in range(3)]
    for photo, label in zip(photos, ("bean/rust", "coffee/rust", "bean/healthy"), strict=True):
        leaf(rng, label).save(photo)
    phone = new_phone(35)
    phone.start()
    phone.wait_for("#loading", "No model yet")
    phone.check_screen("android-empty")
    assert not phone.import_model()  # the user went back
    assert "new model is now in use" in phone.import_model(bundle.with_suffix(".zip"))
    assert "coffee" in phone.text("#crop").lower()
    phone.pick(*photos[:2])

    phone.tap("#live")
    phone.wait_for("#notices", "Allow it in this app's settings")
    phone.pick(photos[2], button="#take")
    assert "Allow the camera" in dict(phone.events)["toast"]
    phone.order("allow")
    phone.pick(photos[2], button="#take")
    assert ["intent", "android.media.action.IMAGE_CAPTURE"] in phone.events
    phone.tap("#live")
    phone.page.wait_for_selector("#stage rect.seen")
    phone.tap("#stop")

    phone.go_to("more")
    phone.check_screen("android-more")
    for archive, words in bad_zips(tmp_path):
        assert words in phone.import_model(archive)
        assert len(list((phone.storage / "files/models").iterdir())) == 1
    assert not list(phone.storage.rglob("outside"))

    phone.start("crash")
    phone.settle()
    assert "coffee" in phone.text("#crop").lower()
    findings = phone.findings()
    (taken,) = findings.keys() - {photo.name for photo in photos}
    assert_as_in_python(findings | {photos[2].name: findings[taken]}, bundle, *photos)
    assert phone.order("ask", suggested="red rot") == {"confirmed": True, "typed": "red rot"}


def test_the_released_apps_model_and_history_are_carried_over(new_phone, tmp_path):
    phone = new_phone(26)
    shutil.copytree(RELEASED, phone.storage, dirs_exist_ok=True)
    history = phone.storage / "files/history"
    stored = sorted(history.glob("*.json"), reverse=True)
    (history / "1.json").write_text('{"time": 1')
    phone.start()
    phone.settle()
    assert not phone.text("#notices")
    assert phone.page.input_value("#crop") == "bean"

    for row, file in enumerate(stored):
        old = json.loads(file.read_text("utf-8"))
        phone.go_to("history")
        phone.page.locator("#entries a").nth(row).click()
        for words in (old["headline"], *old["detail"].splitlines()):
            phone.wait_for("#entry-answer", words)
        assert ("demonstration" in phone.text("#entry-answer")) == old["demonstration"]
    phone.check_screen("android-earlier")
    with zipfile.ZipFile(phone.export()) as archive:
        findings = list(map(json.loads, archive.read("findings.jsonl").splitlines()))
        for finding in findings:
            assert archive.read(finding["snapshot"]) == (history / finding["source"]).read_bytes()
    # The detector's best box was a healthy leaf, and the others were not.
    assert [(each["status"], each["label"], each["model"]) for each in findings] == [
        ("ok", "tomato/leaf_mold", "boxes"),
        ("ok", "bean/rust", "beans"),
        ("unsure", "bean/angular_leaf_spot", "beans"),
    ]

    Image.fromarray(texture(np.random.default_rng(2), 96, 72)).save(photo := tmp_path / "new.png")
    phone.pick(photo)
    (bundle,) = RELEASED.glob("files/models/*/beans")
    assert_as_in_python(phone.findings(), bundle, photo, "--crop", "bean")

    phone.go_to("history")
    phone.page.locator("#entries a").last.click()
    phone.tap("#delete")
    phone.page.wait_for_selector("#screen-history")
    phone.start()
    phone.settle()
    assert len(phone.findings()) == 3
    assert {file.stem for file in history.iterdir()} == {"1", stored[0].stem, stored[1].stem}

    (model,) = phone.storage.glob("files/models/*")
    phone.go_to("more")
    pair = write_bundle(tmp_path / "pair", classifier(), finder=detector("yolo_nms"))
    phone.import_model(zipped(pair))
    assert not model.exists()
    # Python first averages a leaf that is far larger than the input, and this model would notice.
    Image.fromarray(texture(np.random.default_rng(2), 46, 40)).save(photo := tmp_path / "row.png")
    phone.pick(photo)
    found, expected = (
        [(box["label"], box["status"]) for box in answers[photo.name]["boxes"]]
        for answers in (phone.findings(), predicted(pair, photo, "--crop", "bean"))
    )
    assert found == expected and len(found) > 1
