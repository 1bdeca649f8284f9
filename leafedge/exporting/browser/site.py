"""Adds the browser app to a bundle that already has its model and its kit."""

import json
import shutil
from pathlib import Path

from PIL import Image, ImageDraw

from leafedge.data.duplicates.learned import write_learned_tests
from leafedge.exporting.browser.packages import PACKAGES, unpack
from leafedge.exporting.targets import Target, targets_folder
from leafedge.formats.browser_app import (
    APP_FOLDER,
    LEARNED_TESTS_FILE,
    PAGE_FILE,
    SERVICE_WORKER_FILE,
    WEB_MANIFEST_FILE,
)
from leafedge.formats.bundle import Bundle
from leafedge.formats.files import sha256_of

_RUNTIME_FILE = f"{APP_FOLDER}/vendor/ort.wasm"
# Languages may be edited later. Only plain HTTP needs the hashes, and it has no offline use.
_UNCHECKED = (f"{APP_FOLDER}/languages/", f"{APP_FOLDER}/vendor/hashes/")
_ENGLISH_FILE, _LANGUAGES_FILE = "languages/en.json", "languages/index.json"
_ICON_SIDES = (192, 512)


def write_site(staging: Path, bundle: Bundle, target: Target, name: str) -> None:
    """`name` is that of the bundle's own folder, which a phone's results carry."""
    app = staging / APP_FOLDER
    _copy_scripts(app, target)
    for package in PACKAGES:
        unpack(package, app / "vendor")
    icon = _draw_icon()
    for side in _ICON_SIDES:
        icon.resize((side, side), Image.Resampling.BOX).save(app / f"icon-{side}.png")
    write_learned_tests(staging, bundle)
    release = {
        "bundle": name,
        "runtime_sha256": sha256_of(staging / _RUNTIME_FILE),
        "sizes": {
            file: (staging / file).stat().st_size for file in (_RUNTIME_FILE, *bundle.sha256)
        },
        "has_tests": (staging / LEARNED_TESTS_FILE).exists(),
    }
    (app / "release.json").write_text(json.dumps(release, indent=1), encoding="utf-8")
    _list_files_in_service_worker(staging)


def carry_site_over(old: Path, staging: Path, bundle: Bundle, target: Target) -> None:
    """For a bundle made from `old`, whose own scripts may be too old to follow it.

    The libraries, the icons and the texts stay, and new texts are added in English.
    """
    app, source = staging / APP_FOLDER, targets_folder() / target.name
    shutil.copytree(old / APP_FOLDER, app, copy_function=shutil.copyfile)
    texts = json.loads((app / _ENGLISH_FILE).read_bytes())
    languages = (app / _LANGUAGES_FILE).read_bytes()
    _copy_scripts(app, target)
    texts = json.loads((app / _ENGLISH_FILE).read_bytes()) | texts
    (app / _ENGLISH_FILE).write_text(json.dumps(texts, indent=2, ensure_ascii=False), "utf-8")
    (app / _LANGUAGES_FILE).write_bytes(languages)
    for name in (PAGE_FILE, SERVICE_WORKER_FILE):
        shutil.copyfile(source / name, staging / name)
    write_learned_tests(staging, bundle)
    _list_files_in_service_worker(staging)


def _copy_scripts(app: Path, target: Target) -> None:
    source = targets_folder() / target.name / APP_FOLDER
    for file in source.rglob("[!.]*.*"):
        if not file.name.endswith((".d.ts", "tsconfig.json")):
            (app / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, app / file.relative_to(source))


def _list_files_in_service_worker(staging: Path) -> None:
    """A browser installs a new release only if that script has changed."""
    inside = (file for file in sorted((staging / APP_FOLDER).rglob("*")) if file.is_file())
    paths = [PAGE_FILE, WEB_MANIFEST_FILE, *(f.relative_to(staging).as_posix() for f in inside)]
    files = {path: sha256_of(staging / path) for path in paths if not path.startswith(_UNCHECKED)}
    script = staging / SERVICE_WORKER_FILE
    listing = f"const FILES = {json.dumps(files, indent=2)};\n\n"
    script.write_bytes(listing.encode() + script.read_bytes())


def _draw_icon() -> Image.Image:
    """A white leaf, within the circle that every launcher's mask keeps."""
    green, icon = "#14532d", Image.new("RGB", (1536, 1536), "#14532d")
    draw = ImageDraw.Draw(icon)
    corners = (True, False, True, False)
    draw.rounded_rectangle((400, 400, 1136, 1136), 360, "white", corners=corners)
    draw.line((440, 1096, 930, 606), green, 44)
    return icon
