import shutil
from pathlib import Path

import pytest
from benching import CLASSIFIER, STORED
from commands import leafedge as cli
from devices.deploying.boards import UNIT, bundle_named
from loopback_ssh import BARE_PYTHON, write_program

import leafedge
from leafedge.devices import sending

ADAPTED = STORED.with_name("version-1c") / "adapted"
AWKWARD = """it's a "$HOME" `folder`; 100% & more"""


def sent(done):
    lines = done.stderr.splitlines()
    return [line.partition(": ")[2] for line in lines if line.startswith("sending to")]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_releases_follow_each_other_and_only_a_users_files_outlast_three(board, tmp_path):
    board.root = board.home / "it's a folder; 100% & more"
    board.address += f"/~/{board.root.name}"
    a, b, c, d = (bundle_named(name, tmp_path / AWKWARD) for name in "abcd")
    assert "No release" in board.deploy("--status").stdout and not board.root.exists()
    assert sent(board.deploy(a)) == ["8 of 8 files, 0.3 MB"]
    first = (board.root / "current").resolve()
    (first / "scouting").mkdir()
    (first / "scouting/labels.jsonl").write_text("mine")
    (first / UNIT).write_text("edited")

    assert sent(board.deploy(b)) == ["3 of 8 files, 0.0 MB"]  # the two that differ, and the unit
    board.deploy(c)
    board.deploy(d)
    assert (board.runs(), board.releases) == ("d", ["b", "c", "d"])
    assert files_in(first) == {first / "scouting/labels.jsonl": b"mine", first / UNIT: b"edited"}
    assert (board.root / "current/scouting/labels.jsonl").read_text() == "mine"

    for name in "cb":
        assert "rolled back" in board.deploy("--rollback").stdout and board.runs() == name
    assert "no earlier release" in board.deploy("--rollback", exit_code=1).stdout
    assert not sent(board.deploy(d))
    assert (board.runs(), board.releases) == ("d", ["b", "d"])  # c was rolled back from


def test_a_folder_that_pips_launcher_would_run_is_refused(board, tmp_path):
    board.address += f"/~/{AWKWARD}"
    assert "a shell would act" in board.deploy(bundle_named("a", tmp_path), exit_code=1).stdout
    assert not any((board.home / AWKWARD).glob("releases/*"))


@pytest.mark.full
def test_the_same_bundle_changes_nothing_unless_the_release_is_damaged(board, tmp_path):
    bundle = bundle_named("a", tmp_path)
    board.deploy(bundle)
    board.enable_service(board.root / "current")
    process = (board.home / "systemd/pid").read_text()
    again = board.deploy(bundle)
    assert " unchanged: " in again.stdout and not sent(again)
    assert (board.home / "systemd/pid").read_text() == process
    assert not Path(f"{board.unit}.d").exists()  # its unit already names `current`

    (board.root / "current/own.bin").write_bytes(b"rotten")
    assert sent(board.deploy(bundle)) == ["1 of 8 files, 0.0 MB"]
    assert board.runs() == board.camera_runs() == "a"


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        ("install", "install.sh failed: pip could not install it"),
        ("predict", "the self-test failed: it gives the wrong answer"),
        ("camera", "did not stay up: see `journalctl -u leafedge-camera.service`. The device went"),
    ],
)
def test_a_bad_release_leaves_the_device_on_the_one_installed_by_hand(
    board, tmp_path, stage, message
):
    board.enable_service(board.install_by_hand(bundle_named("old", tmp_path)))
    assert message in board.deploy(bundle_named("bad", tmp_path, stage), exit_code=1).stdout
    assert board.runs() == board.camera_runs() == "old"
    assert "unfinished" not in board.deploy("--status").stdout


@pytest.mark.full
def test_a_device_from_the_kit_is_taken_over_untouched_and_without_root(board, tmp_path):
    old = board.install_by_hand(bundle_named("old", tmp_path))
    (old / "labels.jsonl").write_text("mine")
    board.enable_service(old, lambda unit: unit.replace("camera .", "camera . --source pi"))
    before = files_in(old), board.unit.read_text()
    assert f"It runs {old} (old)" in board.deploy("--status").stdout

    (board.home / "needs-password").touch()
    new = bundle_named("new", tmp_path)
    shutil.rmtree(new / "wheels")
    write_program(new / "wheels/leafedge.whl", "")  # the runtime has to come from the old venv
    assert "sudo systemctl daemon-reload" in board.deploy(new, exit_code=1).stdout
    assert board.runs() == board.camera_runs() == "old"
    board.systemctl("daemon-reload")
    assert sent(board.deploy(new)) == ["3 of 8 files, 0.0 MB"]
    assert board.runs() == board.camera_runs() == "new"
    board.deploy("--rollback")
    assert board.runs() == board.camera_runs() == "old"
    assert (files_in(old), board.unit.read_text()) == before


@pytest.mark.full
@pytest.mark.parametrize(
    ("was", "edited"),
    [("camera .", "camera /opt/bundle"), ("/var/lib/leafedge", "../log"), ("User=", "User=77")],
)
def test_a_service_that_could_not_follow_is_refused_first(board, tmp_path, was, edited):
    old = board.install_by_hand(bundle_named("old", tmp_path))
    board.enable_service(old, lambda unit: unit.replace(was, edited))
    assert "the camera service" in board.deploy(bundle_named("new", tmp_path), exit_code=1).stdout
    assert not board.releases and not Path(f"{board.unit}.d").exists()


@pytest.mark.full
def test_a_stopped_service_stays_stopped_and_another_folder_leaves_it_alone(board, tmp_path):
    board.enable_service(board.install_by_hand(bundle_named("old", tmp_path)))
    board.systemctl("stop", UNIT)
    assert "service is stopped" in board.deploy(bundle_named("new", tmp_path)).stdout
    second = ["--device", f"{board.address}/~/second"]
    assert "left alone" in cli("deploy", bundle_named("other", tmp_path), *second).stderr
    board.systemctl("restart", UNIT)
    assert board.camera_runs() == "new"


@pytest.mark.full
def test_a_model_adapted_on_the_device_is_warned_of_and_never_deleted(board, tmp_path, monkeypatch):
    from_host = bundle_named("from-host", tmp_path, source=ADAPTED)
    board.deploy(from_host)
    with monkeypatch.context() as on_the_device:
        on_the_device.setenv("HOME", str(board.home))
        on_the_device.setenv("PATH", f"{board.python.parent}:/usr/bin:/bin")
        there = bundle_named("farm", board.home, source=ADAPTED)
        assert "warning" not in cli("deploy", there, "--device", "local").stderr
    printed = board.deploy(bundle_named("a", tmp_path)).stderr
    assert printed.index("adapted on the device (farm)") < printed.index("sending")
    for name in "bc":
        assert "warning" not in board.deploy(bundle_named(name, tmp_path)).stderr
    assert board.releases == ["a", "b", "c", "farm"]


def test_several_devices_stop_at_the_first_failure_unless_told_to_go_on(new_board, tmp_path):
    north, east, south = boards = [new_board(name) for name in ("north", "east", "south")]
    (tmp_path / "farm.txt").write_text("".join(f"{board.address}\n" for board in boards))
    a, b = bundle_named("a", tmp_path), bundle_named("b", tmp_path)

    def words(*arguments, exit_code):
        done = cli("deploy", *arguments, "--devices", tmp_path / "farm.txt", exit_code=exit_code)
        return [line.split("  ")[1].partition(":")[0] for line in done.stdout.splitlines()]

    east.is_up = False
    assert words(a, "--keep-going", exit_code=1) == ["deployed", "failed", "deployed"]
    assert words(b, exit_code=1) == ["deployed", "failed", "skipped"]
    assert words("--status", exit_code=1) == ["checked", "failed", "checked"]
    east.is_up = True
    assert words(b, "--rollback", exit_code=0) == ["rolled back", "unchanged", "unchanged"]
    assert north.runs() == south.runs() == "a"

    east.is_up = False
    found = leafedge.deploy(device=[north.address, east.address], status=True)
    assert [(each.outcome, each.run_id) for each in found.devices] == [
        ("checked", "a"),
        ("failed", None),
    ]
    assert found.failures == (found.devices[1].error,)
    with pytest.raises(leafedge.LeafedgeError, match="ssh://east: cannot log in"):
        leafedge.deploy(a, device=east.address)


@pytest.mark.full
def test_a_link_that_keeps_breaking_still_brings_a_large_file_across(board, tmp_path, monkeypatch):
    """Each connection delivers 250 kB, of which the worker's own code is a part, and then dies."""
    cut = f'head -c 250000 | {BARE_PYTHON} "$@"'
    write_program(board.python, f'[ "$1" != -V ] || exec {BARE_PYTHON} -V\n{cut}')
    monkeypatch.setattr(sending, "_BATCH_BYTES", 2_000_000)
    printed = sent(board.deploy(bundle_named("a", tmp_path, own_bytes=1_000_000)))
    assert board.runs() == "a" and len(printed) > 5 and printed[-1].startswith(("1 of", "2 of"))


def test_a_folder_that_holds_a_bundle_is_not_written_to(board, tmp_path):
    old = board.install_by_hand(bundle_named("old", tmp_path))
    before = files_in(old)
    board.address += str(old)
    assert "left alone" in board.deploy(bundle_named("new", tmp_path), exit_code=1).stdout
    assert files_in(old) == before


def test_a_bad_request_is_refused_before_any_device_is_asked(board, tmp_path):
    damaged = bundle_named("damaged", tmp_path)
    (damaged / "own.bin").write_bytes(b"")
    for arguments, message in [
        ([], "give the bundle"),
        (["--rollback", "--status"], "either"),
        ([CLASSIFIER], "is missing install.sh"),
        ([damaged], "checksum is wrong"),
        (["--status", "--device", "ssh://pi:secret@pi"], "--device must be ssh://"),
        (["--status", "--devices", tmp_path / "absent"], "No such file"),
    ]:
        refused = board.deploy(*arguments, exit_code=2)
        assert message in refused.stderr and "secret" not in refused.stderr
    assert not (board.home / "sshd.log").exists()
