"""Looking at a report in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


def browse(path, look):
    """What `look` finds on a page that must draw itself with no network and no error."""
    requests, errors = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri(), timeout=120_000)
        page.wait_for_selector("#plots section:last-child .main-svg")
        assert page.locator("body img, body b, body i").count() == 0
        found = look(page)
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert errors == []
    return found
