"""Tests, unlabelled texts and teachers' examples, beside people's examples."""

import random
from pathlib import Path

import pytest
import sqlalchemy as sa

from backmodel.errors import InputError
from backmodel.records import Example, Text
from backmodel.tasks import answers
from backmodel.tasks.answers import Answer
from backmodel.tasks.changes import Changes
from backmodel.tasks.edits import Edit, EditTerms
from backmodel.tasks.records import KINDS, Address
from tests.backmodel.tasks.conftest import rows, seen

NOW = Address("t")


def texts(words):
    return list(map(Text, words.split()))


def test_a_text_is_never_both_a_test_and_an_example(store):
    edit = Edit(add=rows(new="billing"), add_tests=rows(late="shipping", new="billing", joke=""))
    assert store.edit("t", edit).changes == Changes(removed=1, added_tests=3, skipped=1)
    assert store.edit("t", Edit(add=rows(late="billing"))) == ("t", 2, Changes(skipped=1))
    assert store.read(NOW).tests == rows(late="shipping", new="billing", joke="")
    assert seen(store)[0] == {"lost": "shipping", "twice": "billing"}

    store.edit("t", Edit(remove_tests=texts("late lost"), add=rows(late="billing")))
    assert seen(store)[0] == {"late": "billing", "lost": "shipping", "twice": "billing"}


def test_tests_follow_a_rename_and_should_be_refused_once_their_label_has_gone(store):
    store.edit("t", Edit(add_tests=rows(slow="shipping", both="billing shipping", fee="billing")))
    edited = store.edit("t", Edit(rename={"billing": "money"}, remove_labels=["shipping"]))
    assert edited.changes.corrected_tests == 2
    assert store.read(NOW).tests == rows(slow="", both="money", fee="money")


@pytest.mark.parametrize(
    "edit", [Edit(add_tests=rows(joke="oos")), Edit(add=rows(joke="oos"), teacher="nli:small")]
)
def test_neither_a_test_nor_a_teacher_makes_a_label(store, edit):
    with pytest.raises(InputError, match="no label 'oos'"):
        store.edit("t", edit)


def test_a_persons_label_wins_and_one_edit_takes_back_the_rest_of_a_teachers(store):
    store.edit("t", Edit(add_unlabelled=texts("a b c d late")))
    taught = Edit(add=rows(a="billing", b="billing", c="", late="billing"), teacher="chat:x")
    assert str(store.edit("t", taught).changes).startswith(
        "added 3 examples from chat:x; skipped 1"
    )
    store.edit("t", Edit(add=rows(a="billing")))
    store.put("t", rows(late="shipping", a="billing"))
    content = store.read(NOW)
    assert (content.taught, content.unlabelled) == (
        dict.fromkeys(texts("b c"), "chat:x"),
        texts("d"),
    )

    store.edit("t", Edit(remove_teacher="chat:x"))
    assert seen(store)[0] == {"late": "shipping", "a": "billing"}
    assert store.read(NOW).unlabelled == texts("b c d")


def test_a_teachers_answers_follow_the_labels(store):
    store.edit("t", Edit(add_unlabelled=texts("a b c d")))
    chosen = {"a": ["billing"], "b": [], "c": None, "d": ["shipping"]}
    given = [Answer(Text(k), ["billing", "shipping"], it, k == "b") for k, it in chosen.items()]
    answers.keep(store.database, store.read(NOW), "chat:x", given)
    store.edit("t", Edit({"billing": "money"}, ["shipping"], [{"name": "new"}]))
    assert answers.kept(store.database, store.read(NOW), "chat:x") == [
        (Text("a"), {"money"}, {"money"}, False),
        (Text("b"), {"money"}, set(), True),
        (Text("c"), {"money"}, None, False),
        (Text("d"), set(), None, False),
    ]
    assert answers.kept(store.database, store.read(NOW), "chat:y") == []


def test_erasing_reaches_every_kind_the_answers_and_a_tags_note(store, uri):
    edit = Edit(add_tests=rows(acme1="", joke=""), add_unlabelled=texts("acme2 hi"), tags={"a": 1})
    store.edit("t", edit, EditTerms("For acme"))
    store.edit("t", Edit(settings={"clean": True}))
    before, answer = store.read(NOW), Answer(Text("acme2"), ["billing"], [])
    answers.keep(store.database, before, "chat:x", [answer])

    assert store.erase("t", ["acme"], containing=True).changes.erased == 2
    answers.keep(store.database, before, "chat:x", [answer])
    after = store.read(NOW, before)
    assert (after.tests, after.unlabelled) == (rows(joke=""), texts("hi"))
    assert (after.head.tests, after.head.unlabelled, after.settings) == (1, 1, {"clean": True})
    assert answers.kept(store.database, after, "chat:x") == []
    assert store.tag_moves("t")[0].note == "For [erased]"
    if uri.startswith("sqlite"):
        assert b"acme" not in Path(store.database.name).read_bytes()


def test_unlabelled_texts_add_no_work_to_an_edit_or_to_reading_the_next_revision(store, uri):
    if not uri.startswith("sqlite"):
        pytest.skip("It counts the steps of SQLite's machine.")
    steps = []

    @sa.event.listens_for(store.database._engine, "connect")
    def count(connection, _):
        connection.set_progress_handler(lambda: steps.append(1), 100)

    def work(word):
        earlier = store.read(NOW)
        steps.clear()
        store.edit("t", Edit(add=rows(**{word: word})), EditTerms(seen_revision=earlier.revision))
        store.edit("t", Edit(remove_labels=[word]))
        assert Text(word) not in store.read(NOW, earlier).unlabelled
        return len(steps)

    store.edit("t", Edit(add_unlabelled=texts("a b")))
    few = work("a")
    store.edit("t", Edit(add_unlabelled=[Text(f"text {n}") for n in range(5_000)]))
    assert work("b") < 2 * few


@pytest.mark.parametrize("seed", range(3))
def test_every_revision_is_what_a_plain_dictionary_would_hold(store, seed):
    rng, pool = random.Random(seed), [Text(f"t{n}") for n in range(10)]
    store.edit("t", Edit(replace=["examples"]))
    past, earlier = {2: {}}, None  # from a text to its rank and label

    def some():
        return [
            Example(it, rng.choice(["billing", ""])) for it in rng.sample(pool, rng.randrange(3))
        ]

    for _ in range(50):
        now, to = dict(past[max(past)]), rng.choice(list(past))
        if rng.random() < 0.15:
            now, edited = past[to], store.roll_back("t", to)
        else:
            gone, teacher = rng.sample(pool, 3), rng.choice([None, "x"])
            new = {3: some(), 1 if teacher else 2: some(), 0: [(it, "") for it, _ in some()]}
            now = {k: v for k, v in now.items() if k not in gone}
            for rank, given in new.items():
                now |= {k: (rank, it) for k, it in given if now.get(k, (0,))[0] <= rank}
            removals = dict.fromkeys(["remove", "remove_tests", "remove_unlabelled"], gone)
            adds = {"add_tests": new[3], "add_unlabelled": [text for text, _ in new[0]]}
            edit = Edit(add=new[1 if teacher else 2], teacher=teacher, **removals, **adds)
            edited = store.edit("t", edit)
        past[edited.revision] = now

        for revision in (to, edited.revision):
            it = earlier = store.read(Address("t", revision), earlier)
            found = dict.fromkeys(it.unlabelled, (0, "")) | {k: (3, v) for k, v in it.tests}
            found |= {text: (2 - (text in it.taught), label) for text, label in it.examples}
            assert found == past[revision]
            assert it.sizes == {kind: len(it.rows(kind)) for kind in KINDS}
            assert sum(it.sizes.values()) == len(found)
