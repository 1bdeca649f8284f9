"""Models from the real export, against Python: in Chromium, and in Firefox if it is installed."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest
from browser.phone import Phone
from browser.sites import predicted
from commands import leafedge
from PIL import Image
from playwright.sync_api import sync_playwright
from ports.models import encoded

pytestmark = pytest.mark.full
FIXTURES = Path(__file__).parents[1] / "fixtures/version-1c"


@pytest.fixture(scope="module")
def starter(made_once):
    command = ["export", "starter-small", "--target", "web", "--precision", "fp32", "--out"]
    return made_once("bundles/web-starter", lambda out: leafedge(*command, out))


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


def test_in_firefox(starter, field_photos, host, tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    camera = {"media.navigator.streams.fake": True, "media.navigator.permission.disabled": True}
    upright = Image.open(field_photos / "000.jpg").crop((0, 0, 256, 230))
    for orientation in range(1, 9):
        (field_photos / f"turned-{orientation}.jpg").write_bytes(
            encoded(upright, "JPEG", orientation)
        )
    server = host(starter)
    with (
        sync_playwright() as playwright,
        # This channel drives a stock Firefox, by WebDriver BiDi.
        closing(
            playwright.firefox.launch(
                channel="moz-firefox", executable_path=program, firefox_user_prefs=camera
            )
        ) as browser,
        closing(Phone(browser, tmp_path)) as phone,
    ):
        phone.open(server.url).wait_until_saved()
        server.close()
        phone.open(server.url).page.set_input_files(
            "#gallery-files", sorted(field_photos.iterdir())
        )
        phone.wait_for("#answer", "Photos:")
        phone.check_screen("firefox")
        assert_agrees(phone.findings(), predicted(starter, field_photos))
        phone.tap("#live")
        phone.wait_for("#answer", "Cannot see well")  # its fake camera shows one colour
