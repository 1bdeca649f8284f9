"""Phones teach a model through `leafedge serve --inbox`, in Chromium."""

import shutil
from collections import Counter

import pytest
from browser.sites import served
from commands import leafedge
from farms import leaves, saved
from field.camera.rigs import GREEN, RED, wait_for
from field.serving.clients import call

from leafedge.field.scouting.names import clean_label
from leafedge.formats.folders import staged_folder
from leafedge.formats.review_labels import read_labels
from leafedge.formats.scouting import read_findings

pytestmark = pytest.mark.full


def go_offline(phone, url):
    phone.open(f"{url}?token=key").wait_until_saved()
    phone.page.wait_for_selector("#sending:not([hidden])", state="attached")
    phone.context.set_offline(True)
    return phone.open(f"{url}app/")


def name(phone, **names):
    phone.go_to("more")
    for key, value in names.items():
        phone.page.fill(f"#name-{key}", value)
    phone.tap("#save-names")


def teach(phone, crop, photos):
    """`photos` are by what the user types for their class. The crop is new to the model."""
    phone.add("#crop", crop)
    assert "Teach it: label 20 more" in phone.pick(*(p for each in photos.values() for p in each))
    phone.go_to("teach")
    for typed, paths in photos.items():
        phone.add("#teach-class", typed)
        phone.label(phone.page.input_value("#teach-class"), *paths)


def send_with_a_cut(phone, after):
    """The link fails once the server has stored one more photo, so its answer is lost."""
    phone.page.evaluate(
        """(after) => {
          const fetched = window.fetch;
          window.fetch = async (address, options) => {
            if (window.isCut) throw new TypeError("Failed to fetch");
            const reply = await fetched(address, options);
            window.isCut ||= options.method === "POST" && after-- <= 0;
            if (window.isCut) throw new TypeError("Failed to fetch");
            return reply;
          };
        }""",
        after,
    )
    phone.context.set_offline(False)
    wait_for(lambda: phone.page.evaluate("window.isCut"))
    phone.wait_for("#send-state", "cannot be reached")


def ask_to_send(phone):
    phone.go_to("history")
    phone.may_send = True
    phone.tap("#send")
    phone.wait_for("#send-state", "cannot be reached")


def take_new_model(phone, url):
    phone.open(url).wait_for("#notices", "A new model is now in use")


def test_a_phone_adds_a_crop_sends_it_once_and_gets_the_new_model(site, new_phone, tmp_path):
    bundle, inbox = tmp_path / "site", tmp_path / "inbox"
    with staged_folder(bundle, "bundle") as staging:
        shutil.copytree(site, staging, dirs_exist_ok=True)
    photos = {
        typed: sorted(saved(tmp_path / typed, leaves(10, True, first, colour=colour)).iterdir())
        for typed, first, colour in (("Healthy", 0, GREEN), ("Red Rot", 100, RED))
    }
    with served(bundle, "--inbox", inbox) as (url, _):
        phone = go_offline(new_phone(), url)
        teach(phone, "Sugar cane", photos)
        assert "No other disease" in phone.text("#teach-left")
        phone.label("sugar_cane/red_rot", last := photos["Red Rot"][0])
        assert phone.text("#teach-left") == "Still to label: 1"
        phone.check_screen("teach")
        phone.label("sugar_cane/red_rot", last)

        link = phone.page.locator("#grid a").nth(12)
        link.scroll_into_view_if_needed()
        place = phone.page.evaluate("scrollY")
        link.click()
        phone.page.click("#back")
        phone.page.wait_for_selector("#screen-teach")
        assert phone.page.evaluate("scrollY") == place > 0

        name(phone, farm="Kilima", plot="North", scout="Asha")
        ask_to_send(phone)
        phone.check_screen("unsent")
        send_with_a_cut(phone, 9)
        assert len(list(read_findings(inbox))) == 10 and "11" in phone.text("#send-state")
        phone.open(url).go_to("history")
        phone.wait_for("#send-state", "Everything is sent")
        assert Counter(read_labels(inbox).values()) == {
            "sugarcane/healthy": 10,
            "sugarcane/red_rot": 10,
        }
        assert "Kilima, North, Asha: 20" in leafedge("log", inbox).stdout
        assert "Kilima: North" in leafedge("survey", inbox, "--out", tmp_path / "survey").stdout

        leafedge("adapt", bundle, inbox, "--out", bundle)
        take_new_model(phone, url)
        phone.may_send = False  # the tap on Send was for the earlier photos
        assert phone.page.input_value("#crop") == "sugarcane"
        later = saved(tmp_path / "later", leaves(1, True, 500, colour=RED))
        assert "Sugarcane: red rot" in phone.pick(*later.iterdir())
        phone.go_to("history")
        phone.page.wait_for_timeout(2500)
        assert phone.text("#send-state").strip() == "Not sent yet: 1."
        phone.may_send = True
        phone.page.check("#send-always")
        phone.wait_for("#send-state", "Everything is sent")
        port = int(url.split(":")[2].rstrip("/"))
        wait_for(lambda: "sugarcane" in call(port, "/model?token=key").json["crops"])


def test_two_phones_teach_the_starter_sugarcane(starter, shared, new_phone, tmp_path):
    bundle, inbox = shutil.copytree(starter, tmp_path / "site"), tmp_path / "inbox"
    lessons, truth = [{}, {}], {}
    for folder in sorted((shared / "farms/sugarcane-india").iterdir()):
        paths = sorted(folder.iterdir())  # their names are checksums, so the order is random
        lessons[0][folder.name], lessons[1][folder.name] = paths[:10], paths[10:20]
        truth |= dict.fromkeys(paths[20:], clean_label(f"sugarcane/{folder.name}"))
    others = sorted(truth, key=lambda path: path.name)
    with served(bundle, "--inbox", inbox) as (url, _):
        phones = [go_offline(new_phone(), url) for _ in lessons]
        for phone, photos in zip(phones, lessons, strict=True):
            teach(phone, "Sugarcane", photos)
            phone.check_screen("teach-sugarcane")
            ask_to_send(phone)
        send_with_a_cut(phones[0], 25)
        phones[0].open(url).go_to("history")
        phones[1].context.set_offline(False)
        for phone in phones:
            phone.wait_for("#send-state", "Everything is sent")
        assert len(list(read_findings(inbox))) == len(read_labels(inbox)) == 100

        leafedge("adapt", bundle, inbox, "--out", bundle)
        for number, phone in enumerate(phones):
            take_new_model(phone, url)
            phone.pick(*(own := others[number::2]))
            findings = phone.findings()
            sure = [path for path in own if findings[path.name]["status"] == "ok"]
            right = [p for p in sure if findings[p.name]["label"] == truth[p]]
            print(f"phone {number + 1}: {len(sure)} of {len(own)} ok, and {len(right)} right")
            assert len(sure) >= len(own) / 2 and len(right) >= 0.88 * len(sure)
