"""What a person does on the page, and what the server then holds."""

import json
from dataclasses import dataclass
from itertools import pairwise
from urllib.parse import urlencode

import httpx
import pytest
from playwright.sync_api import Page, expect

WIDE, NARROW = 1280, 375
MARKUP = """<img src=x onerror="document.title='run'"> it's $(echo) `b`"""

ENDINGS = ["s", "ed", "er", "ful", "ish", "ery"]
EXAMPLES = {
    f"{label}{first} and {label}{second}": label
    for label in ("billing", "shipping")
    for first, second in pairwise(ENDINGS)
}
BILL = next(iter(EXAMPLES))

at_both_widths = pytest.mark.parametrize("width", [WIDE, NARROW])


@dataclass
class Person:
    tab: Page
    url: str
    key: str

    def open(self, **place):
        """As if the key had been entered before."""
        self.tab.add_init_script(f"sessionStorage.setItem('key', '{json.dumps(self.key)}')")
        self.tab.goto(f"{self.url}/#{urlencode(place)}")
        return self

    def field(self, label):
        return self.tab.get_by_label(label, exact=True)

    def settle(self):
        """Wait for the page, which must fit its window and have made no element from a text."""
        expect(self.tab.locator("[aria-busy=true]")).to_have_count(0)
        fits, elements = self.tab.evaluate(
            "[document.documentElement.scrollWidth <= innerWidth,"
            " document.querySelectorAll('b, img[onerror]').length]"
        )
        assert (fits, elements) == (True, 0)

    def press(self, name, then=None):
        """`then` is what the notice is to say."""
        self.settle()
        self.tab.get_by_role("button", name=name, exact=True).first.click()
        if then:
            self.is_told(then)

    def enter(self, label, words, then=None):
        self.settle()
        self.field(label).first.fill(words)
        self.tab.keyboard.press("Enter")
        if then:
            self.is_told(then)

    def answer(self, choice):
        self.tab.get_by_role("dialog").get_by_role("button", name=choice).click()

    def visit(self, view):
        self.tab.locator("#tabs").get_by_role("link", name=view).click()
        expect(self.tab.locator("#tabs [aria-current]")).to_have_text(view)
        self.settle()

    def reload(self):
        self.tab.reload()
        expect(self.tab.locator("#tabs")).to_be_visible()
        self.settle()

    def tick(self, text):
        self.settle()
        self.field(text).check()

    def next_text(self):
        self.settle()
        return self.tab.locator("blockquote").text_content()

    def hit(self, key, then):
        """Press a key of the queue, and give the text that it was for."""
        text = self.next_text()
        self.tab.keyboard.press(key)
        expect(self.tab.locator(".queue")).to_contain_text(then)
        return text

    def is_told(self, words):
        expect(self.tab.locator("#notice")).to_contain_text(words)
        self.settle()

    def paste(self, cells):
        """All at once, as a paste arrives. `fill` sends an event for each line."""
        box = self.field("Pasted rows")
        box.wait_for(state="attached")
        if not box.is_visible():
            self.tab.locator("summary", has_text="paste").click()
        box.evaluate(
            "(it, cells) => { it.value = cells; it.dispatchEvent(new Event('input')) }", cells
        )
        self.settle()

    def upload(self, name, content):
        file = {"name": name, "mimeType": "text/csv", "buffer": content}
        self.field("Or choose a file").set_input_files(file)

    def sees_rows(self, *cells):
        expect(self.tab.locator(".preview td")).to_have_text(cells)

    def written_labels(self):
        fields = self.tab.locator("#labels :is(input, textarea)")
        values = fields.evaluate_all("fields => fields.map((it) => it.value)")
        return dict(zip(values[::2], values[1::2], strict=True))


@dataclass
class StoredTask:
    client: httpx.Client
    name: str

    @property
    def route(self):
        return f"/v1/tasks/{self.name}"

    def fill(self, labels_by_text):
        examples = [{"text": text, "label": label} for text, label in labels_by_text.items()]
        self.client.put(self.route, json={"examples": examples}).raise_for_status()
        return self.name

    def edit(self, **edit):
        self.client.post(f"{self.route}/edits", json=edit).raise_for_status()

    def get(self, part=""):
        return self.client.get(self.route + part).raise_for_status().json()

    def examples(self, kind="examples"):
        found = self.get(f"/examples?limit=1000&kind={kind}")["examples"]
        return {it["text"]: it["label"] for it in found}

    def labels(self):
        return {it["name"]: it["description"] for it in self.get()["labels"]}
