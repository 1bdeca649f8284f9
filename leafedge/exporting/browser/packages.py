"""The npm packages that the browser app runs on: pinned, checked by hash, and cached."""

import base64
import hashlib
import http.client
import logging
import os
import shutil
import subprocess
import tarfile
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from leafedge._support.errors import ExportError, first_line
from leafedge._support.machine import cache_dir
from leafedge.formats.files import write_atomically

log = logging.getLogger(__name__)

_PUBLIC_REGISTRY = "https://registry.npmjs.org"
_STALLED_S, _NPM_LIMIT_S = 60, 900


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    sha512: str  # of its archive, as `npm view NAME@VERSION dist.integrity` prints it
    files: dict[str, str]  # each path in the package, and the name that the app gives it

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def archive_name(self) -> str:
        """As `npm pack` names it."""
        return f"{self.name.lstrip('@').replace('/', '-')}-{self.version}.tgz"

    def is_whole(self, archive: bytes) -> bool:
        return base64.b64encode(hashlib.sha512(archive).digest()).decode() == self.sha512


# Scripts are named .js, because many hosts serve .mjs with a type that browsers refuse.
PACKAGES = (
    # The plain WebAssembly build. Those with WebGPU have crashed Safari even when it was unused.
    Package(
        "onnxruntime-web",
        "1.31.1",
        "5GeH+bWQ+HxM10z7erGlsWqryrwMbSvm/1tkIsKTT48g0fI19VXVVC435t4t7VsPdSQeS7NmuZPXrQ73k82URw==",
        {"dist/ort.wasm.bundle.min.mjs": "ort.js", "dist/ort-wasm-simd-threaded.wasm": "ort.wasm"},
    ),
    Package(
        "idb",
        "8.0.4",
        "jd0ITCrN+Zah4J7R/Z2jnR3W7A4BXDAjmo62MwWuSjxCiueUAf7X5rbodEdidWzeknwXHmLpdZkoiiCppNi30Q==",
        {"build/index.js": "idb.js", "LICENSE": "idb-licence.txt"},
    ),
    Package(
        "fflate",
        "0.8.4",
        "31zLjOeUJqsPvFbeH42HtJbWsD1yuoqmx8qkBr34rC7FbWbN8R8wdFydoXLcT2zM+LjOdXZxUQ6e7lcub5vuoQ==",
        {"esm/browser.js": "fflate.js", "LICENSE": "fflate-licence.txt"},
    ),
    Package(
        "exifr",
        "7.1.3",
        "g/aje2noHivrRSLbAUtBPWFbxKdKhgj/xr1vATDdUXPOFYJlQ62Ft0oy+72V6XLIpDJfHs6gXLbBLAolqOXYRw==",
        {"dist/lite.esm.js": "exifr.js", "LICENSE": "exifr-licence.txt"},
    ),
    Package(
        "@noble/hashes",
        "2.5.1",
        "mhnBGOEFngMqupzVZ3fN0kiDrb5SMM9mXnG3FE4FlUSR+wRlaUr1P5GGvTc7aaiZfW5ZtDwPMILuy7IyNpIE4g==",
        {
            name: f"hashes/{name}"
            for name in ("sha2.js", "_md.js", "_u64.js", "utils.js", "LICENSE")
        },
    ),
)


def fetch(package: Package) -> Path:
    """The package's archive in the cache. It is downloaded if it is missing or damaged."""
    path = cache_dir("npm") / package.archive_name
    if path.is_file() and package.is_whole(path.read_bytes()):
        return path
    log.info(f"downloading {package} for the browser app")
    try:
        npm = shutil.which("npm")
        archive = _pack_with(npm, package) if npm else _download(package)
        if not package.is_whole(archive):
            raise ValueError("its checksum does not match the pinned one")
    except (OSError, ValueError, http.client.HTTPException, subprocess.SubprocessError) as error:
        raise ExportError(
            f"cannot download {package} ({first_line(error)}). Check the network, or set "
            "NPM_CONFIG_REGISTRY to a mirror. Or run "
            f"`npm pack {package}` on another computer and copy its file to {path}."
        ) from error
    write_atomically(path, archive)
    return path


def unpack(package: Package, folder: Path) -> None:
    wanted = {f"package/{path}": folder / name for path, name in package.files.items()}
    with tarfile.open(fetch(package), "r|gz") as archive:
        for member in archive:
            if member.name in wanted and (content := archive.extractfile(member)):
                wanted[member.name].parent.mkdir(parents=True, exist_ok=True)
                wanted[member.name].write_bytes(content.read())


def _pack_with(npm: str, package: Package) -> bytes:
    """npm knows the user's registry, proxy and sign-in. It runs none of the package's code."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--ignore-scripts", "--no-update-notifier", "--loglevel=error"]
        command = [npm, "pack", str(package), *options, "--prefer-offline", "--fetch-retries=0"]
        done = subprocess.run(
            [*command, "--pack-destination", folder],
            capture_output=True,
            errors="replace",
            timeout=_NPM_LIMIT_S,
        )
        if done.returncode:
            raise OSError(done.stderr or "npm failed")
        return (Path(folder) / package.archive_name).read_bytes()


def _download(package: Package) -> bytes:
    settings = {name.lower(): value for name, value in os.environ.items()}
    registry = (settings.get("npm_config_registry") or _PUBLIC_REGISTRY).rstrip("/")
    file = f"{package.name.rpartition('/')[2]}-{package.version}.tgz"
    with urllib.request.urlopen(f"{registry}/{package.name}/-/{file}", timeout=_STALLED_S) as reply:
        return reply.read()
