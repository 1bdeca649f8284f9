"""Downloads the public datasets that need no account, from their publishers."""

import hashlib
import http.client
import logging
import math
import shutil
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from leafedge._support.errors import InputError, LeafedgeError
from leafedge._support.machine import cache_dir
from leafedge._support.progress import track
from leafedge.formats.archives import DamagedArchiveError, extract
from leafedge.formats.folders import staged_folder
from leafedge.formats.taxonomy.catalogue import catalogue

log = logging.getLogger(__name__)

_CHUNK = 2**20
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Download:
    urls: tuple[str, ...]  # zips, unpacked into one folder
    wanted: str = ""  # a pattern for the members to keep


DOWNLOADS = {
    "plantdoc": Download(
        ("https://github.com/pratikkayal/PlantDoc-Dataset/archive/refs/heads/master.zip",),
        "/(train|test)/",
    ),
    "plantvillage": Download(
        ("https://github.com/spMohanty/PlantVillage-Dataset/archive/refs/heads/master.zip",),
        r"/raw/color/|/leaf-map\.json$|/filtered_leafmaps/",
    ),
    "ibean": Download(
        tuple(
            f"https://huggingface.co/datasets/AI-Lab-Makerere/beans/resolve/main/data/{split}.zip"
            for split in ("train", "validation", "test")
        )
    ),
}


def fetch(name: str, destination: Path) -> str:
    """Returns the credit that the dataset's licence asks for, which is also in CREDIT.txt."""
    name = name.lower()
    if name not in catalogue():
        raise InputError(f"no dataset is called {name}. Choose from: {', '.join(catalogue())}")
    entry = catalogue()[name]
    if name not in DOWNLOADS:
        raise InputError(
            f"leafedge cannot download {entry.title}. Get it from {entry.source} (licence: "
            f"{entry.licence}), and pass the downloaded zip or folder as DATA."
        )
    credit = f"{entry.title}: {entry.credit}. Licence: {entry.licence}. From {entry.source}"
    with staged_folder(destination, "dataset") as folder:
        archives = [_download(url) for url in DOWNLOADS[name].urls]
        for archive in archives:
            try:
                extract(archive, folder, DOWNLOADS[name].wanted)
            except DamagedArchiveError as error:
                archive.unlink()
                raise LeafedgeError(f"the download of {name} is damaged. Run it again.") from error
        if not any(folder.iterdir()):
            raise LeafedgeError(f"the download of {name} holds no photos. See {entry.source}")
        (folder / "CREDIT.txt").write_text(credit + "\n", encoding="utf-8")
    for archive in archives:
        shutil.rmtree(archive.parent)
    return credit


def _download(url: str) -> Path:
    folder = cache_dir("downloads") / hashlib.sha256(url.encode()).hexdigest()[:16]
    folder.mkdir(exist_ok=True)
    archive, partial = folder / url.rpartition("/")[2], folder / "partial"
    if not archive.exists():
        log.info(f"downloading {url}")
        try:
            _receive(url, partial, folder / "version")
        except (OSError, http.client.HTTPException) as error:
            if isinstance(error, urllib.error.HTTPError) and error.code == 416:
                partial.unlink(missing_ok=True)  # the server has nothing past what we hold
            raise LeafedgeError(
                f"cannot download {url}: {error}. Run the command again to resume."
            ) from error
        partial.replace(archive)
    return archive


def _receive(url: str, partial: Path, version: Path) -> None:
    held = partial.stat().st_size if partial.exists() else 0
    headers = {"User-Agent": "leafedge"}
    if held and version.exists():
        headers["Range"] = f"bytes={held}-"
        if validator := version.read_text():  # a file that has changed since is sent whole
            headers["If-Range"] = validator
    request = urllib.request.Request(url, headers=headers)
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
        expected = response.length
        with partial.open("ab" if response.status == 206 else "wb") as file:
            start = file.tell()
            version.write_text(response.headers["ETag"] or response.headers["Last-Modified"] or "")
            chunks = iter(lambda: response.read(_CHUNK), b"")
            total = math.ceil(expected / _CHUNK) if expected else None
            for chunk in track(chunks, f"downloading {url.rpartition('/')[2]}", total, "MB"):
                file.write(chunk)
            if expected is not None and file.tell() - start < expected:
                raise ConnectionError("the connection closed early")
