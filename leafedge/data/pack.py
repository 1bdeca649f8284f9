"""A test pack: the regional test sets and their photos, in one folder that can be carried."""

import shutil
from dataclasses import replace
from pathlib import Path

from leafedge.errors import InputError
from leafedge.formats.files import sha256_of, staged_folder
from leafedge.formats.manifest import MANIFEST_FILE, Manifest
from leafedge.imaging.decode import IMAGE_SUFFIXES
from leafedge.progress import track

PACK = "test pack"


def write_pack(manifest: Manifest, destination: Path) -> Manifest:
    """Photos are named after their content, which suits Windows and exFAT sticks."""
    tested = manifest.in_split("test")
    if not tested:
        raise InputError("there are no test photos to pack. Add more photos, or a test folder.")
    with staged_folder(destination, PACK) as folder:
        (folder / "photos").mkdir()
        photos = []
        for photo in track(tested, "Packing"):
            suffix = photo.path.suffix.lower()
            copy = (
                folder / "photos" / (photo.id[:32] + (suffix if suffix in IMAGE_SUFFIXES else ""))
            )
            shutil.copyfile(photo.path, copy)
            if sha256_of(copy) != photo.id:
                raise InputError(f"{photo.path} has changed since it was split. Put it back.")
            photos.append(replace(photo, path=copy))
        replace(manifest, photos=tuple(photos), left_out=()).save(folder / MANIFEST_FILE)
    return Manifest.load(destination)
