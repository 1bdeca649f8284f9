import os
import shutil

import pytest
from devices.deploying.boards import Board
from loopback_ssh import SSHD, write_program

from leafedge.devices import ssh
from leafedge.devices.deploying import remote


@pytest.fixture
def new_board(tmp_path_factory, monkeypatch):
    """`new_board(name)` starts a server, which `ssh` then knows by that name."""
    if not SSHD or not (program := shutil.which("ssh")):
        pytest.skip("OpenSSH's server and client are not both installed")
    folder, boards = tmp_path_factory.mktemp("boards"), []
    write_program(folder / "bin/ssh", f'exec {program} -F {folder}/config "$@"')
    monkeypatch.setenv("PATH", f"{folder / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setattr(ssh, "_RECONNECT_AFTER", (0, 0))
    monkeypatch.setattr(remote, "STAY_UP_S", 0.5)

    def start(name):
        boards.append(Board(name, folder / name))
        with (folder / "config").open("a") as config:
            config.write(f"Host {name}\n{(folder / name / 'ssh_config').read_text()}")
        return boards[-1]

    yield start
    for board in boards:
        board.close()


@pytest.fixture
def board(new_board):
    return new_board("pi")
