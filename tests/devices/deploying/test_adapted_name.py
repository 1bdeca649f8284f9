"""The name that `adapt --name` gives, where a user looks for it."""

import shutil

import pytest
from benching import STORED, bench, report
from commands import leafedge
from devices.deploying.boards import FAKES

from leafedge.data.drawn import draw_leaf

NAME = "North field"


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    work, bundle = tmp_path_factory.mktemp("named"), STORED.with_name("version-1c") / "bundle"
    for disease in ("healthy", "rust"):  # of a new crop, so that the tiny model can forget nothing
        (folder := work / "farm/coffee" / disease).mkdir(parents=True)
        for seed in range(3):
            draw_leaf(f"bean/{disease}", "field", seed).save(folder / f"{seed}.jpg")
    leafedge("adapt", bundle, work / "farm", "--name", NAME, "--out", work / "adapted")
    return work / "adapted"


def test_the_devices_status_shows_it(adapted, board):
    shutil.copy(FAKES / "install.sh", adapted)
    (adapted / "wheels").mkdir()
    (adapted / "wheels/runtime.whl").write_text("a stand-in")
    board.enable_service(board.install_by_hand(adapted))
    assert f"({NAME}; made on the device)" in board.deploy("--status").stdout


def test_the_report_shows_it(adapted, tmp_path):
    result = bench(adapted, tmp_path / "results")
    page, _ = report(tmp_path, [result], "report.html")
    assert NAME in page.read_text()
