"""A real Chromium. Without one the tests skip, unless REQUIRE_BROWSER is set."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextmanager
def browser_page(**options):
    """Fails if the page logs an error, opens an alert, or asks for anything from elsewhere."""
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)("Install Chromium for this test.")
    faults = []

    def on_dialog(dialog):
        faults.extend([dialog.message] * (dialog.type != "confirm"))
        dialog.accept()

    def on_request(request):
        faults.extend([request.url] * (not request.url.startswith(("http://127.0.0.1:", "file:"))))

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=OFFLINE).new_page(**options)
        page.on("dialog", on_dialog)
        page.on("request", on_request)
        page.on("pageerror", faults.append)
        page.on("console", lambda m: faults.extend([m.text] * ("Content Security Policy" in m.text)))
        yield page
    assert faults == []
