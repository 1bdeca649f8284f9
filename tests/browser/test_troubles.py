"""What goes wrong on a phone, in Chromium. Each fault gets its message, and nothing is lost."""

import json
import re
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from browser.phone import PLAIN_HOST, SMALL
from browser.sites import republish, web_bundle
from field.camera.rigs import BLUE, RED, picture
from PIL import Image
from ports.models import encoded, public

from leafedge.field.server.server import Server
from leafedge.field.serving.app_files import app_routes
from leafedge.formats.bundle import read_bundle
from leafedge.formats.rules import Rule

pytestmark = pytest.mark.full
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def rust(tmp_path):
    picture(RED).save(tmp_path / "rust.jpg")
    return tmp_path / "rust.jpg"


@pytest.fixture
def copy(site, tmp_path):
    return shutil.copytree(site, tmp_path / "site")


def test_files_that_are_no_whole_photo(site, host, new_phone, rust, tmp_path):
    jpeg, png = (encoded(picture(RED, size=(400, 300)), kind) for kind in ("JPEG", "PNG"))
    size_at = jpeg.index(b"\xff\xc0") + 5
    phone = new_phone().open(host(site).url)
    for content, message in (
        (b"", "not a photo"),
        (b"%PDF-1.7 an invoice", "not a photo"),
        (png[: len(png) // 2], "photo"),
        (jpeg[: len(jpeg) // 2], "Part of the photo is missing"),
        (jpeg[: len(jpeg) // 2].ljust(len(jpeg), b"\0"), "Part of the photo is missing"),
        (jpeg[:size_at] + b"\x40\0\x40\0" + jpeg[size_at + 4 :], "too large"),
    ):
        (tmp_path / "<i>.jpg").write_bytes(content)
        phone.pick(rust)
        assert "rust" not in phone.pick(tmp_path / "<i>.jpg")
        assert "<i>.jpg was not diagnosed" in phone.text("#notices")
        assert message in phone.text("#notices")
    phone.check_screen("no-photo")
    assert "rust" in phone.pick(tmp_path / "<i>.jpg", rust)
    phone.page.check("#together")
    assert "Left out: <i>.jpg" in phone.pick(tmp_path / "<i>.jpg", rust)
    assert list(phone.findings()) == ["rust.jpg"]


def test_a_refused_camera_and_position(site, host, new_phone):
    phone = new_phone("--use-fake-device-for-media-stream", "--deny-permission-prompts")
    phone.open(host(site).url).tap("#live")
    phone.wait_for("#notices", "The camera is not allowed")
    phone.check_screen("camera-refused")
    phone.go_to("history")
    phone.tap("#with-position")
    phone.wait_for("#notices", "The position is not allowed")
    assert not phone.page.is_checked("#with-position")


def test_full_storage(site, host, new_phone, rust, tmp_path):
    server, phone = host(site), new_phone()
    quota = {"origin": f"http://127.0.0.1:{server.port}", "quotaSize": 100_000}
    phone.context.new_cdp_session(phone.page).send("Storage.overrideQuotaForOrigin", quota)
    phone.open(server.url).wait_for("#notices", "could not be saved for use without a network")
    noise = (
        np.random.default_rng(0).integers(0, 60, (64, 64, 3), np.uint8).repeat(9, 0).repeat(9, 1)
    )
    Image.fromarray(noise + np.uint8([150, 30, 30])).save(tmp_path / "large.png")
    assert "Bean: rust" in phone.pick(tmp_path / "large.png")
    assert "not saved in the history. The phone's storage is full" in phone.text("#notices")
    phone.check_screen("storage-full")


def test_a_broken_download_goes_on_where_it_stopped(site, host, new_phone, rust):
    server = host(site)
    server.cut = {"features.bin"}
    phone = new_phone().open(server.url)
    assert "did not arrive whole" in phone.text("#notices")
    phone.check_screen("broken-download")
    server.cut = set()
    held = []
    phone.page.route("**/features.bin", lambda route: held.append(route))
    phone.page.click("#retry")
    phone.wait_for("#loading-step", "Loading: 99%")
    phone.check_screen("loading")
    held[0].continue_()
    phone.settle()
    assert "Bean: rust" in phone.pick(rust) and not phone.text("#notices")
    assert sum(path.endswith(".wasm") for path in server.requests) == 1


def test_a_new_model_replaces_the_old_only_when_whole_and_tested(copy, host, new_phone, rust):
    server = host(copy)
    phone = new_phone().open(server.url)
    phone.wait_until_saved()
    old, golden = read_bundle(copy), (copy / "golden.bin").read_bytes()
    rules = dict.fromkeys(old.model.labels, Rule("never_sure", "never_sure"))
    never_sure = replace(old.model, trust=replace(old.model.trust, rules=rules))
    for content, cut, message in (
        (golden + b"new!", {"golden.bin"}, "did not arrive whole"),
        (bytes(len(golden)), set(), "failed its check"),
    ):
        (copy / "golden.bin").write_bytes(content)
        republish(copy, model=never_sure)
        server.cut = cut
        phone.open(server.url).wait_for("#notices", message)
        assert "old one is still in use" in phone.text("#notices")
        assert "Bean: rust" in phone.pick(rust)
    phone.check_screen("update-failed")
    (copy / "golden.bin").write_bytes(golden + b"new!")
    republish(copy)
    phone.open(server.url).wait_for("#notices", "A new model is now in use")
    assert "not accurate enough" in phone.pick(rust)
    server.close()
    assert "not accurate enough" in phone.open(server.url).pick(rust)


def test_fp32_stands_in_for_a_variant_that_fails_here(copy, host, new_phone, rust):
    (good,) = read_bundle(copy).variants
    (copy / "broken.onnx").write_bytes(b"not a model")
    broken = replace(good, precision="int8", files=("broken.onnx",))
    republish(copy, variants=(broken,))
    server = host(copy)
    phone = new_phone().open(server.url)
    assert "cannot run here" in phone.text("#notices")
    republish(copy, variants=(broken, good))
    assert "Bean: rust" in phone.open(server.url).pick(rust)


def test_serve_hosts_it_over_plain_http_with_a_token(site, new_phone, rust):
    with closing(Server("0", app_routes(site), "s;cret", is_api=True)) as server:
        phone = new_phone().open(f"http://{PLAIN_HOST}:{server.port}/?token=s%3Bcret")
        assert not phone.page.evaluate("isSecureContext")
        assert "Bean: rust" in phone.pick(rust, button="#take") and not phone.text("#notices")
        phone.tap("#live")
        phone.wait_for("#notices", "starts with https")
        assert list(phone.findings()) == ["rust.jpg"]


def test_a_mistyped_language_file_is_named(copy, host, new_phone):
    (copy / "app/languages/index.json").write_text('["en", "sw"]')
    (copy / "app/languages/sw.json").write_text('{"gallery": "Picha",}')
    phone = new_phone(locale="sw").open(host(copy).url)
    assert "sw.json" in phone.text("#notices") and phone.text("#pick") == "Gallery"
    phone.wait_until_saved()


def test_every_address_of_serve_opens_the_app_offline(site, new_phone, rust):
    with closing(Server("0", app_routes(site), "key", is_api=True)) as server:
        phone = new_phone().open(f"{server.url}?token=key")
        phone.wait_until_saved()
        (cookie,) = phone.context.cookies()
        assert cookie["expires"] > 0  # or it would end with the browser's session
    for path in ("?token=key", "", "app", "app/"):
        assert "Bean: rust" in phone.open(server.url + path).pick(rust)


def test_an_iphone_is_told_once_to_open_its_home_screen_app_online(site, host, new_phone):
    server, phone = host(site), new_phone()
    phone.context.add_init_script("navigator.standalone = false")
    phone.open(server.url).wait_for("#notices", "open it there once while you have a network")
    phone.check_screen("iphone")
    phone.open(server.url).wait_until_saved()
    phone.go_to("more")
    assert "open it there once" in phone.text("#offline-state") and not phone.text("#notices")


def test_a_lost_photo_and_a_cut_batch_are_noticed(site, host, new_phone, rust, tmp_path):
    server, phone = host(site), new_phone("--use-fake-device-for-media-stream")
    phone.context.grant_permissions(["camera"])
    phone.open(server.url).pick(rust, button="#take")
    assert not phone.open(server.url).text("#notices")
    with phone.page.expect_file_chooser():
        phone.page.click("#take")
    phone.open(server.url).wait_for("#notices", "that photo is lost")
    phone.check_screen("photo-lost")
    phone.tap("#notices .offer")
    phone.page.wait_for_selector("#stage video")

    phone.open(server.url).page.evaluate(
        """() => {
          const post = Worker.prototype.postMessage;
          Worker.prototype.postMessage = function (message, ...rest) {
            if (message.values[0]?.name !== "1.jpg") post.call(this, message, ...rest);
          };
        }"""
    )
    photos = [shutil.copy(rust, tmp_path / f"{number}.jpg") for number in range(3)]
    phone.page.set_input_files("#gallery-files", photos)
    phone.wait_for("#answer", "photo 2 of 3")
    phone.open(server.url).wait_for("#notices", "still to diagnose: 2")
    assert not phone.open(server.url).text("#notices")


def test_an_answer_follows_its_correction_and_its_deletion(site, host, new_phone, rust):
    phone = new_phone().open(host(site).url)
    phone.pick(rust)
    phone.go_to("entry")
    phone.page.select_option("#correction", BLUE)
    phone.wait_for("#entry-answer", "You marked")
    phone.go_to("diagnose")
    assert phone.text("#answer h2") == "You marked it as bean: angular leaf spot"
    phone.go_to("entry")
    phone.tap("#delete")
    phone.wait_for("#history-summary", "appear here")
    phone.go_to("diagnose")
    assert "rust" not in phone.text("#answer") and phone.page.is_hidden("#stage")


def test_no_button_covers_a_warning_on_a_small_screen(colours, host, new_phone, rust, tmp_path):
    trust = public(read_bundle(colours).model).trust
    phone = new_phone().open(host(web_bundle(colours, tmp_path / "site", trust=trust)).url)
    assert "do not act" in phone.pick(rust)
    for size in (SMALL, {"width": 360, "height": 560}):
        phone.page.set_viewport_size(size)
        answer, controls = (phone.page.locator(s).bounding_box() for s in ("#answer", ".controls"))
        assert answer["y"] + answer["height"] <= min(controls["y"], size["height"])


def test_a_double_tap_exports_once_and_measures_a_full_size_photo_once(site, host, new_phone, rust):
    phone = new_phone().open(host(site).url)
    phone.pick(rust)
    phone.page.evaluate(
        """() => {
          window.saved = [];
          HTMLAnchorElement.prototype.click = function () { saved.push(this.download); };
          window.locks = 0;
          navigator.wakeLock.request = async () => { locks++; };
        }"""
    )
    tap_twice = "(button) => { button.click(); button.click(); }"
    phone.go_to("history")
    phone.page.eval_on_selector("#export", tap_twice)
    phone.settle()
    phone.go_to("more")
    phone.go_to("measure")
    phone.page.check("#quick")
    phone.page.eval_on_selector("#measure", tap_twice)
    phone.settle()
    assert phone.page.evaluate("[saved.length, locks]") == [1, 1]
    assert re.search(r"12-megapixel photo: [1-9].*live view: \d", phone.text("#figures"), re.DOTALL)
    phone.page.evaluate("delete HTMLAnchorElement.prototype.click")
    assert '"megapixels":12,' in phone.save("#save-result").read_text()


def test_a_sign_in_page_is_not_a_failed_update(copy, host, new_phone, rust):
    server = host(copy)
    phone = new_phone().open(server.url)
    phone.wait_until_saved()
    (copy / "bundle.json").write_text("<h1>Sign in to this Wi-Fi</h1>")
    with phone.page.expect_response("**/bundle.json"):
        phone.open(server.url)
    assert "Bean: rust" in phone.pick(rust) and not phone.text("#notices")


def test_a_history_that_the_released_app_stored_opens_whole(site, host, new_phone):
    """Each record has what that app stored, and the finding that `log` read from its export."""
    records = json.loads((FIXTURES / "browser-history-1.json").read_text())
    server, phone = host(site), new_phone()
    phone.open(server.url).page.evaluate(
        """async (records) => {
          const { openDB } = await import("./app/vendor/idb.js");
          const database = await openDB(`leafedge ${location.href}`, 1);
          for (const { entry, snapshot, thumbnail } of records) {
            entry.prediction.features = Float32Array.from(entry.prediction.features);
            await database.put("entries", entry, entry.id);
            await database.put("snapshots", Uint8Array.fromBase64(snapshot).buffer, entry.id);
            await database.put("thumbnails", Uint8Array.fromBase64(thumbnail).buffer, entry.id);
          }
        }""",
        records,
    )
    findings = phone.open(server.url).findings()
    for logged in (record["logged"] for record in records):
        kept = {key: value for key, value in logged.items() if value is not None}
        assert kept.items() <= findings[logged["source"]].items()
    phone.go_to("teach")
    assert phone.page.locator("#grid span").all_inner_texts() == ["angular leaf spot", "No label"]
