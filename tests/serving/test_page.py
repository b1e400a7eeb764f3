"""The page and /docs, in headless Chromium."""

import json
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import stack
from tests.serving.server import KEY, TEXTS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
MARKUP = """<img src=x onerror="document.title='run'"> it's $(echo) `b`"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, "--disable-quic"])


@pytest.fixture
def tab(browser, server):
    """A tab whose scripts must not fail, and which may ask no other host for anything."""
    tab, faults = browser.new_page(), []
    tab.set_default_timeout(60_000)
    tab.on("pageerror", lambda error: faults.append(error))
    tab.route(lambda url: not url.startswith(server.url), lambda route: faults.append(route))
    yield tab
    tab.close()
    assert faults == []


@pytest.fixture
def page(tab, server):
    tab.goto(server.url)
    tab.get_by_label("This server needs its API key").fill(KEY)
    tab.keyboard.press("Enter")
    expect(tab.locator("#scores li")).to_have_count(4)
    return tab


def paste(page, cells):
    if not page.locator("#cells").is_visible():
        page.get_by_text("Paste from a spreadsheet").click()
    page.locator("#cells").fill(cells)
    page.get_by_role("button", name="Replace the labels").click()


def editor(page):
    fields = page.locator("#labels :is(input, textarea)").all()
    values = [field.input_value() for field in fields]
    return dict(zip(values[::2], values[1::2], strict=True))


def test_it_opens_with_scores_evidence_and_attention(page):
    expect(page.locator("#model")).to_have_text("back · version 1")
    expect(page.locator("#scores .chosen")).to_have_count(1)
    support = page.locator("#evidence label").last
    support.click()
    expect(page.locator("#attention [scope=row]").first).to_have_text("My")
    columns = page.locator("#attention [scope=col]").all_text_contents()
    assert "".join(columns) == support.locator(".text").text_content().replace(" ", "")


def test_markup_stays_text_and_the_curl_gives_the_same_answer(page, home):
    paste(page, f"{MARKUP} billings\t<b>billing</b>\n{MARKUP} shippings\t7")
    page.get_by_label("Text to classify").fill(f"{MARKUP} billings billinged")
    expect(page.locator("#attention [scope=row]").last).to_have_text("billinged")
    expect(page.locator("#scores .name")).to_have_text(["<b>billing</b>", "7"])
    expect(page.locator("main :is(img, b)")).to_have_count(0)

    command = page.locator("#curl").text_content()
    assert KEY not in command
    environment = stack.environment(home, BACKMODEL_API_KEY=KEY, no_proxy="*")
    answer = json.loads(subprocess.check_output(command, shell=True, env=environment))
    best = answer["predictions"][0]["scores"]["<b>billing</b>"]
    expect(page.locator("#scores .number").first).to_have_text(f"{best:.1%}")


def test_cells_are_read_as_spreadsheets_copy_them(page):
    expected = {"billing": 'two lines, "quoted"\nanother one', "music": ""}
    for cells in (
        'Text\tLabel\r\n"two\nlines, ""quoted"""\tbilling\r\nanother one\tbilling\r\n\tmusic\r\n',
        'billing\ttwo lines, "quoted"\n\n billing \tanother one\nmusic',
    ):
        paste(page, cells)
        assert editor(page) == expected
    paste(page, "a\tb\tc")
    assert editor(page) == expected
    paste(page, "billing\nshipping\n")
    assert editor(page) == {"billing": "", "shipping": ""}
    expect(page.locator("#curl")).to_contain_text("/v1/zero-shot")


def test_it_works_by_keyboard_on_a_narrow_screen(page):
    page.set_viewport_size({"width": 320, "height": 640})
    page.get_by_role("button", name="Add a label").press("Enter")
    page.keyboard.type("music")
    expect(page.locator("#scores li")).to_have_count(5)
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")  # On the label's remove button.
    expect(page.locator("#scores li")).to_have_count(4)


def test_a_named_task_and_a_refusal(page):
    page.get_by_label("Label set").select_option("tickets")
    page.get_by_label("Text to classify").fill(TEXTS[1])
    expect(page.locator("#scores .name")).to_have_text(["shipping", "billing"])
    page.get_by_label("Text to classify").fill(" ")
    expect(page.get_by_role("alert")).to_contain_text("it is blank")


def test_the_docs_run_their_example(tab, server):
    tab.set_extra_http_headers({"Authorization": f"Bearer {KEY}"})
    tab.goto(f"{server.url}/docs")
    tab.locator(".opblock-summary-path", has_text="/v1/zero-shot").click()
    tab.get_by_role("button", name="Execute").click()
    expect(tab.locator(".live-responses-table")).to_contain_text('"predictions"')
