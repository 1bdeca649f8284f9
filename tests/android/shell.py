"""The Android app's own Java, under Robolectric, around its page in Chromium.

Phone.java is the other half. Run as a program, this does what `am instrument` does with a job.
"""

import json
import subprocess
import sys
from base64 import b64decode
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from browser.phone import Phone, launch

BUILT = Path(__file__).parents[2] / "android/build/check"
# What Android adds to the page: the bridge, and a say in whether it may use the camera.
WEB_VIEW = """
window.leafedgeShell = { post: (text) => void askJava("call", { text }) };
const { mediaDevices } = navigator;
const open = mediaDevices?.getUserMedia.bind(mediaDevices);
if (open) mediaDevices.getUserMedia = async (wanted) => {
  if ((await askJava("camera", {})).granted) return open(wanted);
  throw new DOMException("", "NotAllowedError");
};
"""


class Android(Phone):
    def __init__(self, browser, folder, sdk=35):
        super().__init__(browser, folder)
        self.events, self._errors = [], folder / "java.log"
        with self._errors.open("w") as errors:
            self._java = subprocess.Popen(
                [
                    *("java", f"@{BUILT / 'java.args'}", f"-Drobolectric.enabledSdks={sdk}"),
                    *("org.junit.runner.JUnitCore", "org.leafedge.app.Phone"),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
            )
        self.storage = Path(self.order("locate")["storage"])
        self.context.route("**", self._serve)
        self.context.expose_function("askJava", self._from_page)
        self.context.add_init_script(WEB_VIEW)

    def close(self):
        try:
            super().close()
        finally:
            self._java.communicate()

    def order(self, what, **values):
        """Returns the last event of each kind that it caused."""
        print(json.dumps({"do": what, **values}), file=self._java.stdin, flush=True)
        printed = []
        for line in self._java.stdout:
            if line.startswith("events "):
                break
            printed.append(line)
            if line.startswith("Time: "):  # JUnit is about to say what went wrong
                self._java.stdin.close()
        else:
            raise AssertionError("".join(printed) + self._errors.read_text())
        events = json.loads(line.removeprefix("events "))
        self.events += [event for event in events if event[0] not in ("body", "script")]
        for kind, value in events:
            if kind == "script":
                self.page.evaluate(f"() => void ({value})")
        return dict(events)

    def start(self, order="start", **values):
        url = self.order(order, **values)["load"]
        self._origin = urlsplit(url).netloc
        self.page.goto("about:blank")
        self.page.goto(url)

    def choose(self, button, action, *files):
        """Taps a button that starts one of Android's pickers, and picks these in it."""
        self.events.clear()
        self.page.locator(button).click()
        while ["intent", f"android.intent.action.{action}"] not in self.events:
            assert self.page.get_attribute("body", "aria-busy") == "true", self.text("#notices")
        self.order("pick", files=[str(file) for file in files])
        self.settle()

    def import_model(self, *archive):
        self.choose("button:text('Import model'):visible", "OPEN_DOCUMENT", *archive)
        return self.text("#notices")

    def save(self, button):
        self.choose(button, "CREATE_DOCUMENT", path := self._folder / "saved.zip")
        return path

    def pick(self, *photos, button="#pick"):
        with self.page.expect_file_chooser() as opened:
            self.page.click(button)
        chooser = opened.value
        is_camera = chooser.element.get_attribute("capture") is not None
        answer = self.order("choose", multiple=chooser.is_multiple(), capture=is_camera)
        if "intent" in answer:
            answer = self.order("pick", files=[str(photo) for photo in photos])
        files = [
            {"name": name, "mimeType": "image/jpeg", "buffer": b64decode(content)}
            for name, content in answer["chosen"]
        ]
        chooser.set_files(files)
        self.settle(len(photos))
        return self.text("#answer")

    def _from_page(self, what, values):
        return self.order(what, object="leafedgeShell", method="post", **values)

    def _serve(self, route):
        reply = self.order("get", url=route.request.url)
        if "status" not in reply:
            return route.abort()  # the app has no network
        body = b64decode(reply["body"])
        return route.fulfill(status=reply["status"], content_type=reply["type"], body=body)


def instrument(job):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, closing(Android(launch(playwright), job.parent)) as phone:
        phone.start("bench", job=str(job))
        while not any(str(value).startswith("INSTRUMENTATION_CODE") for _, value in phone.events):
            assert not phone.faults, phone.faults
            phone.page.wait_for_timeout(50)
        print(*(value for kind, value in phone.events if kind == "printed"), sep="\n")


if __name__ == "__main__":
    instrument(Path(sys.argv[1]))
