"""Runs a release's own install.sh and its self-test, beside the release that is answering."""

import contextlib
import errno
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from leafedge._support.errors import ERROR_TAG, NO_ROOM, LeafedgeError
from leafedge.devices.deploying.on_device.release import BUNDLE_FILE, INSTALLED, VENV, Release
from leafedge.devices.deploying.on_device.service import UNIT, working_directory
from leafedge.devices.receiving import PARTS
from leafedge.formats.files import sha256_of

_SELF_TEST_PATIENCE_S = 3600  # a Jetson may have to build its engine again
_WARNING_TAG = "warning: "
_NEARLY_FULL = 1 << 20


def install(release: Release, earlier: Release | None, link: Path, lock: int) -> None:
    """The venv starts as a copy of the earlier one, so unchanged dependencies need no network."""
    environment = dict(os.environ)
    if Path(sys.executable).name != "python3":  # which is too old here
        environment.setdefault("PYTHON", sys.executable)
    venv = earlier and earlier.folder / VENV
    if venv and (venv / "bin/python").exists():
        environment.setdefault("PYTHON", str((venv / "bin/python").resolve()))
        try:
            _install(release, venv, environment, lock)
        except LeafedgeError as error:
            say("trying again in a new venv")
            try:
                _install(release, None, dict(os.environ), lock)
            except LeafedgeError:
                raise error from None
    else:
        _install(release, None, environment, lock)
    _point_unit_to(link, release.folder / VENV / UNIT)
    shutil.rmtree(release.folder / PARTS, ignore_errors=True)
    receipt = release.receipt
    receipt["sha256"][BUNDLE_FILE] = sha256_of(release.folder / BUNDLE_FILE)  # `doctor` marks it
    release.write_receipt(receipt)
    os.sync()  # so that a power cut cannot leave an installed release with empty files
    release.mark(INSTALLED)


def self_test(release: Release) -> tuple[float, list[str]]:
    """Answers for the bundle's own test picture. Returns the seconds taken and any warnings."""
    started = time.monotonic()
    try:
        picture = release.bundle["variants"][0]["golden"][0]["image"]
        done = subprocess.run(
            [release.folder / VENV / "bin/leafedge", "predict", ".", picture],
            cwd=release.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_SELF_TEST_PATIENCE_S,
        )
    except (OSError, LookupError, subprocess.TimeoutExpired) as error:
        raise LeafedgeError(f"{release.folder} cannot run its self-test ({error})") from error
    lines = done.stderr.splitlines()
    if done.returncode:
        raise LeafedgeError(f"the self-test failed: {_cause(lines, done.returncode)}")
    warnings = [line.removeprefix(_WARNING_TAG) for line in lines if line.startswith(_WARNING_TAG)]
    return time.monotonic() - started, warnings


def say(line: str) -> None:
    """Prints a progress line, and ignores a broken connection."""
    with contextlib.suppress(OSError):
        os.write(2, f"{line}\n".encode(errors="replace"))


def _install(release: Release, seed: Path | None, environment: dict[str, str], lock: int) -> None:
    release.remove_venv()
    try:
        if seed:
            _copy_venv(seed, release.folder / VENV)
        _run_installer(release.folder, environment, lock)
    except BaseException:
        release.remove_venv()
        raise


def _run_installer(folder: Path, environment: dict[str, str], lock: int) -> None:
    lines = []
    with subprocess.Popen(
        ["sh", "install.sh"],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        pass_fds=[lock],  # if this process is killed, the next deploy waits for the installer
    ) as installer:
        for line in filter(None, map(str.strip, installer.stdout or ())):
            lines.append(line)
            if not line.startswith((ERROR_TAG, "Ready.")):
                say(line)
    if installer.returncode:
        is_reported = any(os.strerror(code) in line for line in lines for code in NO_ROOM)
        if is_reported or shutil.disk_usage(folder).free < _NEARLY_FULL:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        raise LeafedgeError(f"install.sh failed: {_cause(lines, installer.returncode)}")


def _copy_venv(source: Path, copy: Path) -> None:
    """pip replaces a library's files and never edits them, so the two venvs can share those."""

    def copy_file(file: str, to: str) -> None:
        if Path(file).parent == source / "bin":  # a script names its venv's Python
            script = Path(file).read_bytes()
            if script.startswith(b"#"):
                script = script.replace(bytes(source), bytes(copy))
            Path(to).write_bytes(script)
            shutil.copymode(file, to)
            return
        if Path(file).is_relative_to(source / "lib"):
            with contextlib.suppress(OSError):  # they may be on different disks
                os.link(file, to)
                return
        shutil.copy2(file, to)

    try:
        shutil.copytree(source, copy, symlinks=True, copy_function=copy_file)
    except shutil.Error:  # install.sh then makes a new one, or says why it cannot
        shutil.rmtree(copy, ignore_errors=True)


def _point_unit_to(link: Path, unit: Path) -> None:
    """A service that is set up from this copy then follows later releases."""
    if unit.exists():
        line = working_directory(link)
        unit.write_bytes(re.sub(rb"(?m)^WorkingDirectory=.*$", lambda _: line, unit.read_bytes()))


def _cause(lines: list[str], status: int) -> str:
    """install.sh's and leafedge's own message, or `doctor`'s, or else the last line."""
    named = [line for line in lines if line.startswith((ERROR_TAG, "FAILED"))]
    line = (named or lines or [f"it ended with status {status}"])[-1]
    return " ".join(line.removeprefix(ERROR_TAG).removeprefix("FAILED").split())
