"""One phone, reached through the `adb` program."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leafedge._support.errors import DeviceLostError, InputError, LeafedgeError

APP = "org.leafedge.app"
APP_FORMATS = ("tflite",)  # those whose runtime is built into it
_RUNNER = f"{APP}/.BenchRunner"
_JOB_NAME = "leafedge-job.zip"  # fixed, so that the next run replaces what an unplugged one left
_JOB = f"/data/local/tmp/{_JOB_NAME}"
_MESSAGE, _RESULT, _CODE = (
    f"INSTRUMENTATION_{each}" for each in ("STATUS: leafedge=", "RESULT: ", "CODE: ")
)
_SUCCEEDED = "-1"  # Activity.RESULT_OK
_PATIENCE_S = 120
_AS_TEXT: dict[str, Any] = {
    "stdin": subprocess.DEVNULL,
    "stdout": subprocess.PIPE,
    "stderr": subprocess.STDOUT,
    "encoding": "utf-8",
    "errors": "replace",
}
_FIXES = {
    "unauthorized": "Unlock it and accept the prompt to allow USB debugging.",
    "no permissions": "Add a udev rule for it: on Debian, install "
    "android-sdk-platform-tools-common, and join the plugdev group.",
}


@dataclass(frozen=True)
class Phone:
    adb: str
    serial: str

    @staticmethod
    def connect(serial: str | None) -> "Phone":
        """The only phone that is attached, unless `serial` or $ANDROID_SERIAL names one."""
        adb = shutil.which("adb")
        if not adb:
            raise InputError("adb is not on the PATH. Install Android's platform tools.")
        states = _attached(adb)
        phone = Phone(adb, _choose(states, serial or os.environ.get("ANDROID_SERIAL")))
        if (state := states[phone.serial]) != "device":
            fix = _FIXES.get(state, "Start Android on it, and plug it in again.")
            raise InputError(f"adb lists the phone {phone.serial} as `{state}`. {fix}")
        if "package:" not in phone._shell("pm", "path", APP).stdout:
            phone._check_attached()
            raise InputError(
                f"the phone {phone.serial} does not have the leafedge app. Install it with "
                "`adb install app-debug.apk`; docs/android.md says how to build it."
            )
        return phone

    def run(self, job: Path) -> Generator[str, None, None]:
        """The app's messages about a job, which is removed from the phone afterwards."""
        try:
            self._expect(
                _call([*self._prefix, "push", str(job), _JOB], None), "accept the model and photos"
            )
            self._expect(self._shell("chmod", "644", _JOB), "let the app read the model and photos")
            yield from self._instrument()
        finally:
            # Closing adb does not stop the app. These fail quietly when the phone is gone.
            self._shell("am", "force-stop", APP)
            self._shell("rm", "-f", _JOB)

    @property
    def _prefix(self) -> list[str]:
        return [self.adb, "-s", self.serial]

    def _instrument(self) -> Generator[str, None, None]:
        """`am instrument` exits with 0 whatever happened, so only its last lines tell."""
        command = ["am", "instrument", "-w", "-r", "-e", "job", _JOB_NAME, _RUNNER]
        code = None
        printed: list[str] = []
        with subprocess.Popen([*self._prefix, "shell", shlex.join(command)], **_AS_TEXT) as child:
            try:
                for line in child.stdout or ():
                    if not line.endswith("\n"):  # cut off by the cable
                        break
                    if line.startswith(_MESSAGE):
                        yield line.removeprefix(_MESSAGE)
                    elif line.startswith(_CODE):
                        code = line.removeprefix(_CODE).strip()
                    elif line.startswith(_RESULT):
                        printed.insert(0, line.partition("=")[2])
                    elif not line.startswith("INSTRUMENTATION_STATUS_CODE"):
                        printed.append(line)
            finally:
                child.kill()
        if code != _SUCCEEDED:
            self._check_attached()
            cause = next((line.strip() for line in printed if line.strip()), "It gave no reason.")
            raise LeafedgeError(
                f"the app on {self.serial} stopped: {cause} (`adb logcat -b crash` may say more)"
            )

    def _shell(self, *words: str) -> subprocess.CompletedProcess[str]:
        return _call([*self._prefix, "shell", shlex.join(words)])

    def _expect(self, done: subprocess.CompletedProcess[str], what: str) -> None:
        if done.returncode:
            self._check_attached()
            raise LeafedgeError(f"the phone {self.serial} did not {what}: {done.stdout.strip()}")

    def _check_attached(self) -> None:
        if _attached(self.adb).get(self.serial) != "device":
            raise DeviceLostError(
                f"the phone {self.serial} was disconnected. Finished results are kept. "
                "Plug it in again, and repeat the command."
            )


def _attached(adb: str) -> dict[str, str]:
    """Each serial number's state."""
    done = _call([adb, "devices"])
    if done.returncode:
        raise DeviceLostError(f"`adb devices` failed: {done.stdout.strip()}")
    rows = (line.split("\t", 1) for line in done.stdout.splitlines() if "\t" in line)
    return {serial: state.split(" (")[0].split(";")[0].strip() for serial, state in rows}


def _choose(states: dict[str, str], serial: str | None) -> str:
    if not states:
        raise InputError("adb sees no phone. Plug one in, and turn on its USB debugging.")
    if serial and serial not in states:
        raise InputError(f"adb sees no phone {serial}. It sees: {', '.join(states)}")
    if not serial and len(states) > 1:
        choices = ", ".join(f"--device adb:{each}" for each in states)
        raise InputError(f"adb sees several phones. Choose one: {choices}")
    return serial or next(iter(states))


def _call(
    command: list[str], timeout: float | None = _PATIENCE_S
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, timeout=timeout, **_AS_TEXT)
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, str(error))
