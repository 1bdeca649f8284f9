import os
import shutil
import socket
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from commands import TINY, leafedge
from filelock import FileLock
from hypothesis import settings

from leafedge._support.optional import switch_telemetry_off

switch_telemetry_off()
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEAFEDGE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real photos."""
    folder = os.environ.get("LEAFEDGE_TEST_DATA")
    if not folder:
        pytest.skip("LEAFEDGE_TEST_DATA is unset, so there are no real photos to test on")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """`made_once(name, make)` is the path that `make(path)` wrote, in the first worker."""
    folder = tmp_path_factory.getbasetemp()
    folder = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "made"

    def path_of(name, make):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / f"{name.replace('/', '-')}.lock"):
            if not path.exists():
                make(path)
        return path

    return path_of


@pytest.fixture(scope="session")
def drawn(made_once):
    """Two regions of drawn leaves, as DATA arguments."""
    from leafedge.data.drawn import STYLES, write_drawn_dataset

    return [
        str(made_once(f"drawn/{style}", partial(write_drawn_dataset, style=style, per_class=20)))
        for style in STYLES
    ]


@pytest.fixture(scope="session")
def tiny_run(drawn, made_once):
    """A tiny ResNet with HiLeaD, trained from random weights."""
    settings = [
        "head_epochs=0",
        "backbone_lr=0.004",
        "head_lr=0.004",
        "batch_size=12",
        "min_crop_area=0.8",
    ]
    recipe = ["--recipe", "finetune", "--head", "hilead", *(f"--set={each}" for each in settings)]
    return made_once(
        "runs/tiny", lambda out: leafedge("train", *drawn, *TINY, *recipe, "--out", out)
    )


@pytest.fixture(scope="session")
def bundles(tiny_run, made_once):
    """Exports the tiny run for a target on first use, with every precision that passes."""

    def bundle_for(target):
        # The tiny model's thresholds are knife-edges, so whether INT8 loses a few `ok` answers
        # depends on the CPU that trained it.
        command = ["export", tiny_run, "--target", target, "--keep-all", "--max-drop", "50"]
        return made_once(f"bundles/{target}", lambda out: leafedge(*command, "--out", out))

    return bundle_for


@pytest.fixture(scope="session")
def colours(made_once):
    """A classifier that names a picture by its colour, with features for the site check."""
    from farms import bundle_with_features

    return made_once("bundles/colours", bundle_with_features)


@pytest.fixture(scope="session")
def halves(made_once):
    """A detector that names each half of a picture by its colour."""
    from field.camera.rigs import colour_bundle

    return made_once("camera/detector", partial(colour_bundle, detect=True))


@pytest.fixture
def only_loopback(monkeypatch):
    """A server that is asked for any address listens on a free loopback port."""
    create_server = socket.create_server
    monkeypatch.setattr(socket, "create_server", lambda address: create_server(("127.0.0.1", 0)))


@pytest.fixture
def page():
    """A Chromium page with no network. It fails the test on a script error or a request outside."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    faults = []

    def only_this_machine(route):
        address = urlsplit(route.request.url)
        if address.scheme == "file" or address.hostname == "127.0.0.1":
            route.continue_()
        else:
            faults.append(f"requested {route.request.url}")
            route.abort()

    with sync_playwright() as playwright:
        no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=program, args=[no_names])
        page = browser.new_page()
        page.route("**/*", only_this_machine)
        page.on("pageerror", lambda error: faults.append(str(error)))
        yield page
        browser.close()
    assert not faults
