"""The review page in Chromium, on a phone's screen."""

import pytest
from field.camera.reviewer import classes_in
from field.camera.rigs import BLUE, GREEN, RED, answers, colour_bundle, write_photos
from playwright.sync_api import expect

from leafedge.formats.review_labels import read_labels

WIDTH, HEIGHT = 360, 640


@pytest.fixture
def phone(page):
    page.set_viewport_size({"width": WIDTH, "height": HEIGHT})
    return page


def settle(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false", timeout=60_000)


def visit(page, reviewer):
    page.goto(reviewer.server.url)
    settle(page)


def tap(page, selector):
    page.click(selector)
    settle(page)


def name_on(page):
    return page.inner_text("#details")


def assert_fits(page):
    """Nothing runs off the side, and each control is big enough for a thumb."""
    for control in page.locator("button:visible, select:visible, input:visible").all():
        box = control.bounding_box()
        assert box["height"] >= 48 and box["x"] >= 0 and box["x"] + box["width"] <= WIDTH
    assert page.evaluate("document.documentElement.scrollHeight") <= HEIGHT


def test_one_tap_accepts_picks_or_skips_and_each_is_undone(
    phone, classifier, tmp_path, start_review
):
    truth = {"000.jpg": RED, "001.jpg": GREEN, "002.jpg": BLUE}
    photos = write_photos(tmp_path / "photos", truth.values())
    visit(phone, start_review(photos, classifier))
    assert_fits(phone)
    assert phone.evaluate("document.images[0].naturalWidth") == 96
    first = name_on(phone)
    tap(phone, "#accept")
    assert read_labels(photos) == {first: truth[first]}
    second = name_on(phone)
    other = truth[first]
    tap(phone, f"#classes [value='{other}']")
    third = name_on(phone)
    tap(phone, "#skip")
    assert read_labels(photos) == {first: truth[first], second: other}
    expect(phone.locator("#progress")).to_have_text("2 labelled, 0 left")
    expect(phone.locator("#finished")).to_contain_text("leafedge adapt")

    phone.reload()
    settle(phone)
    for name in (third, second, first):
        tap(phone, "#undo")
        assert name_on(phone) == name
    assert not read_labels(photos) and phone.is_disabled("#undo")


def test_a_double_tap_labels_one_photo(phone, classifier, tmp_path, start_review):
    photos = write_photos(tmp_path / "photos", [RED] * 3)
    visit(phone, start_review(photos, classifier))
    tap(phone, "#accept")
    phone.dispatch_event("#accept", "click", {"detail": 2})
    settle(phone)
    assert len(read_labels(photos)) == 1


def test_a_new_crop_is_added_without_a_model_and_with_a_token(
    phone, tmp_path, start_review, only_loopback
):
    photos = write_photos(tmp_path / "photos", [RED, GREEN, BLUE])
    server = start_review(photos, listen="0.0.0.0:8001").server
    phone.goto(f"http://127.0.0.1:{server.port}/?token={server.token}")
    settle(phone)
    assert phone.is_hidden("#accept") and phone.evaluate("document.images[0].naturalWidth")
    for disease, message in (("???", "Not saved"), ("Leaf Curl", "Saved: leaf curl (enset)")):
        phone.click("#add")
        assert_fits(phone)
        phone.fill("#new-crop", "Enset")
        phone.fill("#new-disease", disease)
        phone.keyboard.press("Enter")
        expect(phone.locator("#message")).to_contain_text(message)
        settle(phone)
    tap(phone, "#classes [value='enset/healthy']")
    tap(phone, "#classes [value='enset/leaf_curl']")
    assert classes_in(photos) == {"enset/leaf_curl": 2, "enset/healthy": 1}


def test_a_wrong_ok_is_found_and_corrected_and_names_stay_text(phone, tmp_path, start_review):
    html = "bean/<img src=x onerror=alert(1)><b>" + "long" * 12
    bundle, log = colour_bundle(tmp_path / "bundle", (html, GREEN, BLUE)), tmp_path / "log"
    answers(bundle, "--source", write_photos(tmp_path / "p", [RED] + ["grey"] * 31), "--log", log)
    visit(phone, start_review(log))
    tap(phone, "#browse")
    tap(phone, "#more")
    expect(phone.locator("#thumbnails button")).to_have_count(32)
    phone.select_option("#filter", "ok")
    expect(phone.locator("#thumbnails button")).to_have_count(1)
    settle(phone)
    tap(phone, "#thumbnails button")
    expect(phone.locator("#history")).to_contain_text("Logged as ok: <img src=x")
    assert_fits(phone)
    assert phone.locator("b").count() == 0
    tap(phone, f"#classes [value='{GREEN}']")
    expect(phone.locator("#thumbnails")).to_contain_text("healthy (bean)")
    assert classes_in(log) == {GREEN: 1}


def test_a_label_that_was_not_saved_stays_on_the_screen(phone, classifier, tmp_path, start_review):
    reviewer = start_review(write_photos(tmp_path / "photos", [RED, GREEN]), classifier)
    visit(phone, reviewer)
    name = name_on(phone)
    reviewer.close()
    tap(phone, "#accept")
    expect(phone.locator("#message")).to_contain_text("Not saved")
    assert name_on(phone) == name and phone.is_disabled("#undo")
