"""The test photos of which a bundle's model has learned a copy."""

import json
from pathlib import Path

from leafedge.data.duplicates.fingerprints import find_seen
from leafedge.data.patches import cut_patches
from leafedge.formats.browser_app import LEARNED_TESTS_FILE
from leafedge.formats.bundle import TEST_PACK_FOLDER, Bundle, verified_file
from leafedge.formats.manifest import MANIFEST_FILE, Manifest, Photo
from leafedge.formats.run import FINGERPRINTS_FILE


def learned_from(folder: Path, bundle: Bundle, photos: list[Photo]) -> set[str]:
    fingerprints = verified_file(folder, bundle, FINGERPRINTS_FILE).read_bytes()
    seen = find_seen(fingerprints, photos)
    if bundle.model.task == "patches":  # it knows a whole photo only by what was cut from it
        patches = cut_patches([photo for photo in photos if photo.boxes])
        known = find_seen(fingerprints, patches)
        seen |= {patch.source for patch in patches if patch.source and patch.id in known}
    return seen


def write_learned_tests(folder: Path, bundle: Bundle) -> None:
    """Lists those of the bundle's test pack for the browser app, which cannot find copies."""
    if (folder / TEST_PACK_FOLDER / MANIFEST_FILE).is_file():
        photos = Manifest.load(folder / TEST_PACK_FOLDER).in_split("test")
        ids = sorted(learned_from(folder, bundle, photos))
        listed = {"run_id": bundle.origin.run_id, "ids": ids}
        (folder / LEARNED_TESTS_FILE).write_text(json.dumps(listed), encoding="utf-8")
