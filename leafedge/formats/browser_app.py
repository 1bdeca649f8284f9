"""The files that make a bundle for `--target web` a static site."""

from pathlib import Path

APP_FOLDER = "app"
PAGE_FILE, SERVICE_WORKER_FILE = "index.html", "service-worker.js"
WEB_MANIFEST_FILE = "manifest.webmanifest"
LEARNED_TESTS_FILE = "learned-tests.json"  # the test photos that a phone must not score


def has_browser_app(folder: Path) -> bool:
    return (folder / SERVICE_WORKER_FILE).is_file() and (folder / APP_FOLDER).is_dir()
