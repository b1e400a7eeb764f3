"""The page in headless Chromium, and a stored task for it to work on."""

import re
import shutil
import uuid

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.serving.page.person import WIDE, Person, StoredTask
from tests.serving.server import ADMIN_KEY, KEY

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    """Playwright holds an event loop while it runs, so it does not outlast a module."""
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, "--disable-quic"])


@pytest.fixture
def width():
    return WIDE


@pytest.fixture
def tab(browser, server, width):
    """A tab whose scripts must not fail, and which may ask no other host for anything."""
    tab, faults = browser.new_page(viewport={"width": width, "height": 800}), []
    tab.set_default_timeout(PATIENCE_MS)
    tab.on("pageerror", lambda error: faults.append(error))
    tab.route(re.compile(f"^(?!{re.escape(server.url)})"), lambda route: faults.append(route))
    yield tab
    tab.close()
    assert faults == []


@pytest.fixture
def person(tab, server):
    """Somebody who has the API key, and has the page open with no task."""
    person = Person(tab, server.url, KEY).open()
    expect(tab.locator("#scores li")).to_have_count(4)
    return person


@pytest.fixture
def admin(tab, server):
    return Person(tab, server.url, ADMIN_KEY)


@pytest.fixture
def task(server):
    """It does not exist until it is filled."""
    task = StoredTask(server.admin, f"Rückfragen-{uuid.uuid4().hex[:8]}")
    yield task
    server.admin.delete(task.route)
