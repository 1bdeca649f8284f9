"""The tutorial's commands, in order, with a real ssh server in the place of the Pi."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from commands import leafedge

pytestmark = pytest.mark.full

TUTORIAL = (Path(__file__).parents[3] / "docs/tutorial.md").read_text()
PI = "ssh://pi@raspberrypi.local"


def sort_photos(source):
    for folder in sorted(source.iterdir()):
        for number, photo in enumerate(sorted(folder.iterdir())[:20]):
            destination = Path("farm" if number < 10 else "check", folder.name)
            destination.mkdir(parents=True, exist_ok=True)
            shutil.copy(photo, destination)


def test_it_leads_from_a_first_answer_to_an_adapted_model_on_a_device(
    shared, board, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(min(shared.glob("leaves/ibean/test/*rust*/*")), "leaf.jpg")
    sort_photos(shared / "farms/sugarcane-india")

    lines = re.findall(r"^    leafedge (.*)", TUTORIAL.replace(PI, board.address), re.MULTILINE)
    first, _, new_site, adapted, here, _, there, _ = (
        leafedge(*shlex.split(line)).stdout for line in lines
    )
    assert "unsure:" in first and "best guess bean/rust" in first
    # A photo that is unfamiliar gets that reason first.
    assert new_site.count("unsure:") == 50 and "not been validated at this site" in new_site
    assert "sugarcane/red_rot" in adapted
    assert "known site: check" in here and "known site: check" in there
    assert "pi-farm" in Path("report.html").read_text()

    (camera,) = re.findall(r"^    (\.venv/bin/leafedge camera .*)", TUTORIAL, re.MULTILINE)
    filmed = subprocess.run(
        f"cd ~/leafedge-deploy/current && {camera} --json --source {tmp_path / 'check'}",
        shell=True,
        env={"HOME": str(board.home), "PATH": "/usr/bin:/bin"},
        check=True,
        capture_output=True,
    )
    answers = [json.loads(line) for line in filmed.stdout.splitlines()]
    assert any(each["status"] == "ok" and each["crop"] == "sugarcane" for each in answers)
    assert any((board.home / "scouting").iterdir())
