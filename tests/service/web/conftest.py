import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.harness import GIVE_UP_SECONDS
from tests.service.web.driving import Forms, web_service

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """A keyless service with the engine that runs nothing."""
    with web_service(tmp_path_factory.mktemp("data")) as address:
        yield address


@pytest.fixture
def forms(url):
    with Forms(url) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "These tests need Chromium on PATH."
    expect.set_options(timeout=GIVE_UP_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def open_page(browser):
    """Each page is a new visitor. A console error, a dialog or a request to another host fails the test."""
    contexts, faults = [], []

    def open_at(address, **options):
        contexts.append(context := browser.new_context(reduced_motion="reduce", **options))  # a spinner costs CPU
        context.set_default_timeout(GIVE_UP_SECONDS * 1000)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        own = ("http://127.0.0.1:", "data:", "file:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(address)
        return page

    yield open_at
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(open_page, url):
    return open_page(url)
