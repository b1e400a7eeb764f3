"""Labelling a task's unlabelled texts, as examples and as tests."""

import pytest
from playwright.sync_api import expect

from backmodel.records import Text
from backmodel.tasks import unsure
from tests.conftest import TOPICS, topic_words
from tests.serving.page.person import EXAMPLES, MARKUP, at_both_widths

TEXTS = ["Hi, my billings", "Well, shippings", "So, billinger", "No, shippinger"]
OTHER = "Other labels (L)"


@pytest.fixture
def reviewer(admin, task):
    task.fill(EXAMPLES)
    task.edit(add_unlabelled=TEXTS)
    return admin.open(task=task.name, view="review")


@at_both_widths
def test_add_texts_and_label_them_by_keyboard(admin, tab, task):
    admin.open(task=task.fill(EXAMPLES), view="review")
    expect(tab.locator(".queue")).to_contain_text("There are no texts waiting.")
    admin.paste("\n".join(TEXTS))
    admin.press("Add to the task", then="Texts: 4 new.")
    second_choice = tab.locator(".choices .words").nth(1).text_content()
    first, skipped = admin.hit("2", then="2 of 4"), admin.hit("s", then="3 of 4")
    admin.hit("u", then="2 of 4")
    assert admin.hit("s", then="3 of 4") == skipped
    undone = admin.hit("1", then="4 of 4")
    admin.hit("u", then="3 of 4")
    admin.settle()
    assert undone in task.examples("unlabelled")

    tab.keyboard.type("lréclamation")
    admin.hit("Enter", then="4 of 4")
    expect(tab.locator(".choices .words").last).to_have_text("réclamation")
    last = admin.next_text()
    admin.enter(OTHER, "billing, shipping", then="Labelled it “billing” and “shipping”.")
    added = {first: second_choice, undone: "réclamation", last: ["billing", "shipping"]}
    assert task.examples() == EXAMPLES | added


def test_a_name_with_a_comma_is_asked_about(reviewer, task):
    text = reviewer.next_text()
    reviewer.enter(OTHER, "lost, or late")
    reviewer.answer("One label")
    reviewer.is_told("Labelled it")
    assert task.examples()[text] == "lost, or late"


def test_a_double_click_labels_one_text(reviewer, tab, task):
    reviewer.next_text()
    tab.locator(".choices button").first.click()
    reviewer.is_told("Labelled it")
    tab.mouse.down(click_count=2)
    tab.mouse.up(click_count=2)
    reviewer.settle()
    assert len(task.examples()) == len(EXAMPLES) + 1


def test_there_is_one_history_which_outlasts_a_reload(reviewer, tab, task):
    labelled, skipped = reviewer.hit("1", then="2 of 4"), reviewer.hit("s", then="3 of 4")
    reviewer.visit("Labels")
    reviewer.enter("New label", "music", then="Added the label")
    reviewer.visit("Review")
    expect(tab.locator(".queue").get_by_role("button", name="Undo")).to_be_disabled()
    reviewer.visit("Labels")
    reviewer.visit("Review")
    third = reviewer.hit("s", then="2 of 2")
    reviewer.reload()
    assert reviewer.next_text() not in (labelled, skipped, third)
    reviewer.hit("u", then=third)
    assert labelled in task.examples()
    assert "music" in task.labels()


def test_skipped_texts_make_way_for_the_rest_until_they_are_brought_back(admin, tab, task):
    task.fill(EXAMPLES)
    task.edit(add_unlabelled=[word for it in TOPICS for word in topic_words(it)][:52])
    admin.open(task=task.name, view="review").next_text()
    for _ in range(50):
        tab.keyboard.press("s")
    expect(tab.locator(".queue")).to_contain_text("That is all of these.")
    tab.keyboard.press("n")
    expect(tab.locator(".queue")).to_contain_text("1 of 2")
    admin.hit("s", then="2 of 2")
    admin.reload()
    admin.hit("s", then="That is all")
    admin.press("Bring back 52 skipped texts")
    expect(tab.locator(".queue")).to_contain_text("1 of 50")


def test_undoing_a_label_brings_back_a_kept_text(admin, server, task):
    store = server.service.store
    unsure.keep(store.database, store.head(task.fill(EXAMPLES)), [Text(TEXTS[0])], 5)
    admin.open(task=task.name, view="review").hit("1", then="That is all")
    admin.press("Undo", then="Undone")
    admin.reload()
    expect(admin.tab.locator(".queue")).to_contain_text(TEXTS[0])


@at_both_widths
def test_a_group_keeps_its_skipped_and_unticked_texts_and_becomes_a_label(admin, tab, task):
    songs = ["musics", "musicer", f"{MARKUP} musicful"]

    def with_a_group(route):
        """Whether the tiny model finds one is not the page's business."""
        group = {"texts": songs, "words": ["song"], "nearest": "billing", "stands_out": True}
        route.fulfill(json=route.fetch().json() | {"groups": [group]})

    tab.route("**/review", with_a_group)
    task.fill(EXAMPLES)
    task.edit(add_unlabelled=songs)
    admin.open(task=task.name, view="review").hit("s", then="2 of")
    admin.field("musicer").uncheck()
    admin.field("Name for this group").fill("music")
    admin.visit("History")
    tab.go_back()
    admin.reload()
    admin.press("Label them", then="Labelled 2 texts “music”.")
    assert task.examples() == EXAMPLES | dict.fromkeys(songs[::2], "music")


@at_both_widths
def test_label_a_random_sample_as_tests(reviewer, tab, task):
    reviewer.visit("Tests")
    expect(tab.locator(".choices .words").first).to_have_text("billing")
    first, second = reviewer.hit("2", then="2 of 4"), reviewer.hit("0", then="3 of 4")
    third = reviewer.next_text()
    reviewer.enter(OTHER, "music", then="Labelled it “music”.")
    assert task.examples("tests") == {first: "shipping", second: None, third: "music"}
    assert task.examples() == EXAMPLES

    reviewer.tick(second)
    reviewer.enter("Move to a label, or a new one", "billing", then="Moved 1 test")
    assert task.examples("tests")[second] == "billing"
