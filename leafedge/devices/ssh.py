"""Commands on another machine, through the system's `ssh` and the user's own config."""

import logging
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

from leafedge._support.errors import ERROR_TAG, DeviceLostError, InputError

log = logging.getLogger(__name__)
T = TypeVar("T")

_ADDRESS = re.compile(
    r"ssh://(?:(?P<user>\w[\w.@-]*)@)?(?:(?P<host>\w[\w.-]*)|\[(?P<ipv6>[\da-f]*:[\w:.%]+)\])"
    r"(?::(?P<port>\d{1,5}))?(?P<path>/.*)?",
    re.IGNORECASE,
)
_DEFAULT_FOLDER = "./.cache/leafedge/bench"  # a login starts in the home folder
_OPTIONS = ("ConnectTimeout=15", "ServerAliveInterval=10", "LogLevel=ERROR")
_RECONNECT_AFTER = (1, 5, 20)  # seconds
_SSH_FAILED, _KILLED = 255, 137


@dataclass(frozen=True)
class Address:
    login: str  # host or user@host
    port: str | None
    folder: str

    @staticmethod
    def parse(text: str, default_folder: str = _DEFAULT_FOLDER) -> "Address":
        if not (found := _ADDRESS.fullmatch(text)):
            raise InputError(  # the text is not repeated, as it may hold a password
                "--device must be local, adb, adb:SERIAL or ssh://[USER@]HOST[:PORT][/FOLDER]. "
                "ssh asks for any password itself."
            )
        login = "@".join(filter(None, (found["user"], found["host"] or found["ipv6"])))
        path = re.sub(r"^/~(?=/|$)", ".", (found["path"] or "").rstrip("/"))
        return Address(login, found["port"], path or default_folder)

    @property
    def arguments(self) -> list[str]:
        return ["-p", self.port, self.login] if self.port else [self.login]


@dataclass(frozen=True)
class Reply:
    status: int
    output: str
    error: str  # the last line of stderr

    @property
    def cause(self) -> str:
        is_killed = self.status == _KILLED
        return "it was killed, most likely for lack of memory" if is_killed else self.error


class Link:
    """Every command runs in the address's folder."""

    def __init__(self, address: Address, shell: list[str]) -> None:
        """`shell` is the program, with its arguments, that runs a command line there."""
        self.address = address
        self._shell = shell

    def run(self, script: str, stdin: bytes = b"", show: bool = False) -> Reply:
        """`show` passes the command's stderr on as it comes, but for a final error."""
        folder = shlex.quote(self.address.folder)
        command = f"mkdir -p {folder} && cd {folder} && sh -c {shlex.quote(script)}"
        error = ""
        # Files cannot fill up, as pipes would while stderr is being read.
        with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as output:
            source.write(stdin)
            source.seek(0)
            with subprocess.Popen(
                [*self._shell, command],
                stdin=source,
                stdout=output,
                stderr=subprocess.PIPE,
                errors="replace",
            ) as ssh:
                for line in filter(None, map(str.strip, ssh.stderr or ())):
                    error = line.removeprefix(ERROR_TAG)
                    if show and line == error:
                        log.info(f"{self.address.login}: {line}")
            output.seek(0)
            reply = Reply(ssh.returncode, output.read().decode(errors="replace"), error)
        if reply.status == _SSH_FAILED:
            raise DeviceLostError(error or "the connection closed")
        return reply

    def log_in(self) -> None:
        try:
            self.run("true")
        except DeviceLostError as error:
            raise InputError(
                f"cannot log in to {self.address.login} ({error}). "
                f"Check that this works: {shlex.join(['ssh', *self.address.arguments])}"
            ) from error

    def retrying(self, step: Callable[[], T]) -> T:
        """Starts `step` again after a broken link, so it must be safe to repeat."""
        for pause in _RECONNECT_AFTER:
            with suppress(DeviceLostError):
                return step()
            log.warning(f"the connection to {self.address.login} broke. Trying again in {pause} s.")
            time.sleep(pause)
        return step()


@contextmanager
def linked(address: Address) -> Iterator[Link]:
    """Commands share one connection, so that a password is asked for once."""
    if not shutil.which("ssh"):
        raise InputError("--device ssh:// needs the ssh program. Install OpenSSH's client.")
    with tempfile.TemporaryDirectory() as folder:
        shared = ["ControlMaster=auto", f'ControlPath="{folder}/ssh"', "ControlPersist=600"]
        options = [*_OPTIONS, *(shared if os.name == "posix" else ())]
        ssh = ["ssh", "-T", *(f"-o{option}" for option in options)]
        try:
            yield Link(address, [*ssh, *address.arguments])
        finally:
            subprocess.run([*ssh, "-O", "exit", *address.arguments], capture_output=True)
