"""A person with the app, in Chromium on a screen of 360x740."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from commands import leafedge
from playwright.sync_api import expect

from leafedge.exporting.browser.packages import Package, unpack
from leafedge.formats.files import sha256_of

WIDTH, HEIGHT = 360, 740
SMALL = {"width": 320, "height": 568}
PATIENCE_MS, PER_PHOTO_MS = 120_000, 3000
PLAIN_HOST = "farm-pc.test"  # this machine, but not trusted as localhost is
AXE = Package(
    "axe-core",
    "4.14.1",
    "FHfa+lmNjQZfJz1q8wKqIDwC6DExcHt/pkjNQb09a3NPjCKg2rhu5qb2S4r76ASyFNNtuFooJpZe37OgudVGtQ==",
    {"axe.min.js": "axe.js"},
)


def launch(playwright, *flags):
    names = f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    return program and playwright.chromium.launch(executable_path=program, args=[names, *flags])


def findings_in(archive):
    """By the photo's name, as `leafedge log` reads an exported history."""
    lines = leafedge("log", archive, "--json").stdout.splitlines()
    return {each["source"]: each for each in map(json.loads, lines)}


class Phone:
    def __init__(self, browser, folder, **options):
        screen = {"viewport": {"width": WIDTH, "height": HEIGHT}, "is_mobile": True}
        self.context, self._folder = browser.new_context(**screen, **options), folder
        self.context.set_default_timeout(PATIENCE_MS)
        self.page, self.faults, self._origin = self.context.new_page(), [], None
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("dialog", lambda dialog: dialog.accept(self.typed))
        self.typed, self.may_send = "", False  # for a prompt, and whether the user has asked to
        self.context.on("request", self._check_request)

    def _check_request(self, request):
        address = urlsplit(request.url.removeprefix("blob:"))
        is_allowed = request.method == "GET" or (self.may_send and address.path == "/app/inbox")
        if address.netloc != self._origin or not is_allowed:
            self.faults.append(f"{request.method} {request.url}")

    def close(self):
        self.context.close()
        assert not self.faults

    def open(self, url):
        self._origin = urlsplit(url).netloc
        self.page.goto("about:blank")
        self.page.goto(url)
        self.settle()
        return self

    def settle(self, photos=0):
        patience = PATIENCE_MS + photos * PER_PHOTO_MS
        self.page.wait_for_selector("body[aria-busy=false]", timeout=patience)

    def wait_for(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text, timeout=PATIENCE_MS)

    def wait_until_saved(self):
        self.page.wait_for_selector("body[data-offline=ready]")

    def text(self, selector):
        return self.page.inner_text(selector)

    def tap(self, selector):
        self.page.click(selector)
        self.settle()

    def go_to(self, screen):
        self.page.click(f"a[href^='#{screen}']:visible >> nth=0")
        self.page.wait_for_selector(f"#screen-{screen}")
        self.settle()

    def pick(self, *photos, button="#pick"):
        """Returns the answer as it is worded."""
        with self.page.expect_file_chooser() as chooser:
            self.page.click(button)
        chooser.value.set_files(photos)
        self.settle(len(photos))
        return self.text("#answer")

    def add(self, select, name):
        """A crop or a disease, which is typed."""
        self.typed = name
        self.page.select_option(select, "+")
        self.settle()

    def label(self, label, *photos):
        """In the grid, where the class must be on offer."""
        self.page.select_option("#teach-class", label)
        for photo in photos:
            self.tap(f"#grid li:has(a[href='#entry/{sha256_of(photo)}']) button")

    def save(self, button):
        with self.page.expect_download() as download:
            self.page.click(button)
        path = Path(tempfile.mkdtemp(dir=self._folder)) / download.value.suggested_filename
        download.value.save_as(path)
        return path

    def export(self):
        self.go_to("history")
        archive = self.save("#export")
        self.go_to("diagnose")
        return archive

    def findings(self):
        return findings_in(self.export())

    def check_screen(self, name):
        """It fits, suits a thumb and passes axe-core. $SCREENSHOTS names a folder for pictures."""
        for size in (SMALL, {"width": WIDTH, "height": HEIGHT}):
            self.page.set_viewport_size(size)
            if folder := os.environ.get("SCREENSHOTS"):
                self.page.screenshot(path=Path(folder) / f"{size['width']}-{name}.png")
            assert self.page.evaluate("document.documentElement.scrollWidth") <= size["width"]
            heights = self.page.locator(":is(a, button, select, label):visible").evaluate_all(
                "(all) => all.map((each) => each.offsetHeight)"
            )
            assert min(heights, default=48) >= 48
        if not (self._folder / "axe.js").exists():
            unpack(AXE, self._folder)
        self.page.evaluate((self._folder / "axe.js").read_text("utf-8"))
        violations = self.page.evaluate("axe.run()")["violations"]
        assert not [(each["id"], each["nodes"][0]["html"]) for each in violations], name
