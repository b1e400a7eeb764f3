"""The rounds, through the command."""

import json
from collections import Counter

import pytest

from backmodel.records import NO_LABEL, Example, Text
from backmodel.tasks.edits import Edit
from backmodel.tasks.records import Address
from tests.backmodel.rows import rows_of
from tests.backmodel.teachers.conftest import LABELS, TOKENS, TRUTH, completion, taught
from tests.conftest import TOPICS

NEW = TOPICS[4]


def right(texts):
    return {text: TRUTH[text] if TRUTH[text] in LABELS else NO_LABEL for text in texts}


@pytest.mark.parametrize("teacher", ["chat:m", "decisions:m"])
def test_it_sets_a_sample_aside_and_stores_the_rest_as_the_teachers(teach, store, server, teacher):
    _, out, err = teach(60, "--json", teacher=teacher)
    sample, rest, done = server.answered[:12], server.answered[12:], json.loads(out)
    content = store.read(Address("t"))
    assert (taught(store), len(rest)) == (right(rest), 48)
    assert (set(content.taught.values()), content.tests) == ({teacher}, [])
    assert set(sample) <= {it.text for it in content.unlabelled}
    assert (done["asked"], done["tokens"]) == (60, 60 * TOKENS)
    assert done["no_label"] == Counter(map(TRUTH.get, server.answered))[NEW] > 0
    assert (len(done["agreement"]), done["stopped"]) == (3, "the budget is spent")
    assert done["agreement"][-1] > 0.7
    assert err.startswith(f"Up to 60 texts will go to {server.url}")
    assert "accura" not in out + err


def test_it_stops_when_agreement_stops_rising(teach, store, server):
    """This teacher is right about the sample, and then says the same of every text."""
    server.truth |= dict(rows_of(LABELS, 15, 1))
    store.edit("t", Edit(add_unlabelled=list(map(Text, server.truth))))
    server.fault = lambda _: len(server.requests) > 40 and completion('{"label": "billing"}')
    assert "because agreement stopped rising" in teach(200).out
    assert len(server.requests) == 40 + 5 * 25


def test_nothing_is_asked_twice_even_after_its_examples_are_removed(
    teach, backmodel, store, server
):
    teach(40)
    assert "no text is left" in teach(1000).out
    before = taught(store)
    assert sorted(server.answered) == sorted(TRUTH)
    assert backmodel("teach", "t", "--teacher", "chat:m", "--remove").status == 0
    assert (taught(store), store.head("t").unlabelled) == ({}, len(TRUTH))
    store.edit("t", Edit(rename={"billing": "money"}))
    teach(1000)
    assert len(server.answered) == len(TRUTH)
    assert taught(store) == {text: it.replace("billing", "money") for text, it in before.items()}


def test_edits_made_while_it_asks_win(teach, store, server):
    def edit(text):
        if len(server.requests) == 20:
            store.edit("t", Edit(add=[Example(Text(text), "a person's")]))
        if len(server.requests) == 21:
            store.erase("t", [text])

    server.fault = edit
    assert teach(30).status == 0
    (labelled, erased), content = server.answered[19:21], store.read(Address("t"))
    assert content.examples_by(None) == [(Text(labelled), "a person's")]
    assert Text(erased) not in [*content.taught, *content.unlabelled]


@pytest.mark.parametrize("first", [75, 1000])
def test_after_a_label_is_added_it_asks_only_about_what_that_may_take(teach, store, server, first):
    teach(first)
    server.answered.clear()
    store.edit("t", Edit(labels=[{"name": NEW}]))
    teach(1000)
    asked = Counter(map(TRUTH.get, server.answered))
    assert asked[NEW] >= 27
    assert asked.total() - asked[NEW] < 40  # of 120
    assert len(set(server.answered)) == len(server.answered)
    assert Counter(taught(store).values())[NEW] >= 20


def test_after_a_split_it_asks_about_the_old_labels_texts(teach, store, server):
    store.edit("t", Edit(rename={"billing": "both"}))
    server.truth = {text: "both" if it in ("billing", NEW) else it for text, it in TRUTH.items()}
    teach(1000)
    server.truth, old = TRUTH, {text for text in server.answered if server.truth[text] == "both"}
    server.answered.clear()
    store.edit("t", Edit(remove_labels=["both"], labels=[{"name": "billing"}, {"name": NEW}]))
    teach(1000)
    assert old <= set(server.answered)
    assert len(set(server.answered) - old) < 45  # under half of the other 90
    assert taught(store).items() <= TRUTH.items()


def test_a_catch_all_label_takes_the_place_of_none(teach, store):
    store.edit("t", Edit(labels=[{"name": "zzz", "catch_all": True}]))
    teach(60)
    assert {label for text, label in taught(store).items() if TRUTH[text] == NEW} == {"zzz"}


@pytest.mark.parametrize(
    ("edit", "keywords", "said"),
    [
        (Edit(), {"teacher": "gpt"}, "expected chat:MODEL"),
        (Edit(), {"teacher": "chat:"}, "expected chat:MODEL"),
        (Edit(), {"teacher": "nli:m"}, "Leave out --teacher-url"),
        (Edit(), {"url": "localhost:1"}, "looks like http://"),
        (Edit(), {"url": "http://127.0.0.1:port"}, "looks like http://"),
        (Edit(replace=["unlabelled"]), {}, "--as unlabelled"),
        (Edit(settings={"multi_label": True}), {}, "multi_label"),
        (Edit(settings={"model": "nowhere"}), {}, "nowhere"),
    ],
)
def test_a_mistake_is_found_before_anything_is_sent(teach, store, server, edit, keywords, said):
    store.edit("t", edit)
    status, _, err = teach(10, **keywords)
    assert (status, said in err, server.requests) == (1, True, [])
