"""`deploy` with the real install.sh, pip and self-test, where the other tests have a stand-in."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest
from benching import STORED, altered

from leafedge.exporting.kit import write_kit
from leafedge.exporting.targets import read_target
from leafedge.formats.bundle import read_bundle

pytestmark = pytest.mark.full

SOURCE = STORED.with_name("version-1c")


def offline_bundle(folder):
    script = "import sys; print(*sys.version_info[:2], sep='.', end='')"
    version = subprocess.check_output(["/usr/bin/python3", "-c", script], text=True)
    target = read_target("cpu").with_pythons([version])
    target = replace(target, python=replace(target.python, opencv_from_pip=False))
    shutil.copytree(SOURCE / "bundle", folder)
    write_kit(folder, read_bundle(folder), target, offline=True)
    return folder


def test_a_device_is_installed_adapted_updated_and_rolled_back(board, tmp_path):
    def there(*arguments):
        command = [".venv/bin/leafedge", *arguments]
        environment = {"HOME": str(board.home), "PATH": f"{board.python.parent}:/usr/bin:/bin"}
        folder = board.root / "current"
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def crop():
        return json.loads(there("predict", ".", SOURCE / "farm.png", "--json"))["crop"]

    bundle = offline_bundle(tmp_path / "bundle")
    board.deploy(bundle)
    assert crop() != "coffee"
    assert " unchanged: " in board.deploy(bundle).stdout

    log = shutil.copytree(SOURCE / "reviewed", board.home / "log")
    there("adapt", ".", log, "--out", board.home / "adapted")
    there("deploy", board.home / "adapted", "--device", "local")
    assert crop() == "coffee"

    wrong = altered(bundle, tmp_path / "wrong", {"golden.png": (SOURCE / "leaf.png").read_bytes()})
    refused = board.deploy(wrong, exit_code=1)
    assert "self-test" in refused.stdout and "adapted on the device" in refused.stderr
    assert "2 of " in refused.stderr and crop() == "coffee"

    board.deploy("--rollback")
    assert crop() != "coffee"
