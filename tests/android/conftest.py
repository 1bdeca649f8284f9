import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def compiled():
    if not os.environ.get("LEAFEDGE_ANDROID_COMPILED"):
        check = Path(__file__).parents[2] / "android/check.sh"
        settings = os.environ | {"PYTHON": sys.executable}
        subprocess.run([check, "fetch", "compile"], env=settings, check=True)


@pytest.fixture
def phones(tmp_path, monkeypatch):
    """Puts the fake adb first on the PATH. Call it to say what is attached."""
    home = tmp_path / "phones"
    home.mkdir()
    fake = [sys.executable, "-IS", str(Path(__file__).with_name("fake_adb.py"))]
    (home / "adb").write_text(f'#!/bin/sh\nexec {shlex.join(fake)} "$@"\n')
    (home / "adb").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("FAKE_PHONES", str(home))
    monkeypatch.delenv("ANDROID_SERIAL", raising=False)

    def attach(**state):
        usual = {"devices": {"R58M": "device"}, "packages": ["org.leafedge.app"]}
        (home / "state.json").write_text(json.dumps(usual | state))
        return home

    return attach
