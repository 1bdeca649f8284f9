"""Web bundles of the colour models, made without torch, and a static host for them."""

import json
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from commands import leafedge
from field.camera.rigs import picture

from leafedge.data.duplicates.fingerprints import pack_fingerprints
from leafedge.data.splitting.saving import write_pack
from leafedge.exporting.browser.site import write_site
from leafedge.exporting.kit import write_kit
from leafedge.exporting.targets import read_target
from leafedge.formats.bundle import BUNDLE, BUNDLE_FILE, TEST_PACK_FOLDER, Finder, read_bundle
from leafedge.formats.files import sha256_of
from leafedge.formats.run import FINGERPRINTS_FILE
from leafedge.runtime.backends import open_engine
from leafedge.runtime.selftest import record_golden

SUB_PATH = "/farm/tools/"


def web_bundle(source, folder, tests=None, finder=None, **model):
    """A copy of `source`, with the app. `model` changes its description."""
    shutil.copytree(source, folder)
    bundle = read_bundle(folder)
    spec, origin = replace(bundle.model, **model), replace(bundle.origin, synthetic=False)
    picture("bean/rust").save(folder / "golden.png")
    (folder / FINGERPRINTS_FILE).write_bytes(pack_fingerprints([]))
    engine = open_engine("onnx", folder / "m.onnx", "fp32", 1)
    golden = record_golden(engine, spec, folder / "golden.png", folder / "golden.bin")
    variants = (replace(bundle.variants[0], precision="fp32", golden=(golden,)),)
    bundle = republish(folder, target="web", model=spec, origin=origin, variants=variants)
    if finder:
        added = read_bundle(finder)
        file = shutil.copy(finder / "m.onnx", folder / "finder-m.onnx")
        engine = open_engine("onnx", file, "fp32", 1)
        golden = record_golden(engine, added.model, folder / "golden.png", folder / "finder.bin")
        variant = replace(variants[0], files=(file.name,), golden=(golden,))
        variants = (replace(variants[0], finder=variant),)
        bundle = republish(folder, finder=Finder(added.origin, added.model), variants=variants)
    if tests:
        write_pack(tests, folder / TEST_PACK_FOLDER)
    write_kit(folder, bundle, read_target("web"), offline=False)
    write_site(folder, bundle, read_target("web"), folder.name)
    return folder


def republish(folder, **changes):
    """Writes bundle.json again, with the checksums of the model's files as they now are."""
    files = [file for file in folder.iterdir() if file.suffix in (".onnx", ".bin", ".png")]
    files += folder.glob("advice.json")
    bundle = replace(read_bundle(folder), sha256={f.name: sha256_of(f) for f in files}, **changes)
    BUNDLE.write(bundle, folder / BUNDLE_FILE)
    return bundle


def predicted(bundle, *arguments):
    """Python's answers, by the photo's name."""
    lines = leafedge("predict", bundle, *arguments, "--json").stdout.splitlines()
    return {Path(each["image"]).name: each for each in map(json.loads, lines)}


@contextmanager
def served(bundle, *flags):
    """`leafedge serve` with the token "key". It yields the printed address and the process."""
    command = [sys.executable, "-m", "leafedge", "serve", bundle, "--listen=0", "--token=key"]
    with subprocess.Popen([*command, *flags], stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stderr if "Serving" in line)
            yield re.search(r"http://\S+", line)[0], process
        finally:
            process.terminate()


class Host:
    """A plain static host, with the site under a sub-path. It cuts off the files named in `cut`."""

    def __init__(self, folder):
        self.folder, self.cut, self.requests = folder, set(), []
        host = self

        class Handler(SimpleHTTPRequestHandler):
            def translate_path(self, path):
                host.requests.append(path)
                self.directory = str(
                    host.folder if path.startswith(SUB_PATH) else host.folder / "-"
                )
                del self.headers["If-Modified-Since"]  # a test changes files within a second
                return super().translate_path(path.removeprefix(SUB_PATH[:-1]))

            def copyfile(self, source, target):
                content = source.read()
                is_cut = self.path.removeprefix(SUB_PATH) in host.cut
                target.write(content[: len(content) // 2] if is_cut else content)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}{SUB_PATH}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
