"""An edit that meets somebody else's change to the same thing says so, and changes nothing."""

import pytest
from playwright.sync_api import expect

from tests.serving.page.person import BILL, EXAMPLES

MOVE = "Move to a label, or a new one"
RENAME = {"rename": {"billing": "money"}}
REFUSED = "so nothing was changed"


def described(words):
    return {"labels": [{"name": "billing", "description": words}]}


@pytest.mark.parametrize(
    ("theirs", "mine"),
    [
        (described("Theirs"), lambda me: me.enter("Description", "Mine")),
        ({"remove": [BILL]}, lambda me: me.enter(MOVE, "shipping")),
        ({"add": [{"text": BILL, "label": "shipping"}]}, lambda me: me.press("Remove")),
        (RENAME, lambda me: me.enter("A new example", "a fee")),
    ],
    ids=["describe", "move", "remove", "add"],
)
def test_in_labels(admin, task, theirs, mine):
    admin.open(task=task.fill(EXAMPLES), view="labels", label="billing").tick(BILL)
    task.edit(**theirs)
    mine(admin)
    admin.is_told(REFUSED)
    assert task.get()["revision"] == 2


def test_a_correction_does_not_bring_back_a_renamed_label(admin, tab, task):
    admin.open(task=task.fill(EXAMPLES)).enter("Text to classify", "my billings")
    expect(tab.locator("#scores li")).to_have_count(2)
    task.edit(**RENAME)
    admin.press("This one is right: billing", then="Somebody else has changed the label 'billing'")
    admin.press("This one is right: money", then="now an example")
    assert [*task.labels()] == ["money", "shipping"]


def test_the_queue_meets_a_renaming_and_a_label_from_before_my_last_edit(admin, tab, task):
    texts = ["my billings", "my shippings", "so billinger"]
    task.fill(EXAMPLES)
    task.edit(add_unlabelled=texts)
    admin.open(task=task.name, view="review").next_text()
    task.edit(rename={"billing": "money", "shipping": "post"})
    tab.keyboard.press("1")
    admin.is_told(REFUSED)
    assert [*task.labels()] == ["money", "post"]

    theirs = {text: "theirs" for text in texts if text != admin.next_text()}
    task.edit(add=[{"text": text, "label": "theirs"} for text in theirs])
    admin.hit("1", then="2 of 3")
    admin.hit("1", then="no texts waiting")
    admin.is_told(REFUSED)
    assert task.examples().items() >= theirs.items()


def test_a_draft_or_a_tick_from_before_a_reload_overwrites_nothing(admin, tab, task):
    admin.open(task=task.fill(EXAMPLES), view="labels", label="billing").tick(BILL)
    admin.field("Description").fill("Mine")
    task.edit(**described("Theirs"), remove=[BILL])
    admin.reload()
    expect(admin.field(MOVE)).to_be_hidden()
    expect(tab.locator("main")).to_contain_text("Saved now: Theirs")
    admin.press("Describe", then=REFUSED)
    admin.press("Describe", then="Described")
    assert task.labels()["billing"] == "Mine"


def test_edits_to_different_things_both_stand(admin, task):
    admin.open(task=task.fill(EXAMPLES), view="labels", label="billing").tick(BILL)
    task.edit(add=[{"text": "theirs", "label": "billing"}])
    admin.enter(MOVE, "shipping", then="Moved 1 example")
    assert task.examples() == EXAMPLES | {"theirs": "billing", BILL: "shipping"}
