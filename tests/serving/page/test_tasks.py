"""Each job that a person does with a stored task."""

import json
from itertools import pairwise

from playwright.sync_api import expect

from tests.serving.page.person import MARKUP, at_both_widths

ENDINGS = ["s", "ed", "er", "ful", "ish", "ery"]
EXAMPLES = {
    f"{label}{first} and {label}{second}": label
    for label in ("billing", "shipping")
    for first, second in pairwise(ENDINGS)
}


@at_both_widths
def test_make_a_task_from_a_paste_and_correct_an_answer(admin, tab, task):
    admin.open(view="new").field("Task name").fill(task.name)
    admin.paste('Ticket\tTopic\nmy "billings\tbilling\nlost\t\nshippings, again\tshipping\n')
    admin.sees_rows('my "billings', "billing", "shippings, again", "shipping")
    expect(tab.locator("main")).to_contain_text("Skipped 1 row with no label (line 3).")
    admin.press("Make the task", then="Made the task")

    expect(tab.locator("#tabs")).to_contain_text("revision 1")
    admin.field("Text to classify").fill(MARKUP)
    expect(tab.locator("#result")).to_have_text("Press Enter to classify it.")
    tab.keyboard.press("Enter")
    admin.press("This one is right: shipping", then="now an example")
    expect(tab.locator("#tabs")).to_contain_text("3 examples · revision 2")
    assert task.examples()[MARKUP] == "shipping"
    assert "onerror" not in json.dumps(task.get("/history"))
    assert "onerror" not in tab.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_a_file_is_shown_and_can_be_read_another_way(admin, tab, task):
    admin.open(view="new").upload("big.csv", b"x" * 7 * 2**20)
    expect(tab.locator("main")).to_contain_text("Split it into smaller parts")
    admin.upload("old.csv", "billing;the café bill\nshipping;a late box\n".encode("cp1252"))
    expect(tab.locator("main")).to_contain_text("choose its encoding")
    tab.get_by_label("Encoding").select_option("cp1252")
    admin.sees_rows("a late box", "shipping")
    admin.field("The first row is a header").uncheck()
    expect(tab.locator("main")).to_contain_text("The labels are longer than the texts.")
    tab.get_by_role("combobox", name="Texts").select_option("column 2")
    admin.sees_rows("the café bill", "billing", "a late box", "shipping")

    admin.field("Task name").fill("tickets")
    admin.press("Make the task", then="There is a task “tickets” already.")
    admin.field("Task name").fill(task.name)
    admin.press("Make the task", then="Made the task")
    assert task.examples() == {"the café bill": "billing", "a late box": "shipping"}


@at_both_widths
def test_add_describe_split_rename_merge_and_remove_labels(admin, tab, task):
    def is_at(label):
        expect(tab.get_by_role("heading", name=label, exact=True)).to_be_visible()

    name = task.fill(EXAMPLES | {f"{MARKUP} billingful": ["billing", "shipping"]})
    admin.open(task=name, view="labels", label="billing")
    admin.enter("Description", "About money", then="Described")
    admin.field("Search the examples").fill("billingful")
    expect(admin.field("Examples")).to_contain_text("1\N{EN DASH}3 of 3")
    admin.field("Tick all shown").check()
    admin.enter("Move to a label, or a new one", "fees", then="Moved 3 examples")
    assert task.examples()[f"{MARKUP} billingful"] == ["fees", "shipping"]

    admin.enter("Rename or merge into", "<b>a/b&c", then="Renamed")
    is_at("<b>a/b&c")
    assert task.labels() == {"<b>a/b&c": "About money", "fees": None, "shipping": None}
    admin.enter("Rename or merge into", "fees", then="Merged")
    is_at("fees")
    admin.press("Remove label", then="Removed “fees” and its 6 examples.")
    admin.press("Undo", then="Undone")
    is_at("fees")
    admin.enter("New label", "music", then="Added the label")
    is_at("music")
    admin.enter("A new example", "a song", then="Added an example")
    assert [*task.labels()] == ["fees", "music", "shipping"]


@at_both_widths
def test_mend_a_suspect_and_merge_a_confused_pair(admin, tab, task):
    wrong = "shippings and shippingful shippinged"
    admin.open(task=task.fill(EXAMPLES | {wrong: "billing"}), view="quality")
    expect(tab.locator(".figure")).to_have_text(f"{task.get('/report')['accuracy']:.1%}")
    expect(admin.field("Weak labels")).to_contain_text("billing")
    admin.press("Merge billing into shipping", then="Merged")
    assert [*task.labels()] == ["shipping"]
    admin.press("Undo", then="Undone")
    expect(admin.field("Suspect examples").get_by_role("listitem").first).to_contain_text(wrong)
    admin.press("Move", then="Moved it to “shipping”.")
    assert task.examples()[wrong] == "shipping"
    expect(admin.field("Suspect examples")).not_to_contain_text(wrong)


@at_both_widths
def test_review_by_keyboard_and_make_a_group_a_label(admin, tab, task):
    songs = ["a song", "another song", MARKUP]

    def with_a_group(route):
        """Whether the tiny model finds one is not the page's business."""
        group = {"texts": songs, "words": ["song"], "nearest": "billing", "stands_out": True}
        route.fulfill(json=route.fetch().json() | {"groups": [group]})

    def after(key, position):
        admin.settle()
        text = tab.locator("blockquote").text_content()
        tab.keyboard.press(key)
        expect(admin.field("Label next")).to_contain_text(f"{position} of 4")
        return text

    tab.route("**/review", with_a_group)
    admin.open(task=task.fill(EXAMPLES), view="review")
    admin.paste("Hi, my billings\nWell, shippings\nSo, billinger\nNo, shippinger")
    admin.press("Review these")
    second_choice = tab.locator(".choices .words").nth(1).text_content()
    first, skipped = after("2", 2), after("s", 3)
    after("u", 2)
    assert after("s", 3) == skipped
    undone = after("1", 4)
    after("u", 3)
    admin.settle()
    assert undone not in task.examples()
    tab.keyboard.type("lréclamation")
    after("Enter", 4)

    tab.get_by_label("another song").uncheck()
    admin.enter("Name for this group", "music", then="Labelled 2 texts “music”.")
    added = {first: second_choice, undone: "réclamation", "a song": "music", MARKUP: "music"}
    assert task.examples() == EXAMPLES | added
    assert skipped not in added

    admin.press("Review other texts")
    with tab.expect_request("**/review") as request:
        admin.press("Review the unsure texts")
    assert request.value.post_data_json == {"texts": []}
    admin.press("Review other texts")


@at_both_widths
def test_neither_undo_nor_going_back_discards_an_unseen_edit(admin, tab, task):
    admin.open(task=task.fill(EXAMPLES), view="labels")
    admin.paste("mine,billing")
    admin.press("Add to the task", then="Took in 1 example")
    task.edit(add=[{"text": "theirs", "label": "billing"}], note=MARKUP)
    admin.press("Undo", then="Somebody else has edited this task")

    tab.get_by_role("link", name="History").click()
    expect(admin.field("History")).to_contain_text(MARKUP)
    task.edit(add=[{"text": "theirs too", "label": "billing"}])
    admin.press("Go back to this")
    admin.press("Go back", then="nothing was changed")
    assert task.examples().keys() - EXAMPLES.keys() == {"mine", "theirs", "theirs too"}

    tab.get_by_role("button", name="Go back to this").last.click()
    expect(admin.field("History")).to_contain_text("This undoes 3 later revisions")
    admin.press("Go back", then="Went back to revision 1.")
    assert task.examples() == EXAMPLES
