"""A real sshd on loopback, with its own keys, behind a link that can be cut."""

import contextlib
import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
import threading
import time
from pathlib import Path

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
# Not the venv's own Python, so that leafedge comes only from what `bench` sends.
BARE_PYTHON = shlex.quote(os.path.realpath(sys.executable))
EQUIPPED_PYTHON = (
    f'PYTHONPATH="$PYTHONPATH":{shlex.quote(sysconfig.get_path("purelib"))} exec {BARE_PYTHON} "$@"'
)


def write_program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Server:
    """`client_bin` holds an `ssh` that knows it as `board`. Its sessions find `python`."""

    def __init__(self, folder):
        self.client_bin, self.python = folder / "client", folder / "device/python3"
        self.is_up, self._connections = True, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        for key in ("host", "user"):
            keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key]
            subprocess.run(keygen, check=True)
        (folder / "known").write_text(f"board {(folder / 'host.pub').read_text()}")
        (folder / "sshd_config").write_text(
            f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nStrictModes no\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\n"
            f"SetEnv PATH={self.python.parent}:/usr/bin:/bin HOME={folder} "
            f"LEAFEDGE_CACHE={folder}/cache\n"
        )
        (folder / "ssh_config").write_text(
            f"HostName 127.0.0.1\nPort {self._listener.getsockname()[1]}\nHostKeyAlias board\n"
            f"User {getpass.getuser()}\nIdentityFile {folder}/user\nIdentitiesOnly yes\n"
            f"IdentityAgent none\nUserKnownHostsFile {folder}/known\nBatchMode yes\n"
        )
        (folder / ".bashrc").write_text("echo 'Welcome to {the board}'\n")
        ssh = f'exec {shutil.which("ssh")} -F {folder}/ssh_config "$@"'
        write_program(self.client_bin / "ssh", ssh)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # as the system's service does
        self._command = [SSHD, "-i", "-f", folder / "sshd_config", "-E", folder / "sshd.log"]
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        """As inetd does: an sshd for each connection."""
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                threading.Thread(target=self._answer, args=[connection]).start()

    def _answer(self, connection):
        with connection:
            if self.is_up:
                self._connections.append(connection)
                subprocess.run(self._command, stdin=connection, stdout=connection)

    def cut(self):
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()
