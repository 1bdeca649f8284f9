"""The kit's camera service, as systemd reports it."""

import contextlib
import os
import pwd
import re
import shlex
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from leafedge._support.errors import LeafedgeError

UNIT = "leafedge-camera.service"
DROP_IN = "deploy.conf"
_PROPERTIES = "LoadState,ActiveState,MainPID,WorkingDirectory,User,Restart,ExecStart,FragmentPath"
_BOOTED_WITH_SYSTEMD = Path("/run/systemd/system")
_POLLS = 30  # in the time for which the service must stay up
_START_PATIENCE = 4  # times that time: the old process has to stop, and RestartSec to pass


@dataclass(frozen=True)
class Service:
    state: str  # active, activating, deactivating, failed or inactive
    pid: int
    folder: Path
    user: str
    restarts_itself: bool
    command: str
    unit_file: Path

    @staticmethod
    def find() -> "Service | None":
        shown = _run("systemctl", "show", UNIT, f"--property={_PROPERTIES}")
        if shown.returncode and _BOOTED_WITH_SYSTEMD.exists():
            raise LeafedgeError(f"systemctl does not answer ({shown.stderr.strip()}). Try again.")
        values = dict(re.findall(r"(?m)^(\w+)=(.*)$", shown.stdout))
        if values.get("LoadState") != "loaded":
            return None
        command = re.search(r"argv\[\]=(.*?) ; ", values.get("ExecStart", ""))
        return Service(
            state=values["ActiveState"],
            pid=int(values["MainPID"]),
            folder=Path(values.get("WorkingDirectory", "").lstrip("!") or "/"),
            user=values.get("User") or "root",
            restarts_itself=values.get("Restart") == "always",
            command=command[1] if command else "",
            unit_file=Path(values["FragmentPath"]),
        )

    @property
    def is_stopped(self) -> bool:
        return self.state == "inactive"

    def follows(self, link: Path) -> bool:
        return self.folder.parent.resolve() / self.folder.name == link

    def check_can_follow(self, link: Path) -> None:
        """Refuses a service that would go on with the old model, or lose its log."""
        command = self.command.replace(f"{link}/", "./").replace(str(link), ".")
        words = command.split()
        has_bundle = "." in words or "./" in words
        has_program = ".venv/bin/leafedge" in words or "./.venv/bin/leafedge" in words
        if not (has_bundle and has_program) or re.search(r"[ =]\.\./", command):
            raise LeafedgeError(
                f"the camera service would keep running the old release ({self.command}). "
                f"In {self.unit_file}, make ExecStart begin with `/usr/bin/env .venv/bin/leafedge "
                "camera .` and write any ../ path in full. Then run: sudo systemctl daemon-reload"
            )
        if not self.follows(link) and not (self._is_mine or self.user in ("root", "0")):
            raise LeafedgeError(
                f"the camera service runs as the user {self.user}, who may not be able to read "
                f"{link.parent}. Log in as that user."
            )

    def follow(self, link: Path) -> None:
        """A drop-in changes the folder alone, so the user's own unit stays as it is."""
        source, target = link.parent / DROP_IN, Path(f"{self.unit_file}.d") / DROP_IN
        source.write_bytes(b"[Service]\n" + working_directory(link) + b"\n")
        copy = ["install", "-D", "-m", "644", str(source), str(target)]
        is_done = _as_root(*copy) and _as_root("systemctl", "daemon-reload")
        if not is_done or not (now := Service.find()) or not now.follows(link):
            raise LeafedgeError(
                f"the camera service has to be pointed at {link} once, which needs root. On the "
                f"device, run `sudo {shlex.join(copy)} && sudo systemctl daemon-reload`, and "
                "then repeat this command."
            )

    def restart(self) -> None:
        """Without root it ends the process, which systemd then starts again."""
        if _as_root("systemctl", "restart", UNIT):
            return
        if not (self._is_mine and self.restarts_itself and self.state != "failed"):
            raise LeafedgeError(
                "the camera service cannot be restarted without root. Allow "
                f"`sudo systemctl restart {UNIT}` without a password, or set Restart=always."
            )
        if (now := Service.find()) and now.pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(now.pid, signal.SIGTERM)

    @property
    def _is_mine(self) -> bool:
        return self.user in (str(os.getuid()), pwd.getpwuid(os.getuid()).pw_name)


def comes_up(old_pid: int, stay_up_s: float) -> bool:
    """Whether a new process starts and stays. One that fails is soon restarted, with another id."""
    deadline = time.monotonic() + _START_PATIENCE * stay_up_s
    while (pid := _running_pid()) in (0, old_pid):
        if time.monotonic() > deadline:
            return False
        time.sleep(stay_up_s / _POLLS)
    deadline = time.monotonic() + stay_up_s
    while time.monotonic() < deadline:
        time.sleep(stay_up_s / _POLLS)
        if _running_pid() != pid:
            return False
    return True


def working_directory(folder: Path) -> bytes:
    return b"WorkingDirectory=" + bytes(folder).replace(b"%", b"%%")


def _running_pid() -> int:
    service = Service.find()
    return service.pid if service and service.state == "active" else 0


def _as_root(*command: str) -> bool:
    """With no terminal here, neither of these can wait for a password."""
    return not _run(*command).returncode or not _run("sudo", "-n", *command).returncode


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="surrogateescape",
            start_new_session=True,
        )
    except FileNotFoundError as error:
        return subprocess.CompletedProcess(command, 127, "", str(error))
