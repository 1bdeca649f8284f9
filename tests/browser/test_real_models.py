"""Models from the real export, against Python: in Chromium, and in Firefox if it is installed."""

import shutil
from pathlib import Path
from zipfile import is_zipfile

import pytest
from browser.phone import PATIENCE_MS, PER_PHOTO_MS, findings_in
from browser.sites import predicted
from commands import leafedge
from field.camera.rigs import wait_for
from PIL import Image
from ports.models import encoded

from leafedge.data.drawn import draw_leaf

pytestmark = pytest.mark.full
FIXTURES = Path(__file__).parents[1] / "fixtures/version-1c"


@pytest.fixture
def field_photos(shared, tmp_path):
    """Numbered, because the history knows a photo by its name alone."""
    (folder := tmp_path / "photos").mkdir()
    for number, path in enumerate(sorted((shared / "leaves/plantdoc/test").glob("*/*"))):
        shutil.copy(path, folder / f"{number:03}{path.suffix}")
    return folder


def assert_agrees(findings, expected):
    keys = "status", "label", "site"
    same = [n for n, found in findings.items() if all(found[k] == expected[n][k] for k in keys)]
    gap = max(abs(findings[name]["confidence"] - expected[name]["confidence"]) for name in same)
    print(f"{len(same)} of {len(expected)} agree, with confidences within {gap:.4f}")
    assert len(same) >= 0.99 * len(expected)


def test_field_photos_get_pythons_answers(starter, field_photos, shared, host, new_phone):
    phone = new_phone().open(host(starter).url)
    phone.pick(*sorted(field_photos.iterdir()))
    assert_agrees(phone.findings(), predicted(starter, field_photos))
    large = sorted((shared / "leaves/phone-photos").glob("*.jp*g"))
    phone.pick(*large)
    findings = phone.findings()
    assert_agrees(
        {path.name: findings[path.name] | {"site": "unchecked"} for path in large},
        predicted(starter, *large),
    )


def test_a_trained_detector_gives_pythons_boxes(host, new_phone, tmp_path):
    bundle = tmp_path / "site"
    leafedge(
        "export", FIXTURES / "detector-run", "--target=web", "--precision=fp32", "--out", bundle
    )
    photos = FIXTURES / "detector/tests/photos"
    phone = new_phone().open(host(bundle).url)
    phone.pick(*photos.iterdir())
    expected, findings = predicted(bundle, photos), phone.findings()
    assert any(answer["boxes"] for answer in expected.values())
    for name, answer in expected.items():
        assert (findings[name]["status"], len(findings[name]["boxes"])) == (
            answer["status"],
            len(answer["boxes"]),
        )
        for found, box in zip(findings[name]["boxes"], answer["boxes"], strict=True):
            assert found["label"] == box["label"]
            assert [found["score"], *found["xyxy"]] == pytest.approx(
                [box["score"], *box["xyxy"]], rel=2e-3
            )


def test_an_imported_model_gives_pythons_answers(host, new_phone, tmp_path):
    """It stretches before it crops, and limits how far a large JPEG is reduced."""
    run, bundle = FIXTURES.with_name("additions-1") / "imported-run", tmp_path / "site"
    leafedge("export", run, "--target=web", "--precision=fp32", "--out", bundle)
    (photos := tmp_path / "photos").mkdir()
    for seed, size in enumerate([(96, 72), (301, 403), (500, 260), (1600, 1200)]):
        draw_leaf("bean/rust", "field", seed, size).save(photos / f"{seed}.jpg", quality=95)
    phone = new_phone().open(host(bundle).url)
    phone.pick(*photos.iterdir())
    expected, findings = predicted(bundle, photos), phone.findings()
    assert_agrees(findings, expected)
    for name, answer in expected.items():
        assert findings[name]["confidence"] == pytest.approx(answer["confidence"], abs=0.02)


def test_in_firefox(starter, field_photos, host, tmp_path):
    """Playwright drives only its own build of Firefox, so this uses Mozilla's driver."""
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    from marionette_driver import Wait
    from marionette_driver.errors import StaleElementException
    from marionette_driver.marionette import Marionette

    stored = Image.open(field_photos / "000.jpg").crop((0, 0, 256, 230))
    for turn in range(1, 9):
        (field_photos / f"turned-{turn}.jpg").write_bytes(encoded(stored, "JPEG", turn))
    prefs = {"media.navigator.streams.fake": True, "media.navigator.permission.disabled": True}
    prefs |= {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    prefs["browser.download.alwaysOpenPanel"] = False
    server, log = host(starter), str(tmp_path / "firefox.log")
    firefox = Marionette(
        bin=program, port=0, headless=True, prefs=prefs, gecko_log=log, startup_timeout=600
    )

    def shown(selector, text="", photos=0):
        def find(_):
            found = firefox.find_elements("css selector", selector)
            return next((each for each in found if each.is_displayed() and text in each.text), None)

        seconds = (PATIENCE_MS + photos * PER_PHOTO_MS) / 1000
        return Wait(firefox, seconds, 1, ignored_exceptions=StaleElementException).until(find)

    try:
        firefox.start_session()
        firefox.navigate(server.url)
        shown("body[data-offline=ready]")
        server.close()
        firefox.navigate("about:blank")  # its own refresh bypasses a service worker
        firefox.navigate(server.url)
        shown("#pick")
        paths = sorted(field_photos.iterdir())
        firefox.execute_script("document.getElementById('gallery-files').hidden = false")
        shown("#gallery-files").send_keys("\n".join(map(str, paths)))
        shown("#answer", "Photos:", len(paths))
        shown("#live").click()
        shown("#answer", "Cannot see well")  # its fake camera shows one colour
        shown("a[href='#history']").click()
        shown("#export").click()
        archive = wait_for(lambda: next(filter(is_zipfile, tmp_path.glob("*.zip")), None))
    finally:
        firefox.cleanup()
    assert_agrees(findings_in(archive), predicted(starter, field_photos))


def test_found_leaves_get_pythons_answers(shared, host, new_phone, made_once):
    command = ["export", "starter-small", "--leaves", "--target=web", "--precision=fp32", "--out"]
    bundle = made_once("bundles/web-leaves", lambda out: leafedge(*command, out))
    photos = sorted((shared / "scenes/strawberry").rglob("*.jpg"))[:8]
    photos += sorted((shared / "scenes/tomato-row").rglob("*.jpg"))[::40]  # which are upright
    photos += [shared / "leaves/phone-photos" / name for name in ("rotated.jpg", "12mp.jpg")]
    phone = new_phone().open(host(bundle).url)
    phone.pick(*photos)
    findings, same, count = phone.findings(), 0, 0
    for name, answer in predicted(bundle, *photos).items():
        # A finding's boxes are in its snapshot's pixels.
        scale = min(1, 1024 / max(Image.open(answer["image"]).size))
        for box in answer["boxes"]:
            count += 1
            same += any(
                found["xyxy"] == pytest.approx([scale * edge for edge in box["xyxy"]], abs=10)
                and (found["label"], found["reason_code"]) == (box["label"], box.get("reason_code"))
                for found in findings[name]["boxes"]
            )
    print(f"{same} of {count} leaves agree")
    assert same >= 0.9 * count > 30
