"""A real Chromium, and axe-core. Without them the tests skip, unless REQUIRE_BROWSER is set."""

import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

AXE = Path(sys.prefix, "node_modules/axe-core/axe.min.js")  # `make test` installs it
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def missing(what):
    (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)(f"Install {what} for this test.")


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or missing(names[0])


def chromium(playwright):
    path = program("chromium", "chromium-browser", "google-chrome")
    return playwright.chromium.launch(executable_path=path, args=OFFLINE)


@contextmanager
def page_in(browser, **options):
    """Fails if the page logs an error, opens an alert, or asks for anything from elsewhere."""
    faults = []

    def on_dialog(dialog):
        faults.extend([dialog.message] * (dialog.type != "confirm"))
        dialog.accept()

    def on_request(request):
        own = ("http://127.0.0.1:", "file:", "data:", "blob:")
        faults.extend([request.url] * (not request.url.startswith(own)))

    expect.set_options(timeout=30_000)
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.on("dialog", on_dialog)
        page.on("request", on_request)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda m: faults.extend([m.text] * ("Content Security Policy" in m.text)))
        try:
            yield page
        finally:
            assert faults == []


@contextmanager
def browser_page(**options):
    with sync_playwright() as playwright, page_in(chromium(playwright), **options) as page:
        yield page


def check_accessibility(page):
    """No serious or critical finding of axe-core's, in what the page shows now."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(
            f"() => {{ {AXE.read_text(encoding='utf-8') if AXE.exists() else missing('axe-core')} }}"
        )
    found = page.evaluate(
        "axe.run({ preload: false, resultTypes: ['violations'] }).then((r) => r.violations)"
    )
    serious = [v for v in found if v["impact"] in ("serious", "critical")]
    assert [(v["id"], [node["html"] for node in v["nodes"][:3]]) for v in serious] == []
