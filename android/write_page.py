"""Copies the browser app and its libraries into a folder, which becomes the APK's assets.

It needs only Python 3.10 or later, so that Gradle can run it where leafedge is not installed.
"""

import shutil
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
# LiteRT runs the networks, and an https page has the browser's own SHA-256.
UNUSED = ("onnxruntime-web", "@noble/hashes")


def write_page(folder: Path) -> None:
    from leafedge.exporting.browser.packages import PACKAGES, unpack

    web = SOURCE / "export/web"
    shutil.rmtree(folder / "app", ignore_errors=True)
    shutil.copytree(web / "app", folder / "app", ignore=shutil.ignore_patterns("*.ts", "tsconfig*"))
    shutil.copyfile(web / "index.html", folder / "index.html")
    for package in PACKAGES:
        if package.name not in UNUSED:
            unpack(package, folder / "app/vendor")


if __name__ == "__main__":
    sys.path.insert(0, str(SOURCE))
    write_page(Path(sys.argv[1]))
