"""Devices behind real ssh servers, with a stand-in for systemd, and bundles to deploy to them."""

import json
import os
import random
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from benching import CLASSIFIER, DETECTOR, STORED, altered
from commands import leafedge
from loopback_ssh import BARE_PYTHON, Server, wait_until, write_program

from leafedge import load
from leafedge.formats.bundle import read_bundle, verified_file

FAKES = Path(__file__).with_name("fakes")
UNIT = "leafedge-camera.service"
LABEL = json.loads((STORED / "answer.json").read_text())["label"]


def bundle_named(name, folder, *fails_at, source=CLASSIFIER, own_bytes=1000):
    """A real model with the stand-in kit. `own.bin` is the one file that differs by name."""

    def renamed(bundle):
        return replace(bundle, origin=replace(bundle.origin, name=name, run_id=name))

    own = {"own.bin": random.Random(name).randbytes(own_bytes)}
    bundle = altered(source, folder / name, own, renamed)
    shutil.copy(FAKES / "install.sh", bundle)
    shutil.copy(DETECTOR / UNIT, bundle)  # as the first release wrote it
    (bundle / "wheels").mkdir()
    (bundle / "wheels/runtime.whl").write_bytes(random.Random(0).randbytes(50_000))
    for stage in fails_at:
        (bundle / f"fails-at-{stage}").touch()
    return bundle


class Board(Server):
    def __init__(self, name, home):
        home.mkdir()
        super().__init__(home)
        self.home, self.address = home, f"ssh://{name}"
        self.root = home / "leafedge-deploy"
        write_program(self.python, f'exec {BARE_PYTHON} "$@"')
        for program in ("systemctl", "sudo"):
            shutil.copy(FAKES / program, self.python.parent)

    def deploy(self, *arguments, exit_code=0):
        return leafedge("deploy", *arguments, "--device", self.address, exit_code=exit_code)

    def install_by_hand(self, bundle):
        folder = shutil.copytree(bundle, self.home / "100% my bundle")
        subprocess.run(["sh", folder / "install.sh"], check=True, capture_output=True)
        return folder

    def enable_service(self, folder, edit=lambda unit: unit):
        (self.home / "systemd").mkdir(exist_ok=True)
        self.unit.write_text(edit((folder / ".venv" / UNIT).read_text()))
        self.systemctl("daemon-reload")
        self.systemctl("restart", UNIT)

    def systemctl(self, *arguments):
        environment = os.environ | {"HOME": str(self.home), "SUDO_USER": "someone"}
        command = [FAKES / "systemctl", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    @property
    def unit(self):
        return self.home / "systemd" / UNIT

    @property
    def releases(self):
        folders = self.root.glob("releases/*/bundle.json")
        return sorted(read_bundle(file.parent).origin.name for file in folders)

    def runs(self):
        """The name of the model that answers, once every file of it is found whole."""
        folder = self.root / "current"
        bundle = read_bundle(folder)
        for name in bundle.sha256:
            verified_file(folder, bundle, name)
        subprocess.run([".venv/bin/leafedge", "predict", ".", "golden.png"], cwd=folder, check=True)
        assert load(folder, threads=1).predict(STORED / "leaf.png").label == LABEL
        return bundle.origin.name

    def camera_runs(self):
        """The name of the model in the folder where the service's process works."""

        def folder():
            return Path(f"/proc/{int((self.home / 'systemd/pid').read_text())}/cwd")

        wait_until(lambda: self.systemctl("show") and (folder() / "bundle.json").exists())
        return read_bundle(folder()).origin.name

    def close(self):
        self.systemctl("stop", UNIT)
        super().close()
