"""Whatever goes wrong at whichever step, a whole release answers and a rerun finishes."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from devices.deploying.boards import FAKES, bundle_named
from loopback_ssh import BARE_PYTHON, wait_until, write_program

# The device's action just before which the fault strikes.
STEPS = {
    "asking": ["Popen.*'show'"],
    "beginning": ["os.rename.*incoming.json"],
    "reusing": ["shutil.copyfile"],
    "receiving": [r"open.*\.parts/.*'r\+'"],
    "installing": ["Popen.*install.sh"],
    "marking": ["os.rename.*installed.json"],
    "testing": ["Popen.*predict"],
    "switching": ["os.rename.*current.partial"],
    "restarting": ["Popen.*'restart'"],
    "confirming": ["Popen.*'restart'", r"open.*releases\.json.*partial"],
    "pruning": ["os.remove.*own.bin"],
}
IMPATIENT_COMMAND = """
from leafedge.cli.main import main
from leafedge.devices.deploying import remote
from leafedge.devices import ssh
remote.STAY_UP_S, ssh._RECONNECT_AFTER = 0.5, (0,)
main()
"""


@pytest.fixture
def running(board, tmp_path):
    """A board whose camera service runs the release `first`."""
    pausing = f'exec {BARE_PYTHON} -I -S {FAKES / "pausing.py"} "$4"'
    write_program(board.python, f'[ "$1" != -V ] || exec {BARE_PYTHON} -V\n{pausing}')
    board.deploy(bundle_named("first", tmp_path))
    board.enable_service(board.root / "current")
    return board


@pytest.fixture
def small_disk(board):
    board.root.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", board.root]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted, which needs root")
    yield
    subprocess.run(["umount", "--lazy", board.root], check=True)


def cut_link(board, command, worker):
    board.is_up = False
    board.cut()


def kill_command(board, command, worker):
    os.killpg(command.pid, signal.SIGKILL)


def kill_both_ends(board, command, worker):
    kill_command(board, command, worker)
    os.kill(worker, signal.SIGKILL)


def fill_disk(board, *_):
    with (board.root / "filler").open("ab", buffering=0) as filler, pytest.raises(OSError):
        while True:
            filler.write(bytes(1 << 20))


def interrupted(board, step, fault, *arguments):
    """Returns the command's exit code and what it printed, once the device is idle again."""
    (board.home / "pause-at").write_text("\n".join(STEPS[step]))
    paused = board.home / "paused"
    with subprocess.Popen(
        [sys.executable, "-c", IMPATIENT_COMMAND, "deploy", *arguments, "--device", board.address],
        env=os.environ | {"TMPDIR": str(board.home)},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as command:
        wait_until(lambda: paused.exists() or command.poll() is not None)
        worker = int(paused.read_text())
        fault(board, command, worker)
        paused.unlink()
        printed = command.stdout.read()
    wait_until(lambda: has_ended(worker))
    return command.returncode, printed


def has_ended(pid):
    with contextlib.suppress(OSError):
        return "\nState:\tZ" in Path(f"/proc/{pid}/status").read_text()
    return True


def mend(board):
    board.is_up = True
    (board.root / "filler").unlink(missing_ok=True)


def interrupt_each(board, folder, fault, steps=STEPS):
    """Each step's name is also that of the release whose deploy is interrupted there."""
    names, failures = ["first"], {}
    for step in steps:
        bundle = bundle_named(step, folder, own_bytes=3_000_000)  # more than ssh sends ahead
        exit_code, printed = interrupted(board, step, fault, bundle)
        assert {board.runs(), board.camera_runs()} <= {names[-1], step}, step
        if exit_code:
            failures[step] = printed
        else:
            assert board.runs() == board.camera_runs() == step
        mend(board)
        printed = board.deploy(bundle).stdout
        assert board.runs() == board.camera_runs() == step
        assert printed.endswith(f"({names[-1]}).\n") and "unfinished" not in printed
        names.append(step)
        assert board.releases == sorted(names[-3:])
    assert len(list(board.root.glob("releases/*"))) == len(names[-3:])
    return failures


def test_a_deploy_that_dies_between_the_switch_and_the_restart_is_finished(running, tmp_path):
    assert interrupt_each(running, tmp_path, kill_both_ends, ["restarting"])


@pytest.mark.full
@pytest.mark.parametrize("fault", [kill_command, kill_both_ends])
def test_a_command_is_killed_at_each_step(running, tmp_path, fault):
    assert list(interrupt_each(running, tmp_path, fault)) == list(STEPS)


@pytest.mark.full
def test_the_link_is_cut_at_each_step(running, tmp_path):
    failures = interrupt_each(running, tmp_path, cut_link)
    assert list(failures) == list(STEPS)[:-1]  # by the last, the switch is known to be done
    assert all("Repeat this command" in printed for printed in failures.values())


@pytest.mark.full
def test_the_disk_fills_at_each_step(small_disk, running, tmp_path):
    failures = interrupt_each(running, tmp_path, fill_disk)
    assert list(failures) == list(STEPS)[:5]  # once a release is installed, it needs no more room
    assert all("the device's disk is full" in printed for printed in failures.values())


@pytest.mark.full
def test_a_device_with_a_full_disk_can_go_back(small_disk, running, tmp_path):
    running.deploy(bundle_named("second", tmp_path))
    fill_disk(running)
    running.deploy("--rollback")
    assert running.runs() == running.camera_runs() == "first"


@pytest.mark.full
@pytest.mark.parametrize("fault", [cut_link, kill_both_ends])
def test_a_rollback_that_is_repeated_after_a_fault_goes_back_once(running, tmp_path, fault):
    running.deploy(bundle_named("second", tmp_path))
    third = bundle_named("third", tmp_path)
    for step in ("switching", "restarting", "confirming"):
        running.deploy(third)
        assert interrupted(running, step, fault, "--rollback")[0]
        mend(running)
        running.deploy("--rollback")
        assert running.runs() == running.camera_runs() == "second"
