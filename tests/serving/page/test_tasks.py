"""Each job that a person does with a stored task."""

import json

import pytest
from playwright.sync_api import expect

from tests.serving.page.person import BILL, EXAMPLES, MARKUP, NARROW, at_both_widths


@at_both_widths
def test_make_a_task_from_a_paste_and_correct_an_answer(admin, tab, task):
    admin.open(view="new").field("Task name").fill(task.name)
    admin.paste('Ticket\tTopic\nmy "billings\tbilling\nlost\t\nshippings, again\tshipping\n')
    admin.sees_rows('my "billings', "billing", "shippings, again", "shipping")
    expect(tab.locator("main")).to_contain_text("Skipped 1 row with no label (row 3 'lost').")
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
    admin.enter("A new example", "a song", then="now an example of “music”")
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
def test_neither_undo_nor_going_back_discards_an_unseen_edit(admin, tab, task):
    admin.open(task=task.fill(EXAMPLES), view="labels")
    admin.paste("mine,billing")
    admin.press("Add to the task", then="1 new")
    task.edit(add=[{"text": "theirs", "label": "billing"}], note=MARKUP)
    admin.press("Undo", then="Somebody else has changed this task")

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


def test_a_paste_says_what_it_will_do_and_asks_about_a_look_alike_label(admin, tab, task):
    first, second, third, *_ = EXAMPLES
    admin.open(task=task.fill(EXAMPLES), view="labels")
    admin.paste(f"new one,Billing\n{first},shipping\n{second},shipping\n{third},billing")
    outcome = "Texts: 1 new, 2 relabelled, 1 there already. The relabelled leave “billing”."
    expect(tab.locator("main")).to_contain_text(f"{outcome} New labels: “Billing”.")
    assert task.get()["revision"] == 1
    admin.press("Add to the task")
    admin.answer("Use “billing”")
    admin.is_told(outcome)
    assert task.examples()["new one"] == "billing"

    for choice, labels in [("Cancel", 2), ("Make “Ship_ping” too", 3)]:
        admin.enter("New label", "Ship_ping")
        admin.answer(choice)
        admin.settle()
        assert len(task.labels()) == labels


def test_a_text_that_has_a_label_is_moved_or_gets_both_as_the_person_says(admin, tab, task):
    admin.open(task=task.fill(EXAMPLES), view="labels", label="shipping")
    admin.enter("A new example", BILL)
    admin.answer("Move it")
    admin.is_told("now an example of “shipping”, and no longer of “billing”.")
    admin.visit("Try")
    admin.field("Several labels").check()
    admin.enter("Text to classify", BILL)
    admin.press("This one is right: billing", then="of “shipping” and “billing”.")
    assert task.examples()[BILL] == ["billing", "shipping"]


def test_ticks_names_and_a_file_with_its_columns_outlast_a_reload_and_back(admin, tab, task):
    admin.open(task=task.fill(EXAMPLES), view="labels")
    admin.paste("")
    admin.upload("a.csv", b"Message,Agent,Queue\nA late fee,Ada,fees\nLost it,Ada,post\n")
    expect(tab.locator("main")).to_contain_text("Which column has the labels?")
    expect(tab.get_by_role("button", name="Add to the task")).to_have_count(0)
    tab.get_by_role("combobox", name="Labels").select_option("Queue")
    admin.tick(BILL)
    admin.field("Move to a label, or a new one").fill("fees")
    admin.field("Search the examples").fill("shipping")
    admin.visit("History")
    tab.go_back()
    admin.reload()

    admin.sees_rows("A late fee", "fees", "Lost it", "post")
    expect(admin.field("Search the examples")).to_have_value("shipping")
    assert BILL not in tab.evaluate("JSON.stringify(sessionStorage)")
    admin.press("Move", then="Moved 1 example to “fees”.")
    expect(admin.field("Move to a label, or a new one")).to_have_value("")
    admin.visit("History")
    expect(admin.field("History")).to_contain_text("out of 'billing' into 'fees'")


@pytest.mark.parametrize("width", [NARROW])
def test_the_notice_covers_no_focus_undoes_by_key_and_goes_with_its_cause(admin, tab, task):
    tab.set_viewport_size({"width": NARROW, "height": 500})
    admin.open(task=task.fill(EXAMPLES), view="labels", label="billing")
    field = admin.field("A new example")
    field.fill("a fee")
    field.evaluate("(it) => it.scrollIntoView({ block: 'end' }) || scrollBy(0, -20)")
    tab.keyboard.press("Enter")
    admin.is_told("now an example")
    box, notice = field.bounding_box(), tab.locator("#notice > div").bounding_box()
    assert box["y"] + box["height"] <= notice["y"]
    tab.keyboard.press("Control+z")
    admin.is_told("Undone")
    assert task.examples() == EXAMPLES

    tab.get_by_role("link", name="New task").click()
    admin.paste("billing\nshipping")
    admin.press("Make the task", then="Give the task a name")
    admin.field("Task name").fill("a")
    expect(tab.locator("#notice")).to_be_empty()


def test_a_refusal_names_no_command(admin, tab):
    admin.open(task="gone")
    expect(tab.locator("main")).to_have_text("The store has no task 'gone'.")


def test_a_catch_all_has_a_switch_and_a_teachers_examples_are_marked(admin, tab, task):
    admin.open(task=task.fill(EXAMPLES | {"a song": "other"}), view="labels", label="other")
    switch = admin.field("Also takes texts that fit no other label")
    expect(switch).to_be_checked()
    admin.settle()
    switch.click()
    admin.is_told("“other” no longer takes")
    expect(switch).not_to_be_checked()
    assert task.get()["labels"][1]["catch_all"] is False

    task.edit(add=[{"text": "a fee", "label": "billing"}], teacher="chat:x")
    admin.visit("Labels")
    tab.get_by_role("combobox", name="Labelled by").select_option("chat:x")
    expect(admin.field("Examples").get_by_role("listitem")).to_have_text(["a feebillingby chat:x"])
    admin.tick("a fee")
    admin.enter("Move to a label, or a new one", "shipping", then="Moved 1 example")
    assert task.get()["teachers"] == {}


@at_both_widths
def test_see_quality_on_tests_set_the_precision_compare_and_publish(admin, tab, task):
    tests = [{"text": f"my {text}", "label": label} for text, label in EXAMPLES.items()] + [
        {"text": f"a song {n}", "label": None} for n in range(20)
    ]
    task.fill(EXAMPLES)
    task.edit(add_tests=tests)
    admin.open(task=task.name, view="quality")
    expect(admin.field("Accuracy")).to_contain_text("of 30 tests get the right answer")
    refused = task.get("/report")["out_of_scope"]["refused"]
    expect(admin.field("Accuracy")).to_contain_text(f"20 that fit no label, {refused:.0%} are")
    admin.press("Publish revision 2", then="Published revision 2.")

    tab.get_by_role("combobox", name="Precision").select_option("0.8")
    admin.is_told("Set the precision to 80%.")
    assert task.get()["settings"] == {"precision": 0.8}
    found = task.get("/comparison?against=prod")["against"]
    now, before = (f"{found[it]['accuracy']:.1%}" for it in ("now", "before"))
    expect(admin.field("Publishing")).to_contain_text(f"{now} of 30 tests right, and prod {before}")
    admin.press("Publish revision 3", then="Published revision 3.")
    admin.press("Undo", then="Undone")
    assert task.get()["tags"] == {"prod": 2}

    task.edit(tags={"prod": 1})
    admin.press("Publish revision 3", then="Somebody else has changed the tag 'prod'")
    assert task.get()["tags"] == {"prod": 1}
