import signal
import subprocess
from pathlib import Path

import pytest
from commands import leafedge
from field.camera.rigs import HERE, RED

pytestmark = pytest.mark.full
PYTHON = Path("/usr/bin/python3")
PACKAGES = "python3-gi gir1.2-gst-rtsp-server-1.0 gstreamer1.0-plugins-good"


@pytest.fixture
def rtsp():
    if not PYTHON.exists():
        pytest.skip(f"there is no {PYTHON}")
    with subprocess.Popen([PYTHON, HERE / "rtsp_server.py"], stdout=subprocess.PIPE) as server:
        try:
            if not (port := server.stdout.readline()):
                pytest.skip(f"the RTSP server needs: apt install {PACKAGES}")
            yield server, f"127.0.0.1:{int(port)}/cam"
        finally:
            server.kill()


def test_an_rtsp_camera_is_refused_followed_and_found_again(
    classifier, rtsp, start_camera, tmp_path
):
    server, address = rtsp
    wrong = "--source", f"rtsp://scout:guess@{address}", "--snapshot", tmp_path / "s.png"
    assert (
        "wrong user name or password" in leafedge("camera", classifier, *wrong, exit_code=2).stderr
    )
    camera = start_camera(classifier, "--source", f"rtsp://scout:s3@cret@{address}", "--timeout", 2)
    camera.until(status="ok", label=RED)
    server.send_signal(signal.SIGSTOP)
    camera.until(status="error")
    server.send_signal(signal.SIGCONT)
    camera.until(status="ok", label=RED)
    assert "cret" not in camera.stderr.read_text() + str(camera.seen)
