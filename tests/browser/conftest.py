from contextlib import ExitStack, closing

import pytest
from browser.phone import Phone, launch
from browser.sites import Host, web_bundle
from commands import leafedge


@pytest.fixture(scope="session")
def site(colours, made_once):
    return made_once("bundles/web-colours", lambda folder: web_bundle(colours, folder))


@pytest.fixture(scope="session")
def starter(made_once):
    command = ["export", "starter-small", "--target", "web", "--precision", "fp32", "--out"]
    return made_once("bundles/web-starter", lambda out: leafedge(*command, out))


@pytest.fixture
def host():
    with ExitStack() as stack:
        yield lambda folder: stack.enter_context(closing(Host(folder)))


@pytest.fixture
def new_phone(tmp_path):
    """`new_phone(*flags, **options)` takes Chromium's flags and Playwright's options."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, ExitStack() as stack:

        def start(*flags, **options):
            browser = launch(playwright, *flags) or pytest.skip("Chromium is not installed")
            stack.callback(browser.close)
            return stack.enter_context(closing(Phone(browser, tmp_path, **options)))

        yield start
