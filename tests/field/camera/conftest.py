import os
import signal
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from field.camera.reviewer import Reviewer
from field.camera.rigs import HERE, Camera, Stream, colour_bundle


@pytest.fixture(scope="session")
def classifier(made_once):
    return made_once("camera/classifier", colour_bundle)


@pytest.fixture(scope="session")
def detector(halves):
    return halves


@pytest.fixture
def stream(tmp_path):
    with closing(Stream(tmp_path)) as stream:
        yield stream


@pytest.fixture
def start_camera(tmp_path):
    started = []

    def start(*arguments, **options):
        started.append(Camera(arguments, tmp_path / f"stderr-{len(started)}", **options))
        return started[-1]

    yield start
    for camera in started:
        camera.end(signal.SIGKILL)


@pytest.fixture
def boards(tmp_path, monkeypatch):
    """Fake Pi and Jetson cameras. Gives the file in which the Pi's notes its starts and closes."""
    folders = HERE / "fakes", Path(sys.executable).parent, os.environ["PATH"]
    monkeypatch.syspath_prepend(HERE / "fakes")
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    monkeypatch.setenv("FAKE_CAMERA_DIARY", str(tmp_path / "diary"))
    return tmp_path / "diary"


@pytest.fixture(autouse=True)
def data_home(tmp_path_factory, monkeypatch):
    """Where the labels of plain folders go."""
    folder = tmp_path_factory.mktemp("data-home")
    monkeypatch.setenv("XDG_DATA_HOME", str(folder))
    return folder


@pytest.fixture
def start_review():
    """`start_review(folder, bundle, crop)` serves a review in this process."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            closing(Reviewer(*arguments, **options))
        )
