"""The camera service's settings belong to the device, and outlast each release."""

import shutil

from devices.deploying.boards import bundle_named

from leafedge.formats.camera_settings import read_settings


def test_deploy_fills_them_and_updates_and_rollbacks_keep_them(board, tmp_path):
    a, b = (bundle_named(name, tmp_path) for name in "ab")
    current = board.root / "current"
    (a / "camera.conf").write_text("source = pi\nplot = East\ngps = gpsd")
    first = board.deploy(a, "--camera", "plot=North #2", "--camera", "gps=")
    assert "settings are: source = pi, plot = North #2." in first.stdout
    assert "ignores camera.conf" in first.stderr  # as its kit is of the first release
    with (current / "camera.conf").open("a") as file:
        file.write("# upside down\nrotate = 180\n")

    (b / "camera.conf").write_text("source = 0\ngps = gpsd\ncrop = bean")
    assert "keeps its own source and gps" in board.deploy(b).stderr
    kept = {"source": "pi", "plot": "North #2", "gps": "", "rotate": "180", "crop": "bean"}
    assert read_settings(current) == kept and board.runs() == "b"

    assert " deployed: " in board.deploy("--camera", "plot=South").stdout
    board.deploy("--rollback")
    assert read_settings(current) == kept | {"plot": "South"} and board.runs() == "a"
    assert "# upside down" in (current / "camera.conf").read_text()
    assert "does not know rice" in board.deploy(b, "--camera=crop=rice", exit_code=2).stderr


def test_a_crop_that_the_model_lacks_is_noticed_without_a_running_service(board, tmp_path):
    a, b = (bundle_named(name, tmp_path) for name in "ab")
    board.deploy(a)
    assert "cannot start" not in board.deploy(b, "--camera=crop=Beans").stdout
    for rollback in ([], ["--rollback"]):
        refused = board.deploy(*rollback, "--camera=crop=rice", exit_code=1)
        assert "does not know rice" in refused.stdout and board.runs() == "b"
    assert read_settings(board.root / "current") == {"crop": "Beans"}

    (board.root / "current/camera.conf").write_text("crop = rice\n")
    for command in ("--status", "--rollback", b):
        assert "camera cannot start" in board.deploy(command).stdout


def test_the_service_restarts_with_new_settings_or_gets_the_old_ones_back(board, tmp_path):
    assert "Give a bundle" in board.deploy("--camera=plot=North", exit_code=1).stdout
    by_hand = shutil.copytree(bundle_named("a", tmp_path), tmp_path / "by hand")
    (by_hand / "camera.conf").write_text("source = pi\n")
    board.enable_service(board.install_by_hand(by_hand))
    assert "by hand" in board.deploy("--camera=plot=North", exit_code=1).stdout
    board.deploy(bundle_named("b", tmp_path))
    process = (board.home / "systemd/pid").read_text()

    board.deploy("--camera=plot=North")
    assert (board.home / "systemd/pid").read_text() != process
    refused = board.deploy("--camera=source=unplugged", exit_code=1)
    assert "went back to its earlier settings" in refused.stdout and board.camera_runs() == "b"
    assert read_settings(board.root / "current") == {"source": "pi", "plot": "North"}
