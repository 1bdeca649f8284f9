import getpass
import os
import shlex
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from benching import CLASSIFIER, DETECTOR, altered, bench
from commands import leafedge
from hypothesis import given
from hypothesis import strategies as st
from loopback_ssh import BARE_PYTHON, EQUIPPED_PYTHON, SSHD, Server, wait_until, write_program

from leafedge._support.errors import InputError
from leafedge.devices import ssh
from leafedge.devices.ssh import Address
from leafedge.formats.manifest import Manifest
from leafedge.measuring.benchmarking.ssh_worker import MEASUREMENT
from leafedge.measuring.report.comparison import read_results

AWKWARD = """it's a "$HOME" `folder`; & more"""


@pytest.fixture
def board(tmp_path_factory, monkeypatch):
    if not SSHD or not shutil.which("ssh"):
        pytest.skip("OpenSSH's server and client are not both installed")
    server = Server(tmp_path_factory.mktemp("ssh"))
    server.folder = tmp_path_factory.mktemp("device") / AWKWARD
    server.options = ["--device", f"ssh://{getpass.getuser()}@board{server.folder}"]
    write_program(server.python, EQUIPPED_PYTHON)
    monkeypatch.setenv("PATH", f"{server.client_bin}:{os.environ['PATH']}")
    monkeypatch.setattr(ssh, "_RECONNECT_AFTER", (0, 0))
    yield server
    server.close()


def test_the_device_gives_the_local_answers_and_is_sent_only_what_it_lacks(board, tmp_path):
    bundle = shutil.copytree(CLASSIFIER, tmp_path / AWKWARD / "my bundle's")
    write_program(bundle / ".venv/bin/python", "exit 1")
    data = tmp_path / AWKWARD / "farm"
    for number, photo in enumerate(Manifest.load(CLASSIFIER / "tests").photos):
        (data / photo.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo.path, data / photo.label / f"{AWKWARD} {number}.jpg")
    here = bench(bundle, tmp_path / "here", "--data", data)
    there = bench(bundle, tmp_path / "there", "--data", data, *board.options)
    assert len(there.answers) == 12 and there.answers == here.answers
    assert (there.regions, there.flags) == (here.regions, ())
    assert there.telemetry.peak_memory_bytes and all(m.preview.is_file() for m in there.mistakes)
    assert not list(board.folder.rglob(".venv"))

    next((board.folder / "photos").iterdir()).write_bytes(b"cut short")
    options = ["--data", data, "--quick", "--threads", "1", "--out", tmp_path / "there"]
    printed = leafedge("bench", bundle, *options, *board.options).stderr
    (sent,) = [line for line in printed.splitlines() if line.startswith("sending ")]
    assert sent.startswith("sending the photos: 1 of 12 files") and "collecting" not in printed
    assert [result.answers for result in read_results([tmp_path / "there"])] == [here.answers]


def test_a_file_resumes_when_the_link_breaks_within_it(board, tmp_path):
    """Each connection that brings files delivers 700 kB, and then dies."""
    cut = f'[ "$1" != -I ] || {{ head -c 700000 | {BARE_PYTHON} "$@"; exit; }}'
    write_program(board.python, f"{cut}\n{EQUIPPED_PYTHON}")
    bundle = altered(CLASSIFIER, tmp_path / "bundle", {"large.bin": os.urandom(2_000_000)})
    assert bench(bundle, tmp_path / "out", *board.options).answers
    (arrived,) = board.folder.rglob("large.bin")
    assert arrived.read_bytes() == (bundle / "large.bin").read_bytes()


def test_a_detectors_options_and_its_classifier_reach_the_device(board, tmp_path):
    options = ["--then", CLASSIFIER, "--tile-size", "128", "--max-boxes", "3", "--sustain", "0.002"]
    there = bench(DETECTOR, tmp_path / "there", *options, *board.options)
    assert there.answers == bench(DETECTOR, tmp_path / "here", *options).answers
    assert any(answer.boxes for answer in there.answers) and len(there.telemetry.sustained) > 1


def test_a_device_without_the_runtime_gets_a_command_that_mends_it(board, tmp_path):
    write_program(board.python, f'exec {BARE_PYTHON} -S "$@"')
    write_program(tmp_path / "python", EQUIPPED_PYTHON)
    script = 'cd "$(dirname "$0")" && mkdir -p .venv/bin && ls wheels/a.whl && '
    script += f"cp {shlex.quote(str(tmp_path / 'python'))} .venv/bin/"
    bundle = altered(CLASSIFIER, tmp_path / "bundle", {"install.sh": script.encode()})
    write_program(bundle / "wheels/a.whl", "")
    refused = leafedge("bench", bundle, "--out", tmp_path / "out", *board.options, exit_code=2)
    assert "No module named" in refused.stderr and "Traceback" not in refused.stderr

    subprocess.run(refused.stderr.partition("--setup, or run: ")[2], shell=True, check=True)
    (venv,) = board.folder.rglob(".venv")
    shutil.rmtree(venv)
    assert bench(bundle, tmp_path / "out", "--setup", *board.options).answers
    newer = altered(bundle, tmp_path / "newer", change=lambda b: replace(b, created="later"))
    assert bench(newer, tmp_path / "again", *board.options).answers  # on the earlier one's .venv


def hold_measurement(board, folder, number):
    """The device's Python makes `held` at that measurement, and goes on once `go` exists."""
    count = f'echo >>{folder}/count; [ "$(wc -l <{folder}/count)" = {number} ]'
    wait = f"touch {folder}/held; until [ -e {folder}/go ]; do sleep 0.05; done"
    write_program(
        board.python, f'if [ "$3" = measure ] && {{ {count}; }}; then {wait}; fi\n{EQUIPPED_PYTHON}'
    )


def test_a_dropped_link_loses_neither_a_saved_result_nor_the_one_under_way(board, tmp_path):
    second = altered(CLASSIFIER, tmp_path / "second", change=lambda b: replace(b, created="later"))
    hold_measurement(board, tmp_path, 2)
    options = ["--quick", "--threads", "1", "--out", tmp_path / "out", *board.options]
    with ThreadPoolExecutor() as pool:
        run = pool.submit(leafedge, "bench", CLASSIFIER, second, *options, exit_code=1)
        wait_until(lambda: (tmp_path / "held").exists() or run.done())
        board.is_up = False
        board.cut()
        (tmp_path / "go").touch()
    assert "Finished results are saved" in run.result().stderr
    assert [result.bundle for result in read_results([tmp_path / "out"])] == ["bundle"]

    wait_until(lambda: list(board.folder.glob("jobs/*.done")))
    unattended = MEASUREMENT.read(next(board.folder.glob("jobs/*.done")))
    board.is_up = True
    leafedge("bench", second, *options)
    assert read_results([tmp_path / "out"])[1].latency == unattended.latency


def test_a_link_that_comes_back_finishes_the_run(board, tmp_path):
    hold_measurement(board, tmp_path, 1)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(bench, CLASSIFIER, tmp_path / "out", *board.options)
        wait_until(lambda: (tmp_path / "held").exists() or run.done())
        board.cut()
        (tmp_path / "go").touch()
    assert len(run.result().answers) == 12
    assert len((tmp_path / "count").read_text().splitlines()) == 2


def test_ctrl_c_stops_the_device_too(board, tmp_path):
    command = [sys.executable, "-m", "leafedge", "bench", CLASSIFIER, "--sustain", "10"]
    lock = board.folder / "jobs/lock"
    with subprocess.Popen(
        [*command, "--threads", "1", "--out", tmp_path, *board.options],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a CI job may ignore it
    ) as host:
        wait_until(lambda: (lock.exists() and lock.read_text()) or host.poll() is not None)
        os.killpg(host.pid, signal.SIGINT)
    assert subprocess.run(["flock", "--wait", "120", lock, "true"]).returncode == 0


def test_a_device_that_does_not_answer_gets_one_message(board, tmp_path):
    board.is_up = False
    refused = leafedge("bench", CLASSIFIER, "--out", tmp_path, *board.options, exit_code=2)
    assert refused.stderr.startswith("error: cannot log in") and refused.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("text", "arguments", "folder"),
    [
        ("ssh://pi", ["pi"], "./.cache/leafedge/bench"),
        ("ssh://me@pi.local:2222/", ["-p", "2222", "me@pi.local"], "./.cache/leafedge/bench"),
        ("ssh://me@[fe80::1%eth0]/~/my bench", ["me@fe80::1%eth0"], "./my bench"),
        ("ssh://pi/mnt/ssd", ["pi"], "/mnt/ssd"),
    ],
)
def test_addresses(text, arguments, folder):
    address = Address.parse(text)
    assert (address.arguments, address.folder) == (arguments, folder)


@given(st.text("-@:/[]~ a1=", max_size=10))
def test_no_address_becomes_an_option_or_keeps_a_password(rest):
    try:
        address = Address.parse(f"ssh://{rest}")
    except InputError:
        return
    assert not address.login.startswith("-") and " " not in address.login
    assert ":" not in address.login.rpartition("@")[0] and address.folder[0] in "./"
