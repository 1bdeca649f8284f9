"""The browser app in a field, in Chromium."""

import io
import json
import re
import shutil
from base64 import b64encode
from pathlib import Path

import numpy as np
import pytest
from browser.sites import predicted, republish, web_bundle
from commands import leafedge
from farms import leaves, saved
from field.camera.reviewer import classes_in
from field.camera.rigs import BLUE, GREEN, RED, picture
from imaging.test_profiles import display_p3
from PIL import Image
from ports.models import encoded, needing_batches, public
from runtime.test_leaves import pair

from leafedge import load
from leafedge.data.load import load_test_photos
from leafedge.data.options import DataOptions
from leafedge.formats.advice import ADVICE, ADVICE_FILE, Advice, LocalText
from leafedge.formats.bundle import read_bundle
from leafedge.imaging.decode import _TO_UPRIGHT
from leafedge.measuring.report.comparison import read_results

full = pytest.mark.full
HERE = {"latitude": -1.2921, "longitude": 36.8219, "accuracy": 8}


def photo(folder, colour, seed=0, **options):
    path = folder / f"{colour.rpartition('/')[2]}-{seed}.jpg"
    picture(colour, seed).save(path, **options)
    return path


def test_after_one_visit_it_answers_with_the_host_stopped(site, host, new_phone, tmp_path):
    server = host(site)
    phone = new_phone().open(server.url)
    phone.wait_until_saved()
    assert sum(path.endswith((".wasm", ".onnx")) for path in server.requests) == 2
    server.close()
    phone.open(server.url)
    assert "Bean: rust" in phone.pick(photo(tmp_path, RED), button="#take")
    assert "Not sure" in phone.pick(photo(tmp_path, "grey"))
    assert not phone.page.locator(".named").count() and not phone.text("#notices")
    expected = predicted(site, *tmp_path.glob("*.jpg"))
    findings = phone.findings()
    assert findings.keys() == expected.keys()
    for name, finding in findings.items():
        assert [finding[key] for key in ("status", "label", "confidence")] == [
            expected[name][key] for key in ("status", "label", "confidence")
        ]


@full
def test_photos_plants_and_the_history(site, host, new_phone, tmp_path):
    phone = new_phone(permissions=["geolocation"], geolocation=HERE, timezone_id="Africa/Nairobi")
    phone.open(host(site).url).check_screen("start")
    phone.go_to("history")
    phone.page.check("#with-position")
    phone.check_screen("history-empty")
    phone.go_to("diagnose")
    assert "Bean: rust" in phone.pick(photo(tmp_path, RED), button="#take")
    phone.check_screen("ok")
    assert "too dark" in phone.pick(photo(tmp_path, "black"))
    phone.check_screen("retake")
    assert "Try another leaf" in phone.pick(photo(tmp_path, "grey"))
    phone.check_screen("unsure")
    phone.go_to("entry")
    phone.page.select_option("#correction", BLUE)
    phone.wait_for("#entry-answer", "You marked it as bean: angular leaf spot")
    phone.check_screen("corrected")
    phone.tap("#back")

    exif = Image.Exif()
    exif[0x8825] = {1: "S", 2: (23, 33, 1.8), 3: "W", 4: (46, 37, 58.8)}
    exif[0x8769] = {0x9003: "2025:03:04 10:00:00", 0x9011: "-03:00"}
    tagged = photo(tmp_path, GREEN, exif=exif)
    assert "Photos: 2" in phone.pick(tagged, tmp_path / "grey-0.jpg")
    phone.check_screen("batch")

    phone.page.check("#together")
    phone.pick(photo(tmp_path, RED, 1), button="#take")
    assert re.search("Bean: rust.*Leaves: 2", phone.pick(photo(tmp_path, RED, 2)), re.DOTALL)
    phone.check_screen("plant")
    assert "leaves disagree" in phone.pick(*(photo(tmp_path, GREEN, n) for n in range(3, 9)))
    phone.tap("#next-plant")
    assert "looked only for: rust, angular leaf spot" in phone.pick(tmp_path / "healthy-3.jpg")
    (tmp_path / "empty.jpg").touch()
    lacking = phone.pick(tmp_path / "empty.jpg")
    assert re.search("may be sick.*Leaves: 1.*Left out: empty.jpg", lacking, re.DOTALL)

    phone.open(phone.page.url).go_to("history")
    assert "Photos on this phone: 12" in phone.text("#history-summary")
    phone.check_screen("history")
    findings = phone.findings()
    places = {n: (f["longitude"], f["latitude"]) for n, f in findings.items() if f.get("latitude")}
    here = HERE["longitude"], HERE["latitude"]
    assert places == {"rust-0.jpg": here, "rust-1.jpg": here, tagged.name: (-46.633, -23.5505)}
    assert findings[tagged.name]["time"] == "2025-03-04T13:00:00Z"
    assert findings["grey-0.jpg"]["reviewed_label"] == BLUE
    archive = phone.export()
    assert classes_in(archive) == {BLUE: 1}
    leafedge("survey", archive, "--out", tmp_path / "survey")
    assert RED in (tmp_path / "survey/survey.csv").read_text("utf-8")

    phone.go_to("history")
    phone.go_to("entry")
    phone.check_screen("entry")
    phone.tap("#delete")
    phone.wait_for("#history-summary", "11")
    phone.tap("#clear")
    phone.wait_for("#history-summary", "appear here")
    phone.go_to("more")
    phone.check_screen("more")


@full
def test_a_new_site_is_noticed_corrected_adapted_and_then_known(site, host, new_phone, tmp_path):
    server = host(site)
    phone = new_phone().open(server.url)
    truth = {}
    for number, colour in enumerate([RED] * 12 + [GREEN] * 12):
        (image,) = leaves(1, is_new=True, first=number, colour=colour)
        exif = Image.Exif()
        exif[0x8769] = {0x9003: f"2025:03:04 {number:02}:00:00"}
        image.save(path := tmp_path / f"{number:02}.jpg", quality=95, exif=exif)
        truth[path] = colour
    *first, last = truth
    assert "not checked yet" in phone.pick(first[0])
    phone.pick(*first[1:])
    assert "has not learned this place" in phone.pick(last)
    phone.check_screen("new-site")
    assert "Teach it: label 20 more" in phone.text("#answer")
    assert {(f["status"], f["site"]) for f in phone.findings().values()} == {("unsure", "new")}
    assert {each["site"] for each in predicted(site, *truth).values()} == {"new"}

    phone.go_to("teach")
    for label in (RED, GREEN):
        phone.label(label, *(path for path in truth if truth[path] == label))
    assert "No other disease" in phone.text("#teach-left")
    older = shutil.copytree(site, tmp_path / "older")
    (older / "app/core/bundle.js").write_text("// an earlier release, which knows no rules")
    leafedge("adapt", older, phone.export(), "--out", tmp_path / "adapted")
    server.folder = tmp_path / "adapted"
    phone.open(server.url).wait_for("#notices", "A new model is now in use")
    phone.go_to("history")
    phone.tap("#clear")
    phone.go_to("diagnose")
    later = saved(tmp_path / "later", leaves(20, is_new=True, first=500))
    phone.pick(*later.iterdir())
    expected = predicted(tmp_path / "adapted", later)
    for name, finding in phone.findings().items():
        assert finding["site"] == expected[name]["site"] == "known"
        assert (finding["status"], finding["label"]) == (expected[name]["status"], RED)
        assert finding["confidence"] == pytest.approx(expected[name]["confidence"], abs=2e-4)


@full
def test_a_long_history_at_a_known_site_does_not_hide_a_new_one(site, host, new_phone, tmp_path):
    phone = new_phone().open(host(site).url)
    phone.pick(*saved(tmp_path / "known", leaves(230)).iterdir())
    assert {each["site"] for each in phone.findings().values()} == {"known"}
    phone.pick(*saved(tmp_path / "new", leaves(25, is_new=True, first=1000)).iterdir())
    assert phone.text("#batch").count("Not sure") == 25
    statuses = [(each["site"], each["status"]) for each in phone.findings().values()]
    assert statuses.count(("known", "ok")) == 205  # 25 names were used twice


@full
def test_a_public_model_is_unsure_until_the_site_is_known_and_again_after_a_deletion(
    colours, host, new_phone, tmp_path
):
    trust = public(read_bundle(colours).model).trust
    phone = new_phone().open(host(web_bundle(colours, tmp_path / "site", trust=trust)).url)
    first, *rest = sorted(saved(tmp_path / "known", leaves(20)).iterdir())
    assert re.search("never been to this place.*may be bean: rust", phone.pick(first), re.DOTALL)
    phone.check_screen("not-adapted")
    phone.pick(*rest)
    assert {each["status"] for each in phone.findings().values()} == {"ok"}
    phone.go_to("history")
    phone.go_to("entry")
    phone.tap("#delete")
    phone.wait_for("#history-summary", "19")
    assert phone.text("#entries").count("Not sure") == 19


@full
def test_a_model_that_can_never_know_its_site_says_so(colours, host, new_phone, tmp_path):
    trust = needing_batches(read_bundle(colours).model).trust
    site = web_bundle(colours, tmp_path / "site", trust=trust)
    (site / "features.bin").unlink()
    republish(site)
    shown = new_phone().open(host(site).url).pick(*saved(tmp_path / "one", leaves(1)).iterdir())
    assert "Not sure" in shown and "exported again" in shown


@full
@pytest.mark.parametrize("tile", [None, 300])
def test_a_detector_gives_pythons_boxes_in_every_orientation(
    halves, host, new_phone, tmp_path, tile
):
    bundle = web_bundle(halves, tmp_path / "site", tile=tile)
    upright = picture(RED, size=(601, 403))
    upright.paste(picture(BLUE, size=(300, 403)), (301, 0))
    upright.paste(picture(GREEN, size=(200, 60)), (0, 0))  # so that no flip leaves the same scores
    (folder := tmp_path / "photos").mkdir()
    for orientation in range(1, 9):
        turn = _TO_UPRIGHT.get({6: 8, 8: 6}.get(orientation, orientation))
        stored = upright if turn is None else upright.transpose(turn)
        (folder / f"{orientation}.jpg").write_bytes(
            encoded(stored, "JPEG", orientation, quality=95)
        )
    phone = new_phone().open(host(bundle).url)
    phone.pick(*folder.iterdir())
    assert "Bean: angular leaf spot" in phone.pick(folder / "6.jpg")
    phone.check_screen(f"boxes-{tile}")
    expected, findings = predicted(bundle, folder), phone.findings()
    assert phone.page.locator("#stage rect").count() == len(expected["6.jpg"]["boxes"]) > 1
    for name, answer in expected.items():
        found, wanted = (
            sorted(a["boxes"], key=lambda b: b["xyxy"]) for a in (findings[name], answer)
        )
        assert [(b["label"], b["xyxy"]) for b in found] == [(b["label"], b["xyxy"]) for b in wanted]
        assert [b["score"] for b in found] == pytest.approx([b["score"] for b in wanted], abs=0.01)


@full
def test_a_classifier_sees_pythons_pixels_in_any_orientation_size_and_format(
    site, host, new_phone, tmp_path
):
    """The model's features are a thumbnail of its input."""
    rng = np.random.default_rng(0)
    patches = Image.fromarray(rng.integers(0, 256, (9, 12, 3), np.uint8))
    small, clear = patches.resize((101, 75)), patches.resize((101, 75)).convert("RGBA")
    clear.putalpha(Image.linear_gradient("L").resize(clear.size))
    files = {f"{n}.jpg": encoded(small, "JPEG", n) for n in range(1, 9)} | {
        "12-megapixels.jpg": encoded(patches.resize((4032, 3024)), "JPEG", 6),
        "wide-large.jpg": encoded(patches.resize((2048, 1536)), "JPEG", icc_profile=display_p3()),
        "odd-large.jpg": encoded(patches.resize((2001, 1503)), "JPEG", 7),
        "large.png": encoded(patches.resize((2000, 1600)), "PNG", compress_level=0),
        "progressive.jpg": encoded(small, "JPEG", progressive=True),
        "motion.jpg": encoded(small, "JPEG") + b"\0\0\0\x18ftypmp42" * 50,
        "grey.jpg": encoded(small.convert("L"), "JPEG"),
        "wide.jpg": encoded(small, "JPEG", icc_profile=display_p3()),
        "clear.png": encoded(clear, "PNG"),
        "photo.webp": encoded(small, "WEBP"),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    phone = new_phone().open(host(site).url)
    phone.pick(*(tmp_path / name for name in files))
    features = phone.page.evaluate(
        """import("./app/storage/history.js").then((history) => history.savedEntries())
        .then((all) => all.map((entry) => [entry.source, [...entry.prediction.features]]))"""
    )
    assert [name for name, _ in features] == list(files)
    for name, found in features:
        expected = load(site).predict(files[name]).features
        assert np.abs(found - expected).max() < 1.5, name
    # Camera frames take a faster way.
    for frame in map(patches.resize, [(1280, 720), (721, 1281), (240, 200)]):
        found = phone.page.evaluate(
            """async (png) => {
              window.model ??= await (await import("./app/storage/models.js")).startModel(() => {});
              const bitmap = await createImageBitmap(new Blob([Uint8Array.fromBase64(png)]));
              const answers = [new VideoFrame(bitmap, { timestamp: 0 }), bitmap].map((frame) =>
                model.worker.call("predictFrame", frame, {}));
              return (await Promise.all(answers)).map((each) => [...each.prediction.features]);
            }""",
            b64encode(encoded(frame, "PNG", compress_level=1)).decode(),
        )
        assert np.abs(found - load(site).predict(frame).features).max() < 1.5, frame.size


@full
def test_found_leaves_get_pythons_answers_on_photos_and_live(
    colours, halves, host, new_phone, tmp_path
):
    bundle = web_bundle(colours, tmp_path / "site", finder=halves)
    (folder := tmp_path / "photos").mkdir()
    for name, left, right, size in (
        ("sick", GREEN, RED, (300, 400)),
        ("large", GREEN, GREEN, (1024, 1536)),
        ("far", RED, RED, (8, 8)),
        ("mixed", BLUE, "grey", (200, 90)),
    ):
        pair(left, right, size).save(folder / f"{name}.jpg", quality=95)
    phone = new_phone(*camera_file(tmp_path / "camera.mjpeg", RED), permissions=["camera"])
    phone.open(host(bundle).url).check_screen("leaves-start")
    phone.pick(*folder.iterdir())
    assert re.search("rust.*1 found.*healthy.*1 found", phone.pick(folder / "sick.jpg"), re.DOTALL)
    phone.check_screen("leaves")
    assert "too small to judge" in phone.pick(folder / "far.jpg")
    phone.check_screen("leaves-far")
    findings = phone.findings()
    for path in folder.iterdir():
        found, wanted = findings[path.name], load(bundle).predict(path)
        assert [(each["status"], each["label"]) for each in (found, *found["boxes"])] == [
            (each.status, each.label) for each in (wanted, *wanted.boxes)
        ]
        assert found["confidence"] == pytest.approx(wanted.confidence, abs=0.01)
    phone.tap("#live")
    phone.wait_for("#answer", "2 found")
    assert phone.page.locator("#stage rect.sick").count() == 2
    phone.check_screen("leaves-live")


def camera_file(path, colour):
    """A video that Chromium's fake camera plays in a loop."""
    frame = io.BytesIO()
    picture(colour, size=(160, 90)).resize((1280, 720)).save(frame, "JPEG")
    path.write_bytes(frame.getvalue() * 2)
    return "--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={path}"


@full
@pytest.mark.parametrize("task", ["classify", "detect"])
def test_the_live_view(site, halves, host, new_phone, tmp_path, task):
    bundle = site if task == "classify" else web_bundle(halves, tmp_path / "site")
    phone = new_phone(*camera_file(tmp_path / "camera.mjpeg", RED), permissions=["camera"])
    phone.open(host(bundle).url).tap("#live")
    phone.wait_for("#answer .named", "bean: rust")
    assert phone.page.locator("#stage rect.box").count() == (2 if task == "detect" else 0)
    phone.check_screen(f"live-{task}")
    phone.page.evaluate("window.track = document.querySelector('video').srcObject.getTracks()[0]")
    phone.tap("#keep")
    phone.wait_for("#answer", "Confidence")
    assert phone.page.evaluate("track.readyState") == "ended"
    assert [each["label"] for each in phone.findings().values()] == [RED]

    phone.tap("#live")
    phone.wait_for("#answer .named", "bean: rust")
    phone.page.evaluate("document.querySelector('video').pause()")
    phone.wait_for("#notices", "The camera stopped")
    assert "rust" not in phone.text("#answer")


@full
@pytest.mark.parametrize("task", ["classify", "detect"])
def test_a_phones_result_is_reported_beside_this_machines(
    colours, halves, host, new_phone, tmp_path, task
):
    rows = ["filename,class,xmin,ymin,xmax,ymax"]
    for seed, (label, colour) in enumerate([(RED, RED), (GREEN, GREEN), (GREEN, BLUE)] * 3):
        (folder := tmp_path / "farm" / (label if task == "classify" else "")).mkdir(
            0o755, True, True
        )
        rows.append(f"{photo(folder, colour, seed).name},{label},0,0,48,64")
    if task == "detect":
        (tmp_path / "farm/boxes.csv").write_text("\n".join(rows))
    tests, _ = load_test_photos([str(tmp_path / "farm")], DataOptions(task=task))
    bundle = web_bundle(colours if task == "classify" else halves, tmp_path / "site", tests)
    phone = new_phone().open(host(bundle).url)
    phone.go_to("more")
    phone.go_to("measure")
    phone.page.fill("#phone-name", "The farm's <phone>")
    phone.page.check("#quick")
    phone.tap("#measure")
    assert ("6 of 9" if task == "classify" else "9 photos") in phone.text("#figures")
    phone.check_screen(f"measure-{task}")
    leafedge("bench", bundle, "--quick", "--out", tmp_path / "results")
    (own,) = read_results([tmp_path / "results"])
    (result,) = read_results([Path(shutil.copy(phone.save("#save-result"), tmp_path / "results"))])
    for key in ("regions", "answers", "model_sha256", "model_bytes", "origin", "min_score"):
        assert getattr(result, key) == getattr(own, key)
    assert result.latency.is_quick and result.latency.percentile(50) > 0
    printed = leafedge("report", tmp_path / "results", "--out", tmp_path / "report.html").stdout
    assert "The farm's <phone>" in printed and own.device["name"] in printed


def in_hebrew_letters(text):
    """A stand-in for a translation, in which any English that is left stands out."""
    return re.sub(
        r"\{\w+\}|[A-Za-z]", lambda m: m[0] if m[0][1:] else chr(0x5D0 + ord(m[0]) % 27), text
    )


@full
def test_a_language_written_right_to_left_with_local_names_and_advice(
    site, host, new_phone, tmp_path
):
    bundle = shutil.copytree(site, tmp_path / "site")
    languages = bundle / "app/languages"
    english = json.loads((languages / "en.json").read_text())
    english |= {f"name_{word}": word for word in ("bean", "angular_leaf_spot")}
    texts = {key: in_hebrew_letters(text) for key, text in english.items()} | {"direction": "rtl"}
    (languages / "he.json").write_text(json.dumps(texts, ensure_ascii=False), "utf-8-sig")
    (languages / "index.json").write_text('["en", "he"]')
    hebrew, swahili = (
        LocalText("חילדון", "שאלו את" + "\n" + "המדריך"),
        LocalText("Kutu", "<b>Uliza</b>"),
    )
    ADVICE.write(Advice({"he": {RED: hebrew}, "sw": {RED: swahili}}), bundle / ADVICE_FILE)
    republish(bundle)
    server = host(bundle)
    phone = new_phone(locale="he-IL").open(server.url)
    assert phone.page.get_attribute("html", "dir") == "rtl"

    def check(name):
        phone.check_screen(f"rtl-{name}")
        shown = phone.page.evaluate("document.body.innerText")
        assert not re.search("[A-Za-z]", re.sub("English|Kiswahili|\u2068.*?\u2069", "", shown))

    check("start")
    assert hebrew.name in phone.pick(photo(tmp_path, RED)) and hebrew.advice in phone.text(
        "#answer"
    )
    check("ok")
    pale = Image.blend(picture("grey"), picture(RED), 0.1)
    pale.save(tmp_path / "pale.png")
    assert hebrew.name in phone.pick(tmp_path / "pale.png") and "שאלו" not in phone.text("#answer")
    check("unsure")
    for screen in ("history", "entry", "teach", "more", "measure"):
        phone.go_to(screen)
        check(screen)

    phone.wait_until_saved()
    server.close()
    phone.go_to("more")
    with phone.page.expect_navigation():
        phone.page.select_option("#language", "sw")
    phone.go_to("diagnose")
    assert re.search("Kutu.*<b>Uliza</b>", phone.pick(photo(tmp_path, RED)), re.DOTALL)


@full
def test_the_crop_is_chosen_once(colours, host, new_phone, tmp_path):
    labels, tree = (RED, GREEN, "maize/rust"), {"bean": ("rust", "healthy"), "maize": ("rust",)}
    server = host(web_bundle(colours, tmp_path / "site", labels=labels, tree=tree))
    phone = new_phone().open(server.url)
    phone.check_screen("choose-crop")
    assert "maize: rust" in phone.pick(photo(tmp_path, BLUE)).lower()
    phone.page.select_option("#crop", "bean")
    assert "maize" not in phone.open(server.url).pick(photo(tmp_path, BLUE)).lower()
    assert phone.page.input_value("#crop") == "bean"
