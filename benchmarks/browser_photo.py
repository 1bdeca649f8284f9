"""The browser app's time from a chosen photo to its answer on the screen, on one core.

python benchmarks/browser_photo.py PHOTO BUNDLE [BUNDLE ...]

Each BUNDLE comes from `leafedge export --target web`, for example by two releases. They take turns,
in Chromium. The time includes storing the photo in the history. It needs Linux.
On a busy machine, trust the CPU time.
"""

import os
import shutil
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import mean

from playwright.sync_api import sync_playwright

from leafedge._support.machine import describe_machine
from leafedge.field.server.server import Server
from leafedge.field.serving.app_files import app_routes

ROUNDS, WARM_UP = 21, 3
ANSWER = """() => new Promise((resolve) => {
  const input = document.getElementById("gallery-files");
  const chosen = new DataTransfer();
  chosen.items.add(document.getElementById("held").files[0]);
  input.files = chosen.files;
  const start = performance.now();
  const observer = new MutationObserver(() => {
    if (!document.querySelector("#answer [data-status]")) return;
    observer.disconnect();
    resolve(performance.now() - start);
  });
  observer.observe(document.getElementById("answer"), { childList: true });
  input.dispatchEvent(new Event("change"));
})"""
HOLD = "document.body.insertAdjacentHTML('beforeend', '<input id=held type=file hidden>')"


def main(photo, *bundles):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # Chromium inherits it
    with sync_playwright() as playwright, ExitStack() as stack:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        pages = {}
        for bundle in bundles:
            server = stack.enter_context(closing(Server("0", app_routes(bundle))))
            page = pages[bundle] = browser.new_page(viewport={"width": 360, "height": 740})
            page.goto(server.url, timeout=600_000)
            page.wait_for_selector("body[data-offline=ready]", timeout=600_000)
            page.evaluate(HOLD)
            page.set_input_files("#held", photo)
        system = browser.new_browser_cdp_session()
        waited, used = ({bundle: [] for bundle in bundles} for _ in range(2))
        for _ in range(WARM_UP + ROUNDS):
            for bundle, page in pages.items():
                before = cpu_ms(system)
                waited[bundle].append(page.evaluate(ANSWER))
                used[bundle].append(cpu_ms(system) - before)
                page.wait_for_timeout(500)  # so that its painting is not counted for the next
        print(f"{describe_machine()['name']}, Chromium {browser.version}")
        browser.close()
    for title, times in (("Time", waited), ("CPU time of all processes", used)):
        means = {bundle: mean(samples[WARM_UP:]) for bundle, samples in times.items()}
        for bundle, ms in means.items():
            print(f"{title}, {bundle}: {ms:.0f} ms, {means[bundles[0]] / ms:.2f} times as fast")


def cpu_ms(system):
    processes = system.send("SystemInfo.getProcessInfo")["processInfo"]
    return 1000 * sum(each["cpuTime"] for each in processes)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
