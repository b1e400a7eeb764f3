"""What each kind of edit does, and what the history then holds."""

import random
from datetime import UTC, datetime

import pytest

from backmodel.errors import InputError
from backmodel.limits import LimitError
from backmodel.records import Example, Label, Text
from backmodel.tasks.changes import Changes
from backmodel.tasks.edits import Edit, EditTerms
from backmodel.tasks.errors import ConflictError, NoSuchTaskError
from backmodel.tasks.records import Address
from tests.backmodel.tasks.conftest import rows, seen

FIRST = {"late": "shipping", "lost": "shipping", "twice": "billing"}, ["billing", "shipping"]


def test_adding_a_text_that_is_there_corrects_it(store):
    edit = Edit(add=rows(late="billing refund", hello="greeting"), remove=[Text("lost")])
    name, revision, changes = store.edit("t", edit, EditTerms(note="Monday"))
    assert (name, revision) == ("t", 2)
    moves = {"left_labels": ["shipping"], "joined_labels": ["billing", "refund"]}
    assert changes == Changes(1, 1, 1, added_labels=["greeting", "refund"], **moves)
    assert seen(store) == (
        {"late": "billing refund", "twice": "billing", "hello": "greeting"},
        ["billing", "greeting", "refund", "shipping"],
    )
    assert seen(store, 1) == FIRST
    newest, first = store.history("t")
    assert (newest.note, newest.labels, newest.examples, first.note) == ("Monday", 4, 3, None)
    assert newest.summary.startswith("added 1 example; corrected 1 example out of 'shipping' into")
    assert first.time <= newest.time <= datetime.now(UTC)


@pytest.mark.parametrize(
    "edit",
    [
        Edit(add=rows(late="billing")),
        Edit(remove=[Text("late")]),
        Edit(rename={"shipping": "delivery"}),
        Edit(rename={"shipping": "billing"}),
        Edit(remove_labels=["shipping"]),
        Edit(add_tests=rows(late="billing")),
        Edit(add_unlabelled=[Text("new")]),
        Edit(settings={"precision": 0.9}),
        Edit(labels=[{"name": "billing", "description": "Money"}]),
    ],
)
def test_an_edit_that_is_sent_twice_is_made_once(store, edit):
    assert store.edit("t", edit).revision == 2
    assert store.edit("t", edit) == ("t", 2, Changes())


@pytest.mark.parametrize(
    "edit",
    [
        Edit(rename={"shipping": "billing", "billing": "money"}),
        Edit(rename={"shipping": "billing ", "billing": "shipping"}),
        Edit(rename={"billing": "money"}, labels=[{"name": "billing", "description": "Bills"}]),
        Edit(rename={"billing": "money"}, add=rows(late="billing")),
    ],
)
def test_an_edit_that_is_not_safe_to_repeat_needs_a_revision_or_a_key(store, edit):
    with pytest.raises(InputError, match=r"'billing'.*`if_revision`.*Idempotency-Key"):
        store.edit("t", edit)
    assert [store.edit("t", edit, EditTerms(request="key")).revision for _ in range(2)] == [2, 2]
    assert store.edit("t", edit, EditTerms(if_revision=2)).revision == 3


def test_any_other_edit_leaves_the_same_task_if_it_is_repeated(store):
    rng, names = random.Random(0), ["billing", "shipping", "a", "b"]
    store.edit("t", Edit(labels=[{"name": it} for it in names]))

    def some():
        return rng.sample(names, rng.randrange(3))

    for _ in range(100):
        edit = Edit(
            {it: rng.choice(names) for it in some()},
            some(),
            [{"name": it, "description": rng.choice("xy")} for it in some()],
            add=rows(**{rng.choice(["late", "lost", "new"]): it for it in some()}),
        )
        if not edit.reused_names():
            once, twice = (store.read(Address("t", store.edit("t", edit).revision)) for _ in "12")
            assert (once.labels, set(once.examples)) == (twice.labels, set(twice.examples))


def test_a_retry_is_known_by_its_request_whatever_came_between(store):
    first, terms = Edit(add=rows(late="billing")), EditTerms(if_revision=1, request="abc")
    store.edit("t", first, terms)
    store.edit("t", Edit(add=rows(late="refund")))
    assert store.edit("t", first, terms).revision == 2
    assert seen(store)[0]["late"] == "refund"


def test_a_stale_revision_is_refused_and_changes_nothing(store):
    store.edit("t", Edit(remove=[Text("late")]), EditTerms(if_revision=1))
    with pytest.raises(ConflictError, match="at revision 2, not 1"):
        store.edit("t", Edit(remove=[Text("lost")]), EditTerms(if_revision=1))
    with pytest.raises(ConflictError, match="exists"):
        store.put("t", [], terms=EditTerms(if_revision=0))
    with pytest.raises(ConflictError, match="does not exist"):
        store.put("new", [], terms=EditTerms(if_revision=1))
    assert [(it.name, it.revision, it.examples) for it in store.heads()] == [("t", 2, 2)]


def test_an_edit_with_one_bad_part_makes_none_of_the_others(store):
    edit = Edit(remove_labels=["shipping"], add=rows(fine="billing", bad="x" * 300))
    with pytest.raises(InputError, match="1 to 256 characters"):
        store.edit("t", edit)
    assert (seen(store), store.head("t").revision) == (FIRST, 1)


@pytest.mark.parametrize("edit", [Edit(rename={"shiping": "x"}), Edit(remove_labels=["shiping"])])
def test_a_mistyped_label_is_an_error(store, edit):
    with pytest.raises(InputError, match="Did you mean 'shipping'"):
        store.edit("t", edit)


def test_describing_changes_only_the_fields_given_and_merging_keeps_a_description(store):
    store.edit("t", Edit(labels=[{"name": "shipping", "description": "Parcels"}]))
    store.edit("t", Edit(labels=[{"name": "shipping", "related": ("post",)}, {"name": "new"}]))
    assert store.read(Address("t")).labels[2] == Label("shipping", "Parcels", ("post",))
    store.edit("t", Edit(rename={"shipping": "billing"}))
    assert store.read(Address("t")).labels == [Label("billing", "Parcels"), Label("new")]


def test_the_history_tells_a_split_a_merge_and_its_undoing_from_a_renaming(store):
    store.edit("t", Edit(add=rows(late="slow")))
    store.edit("t", Edit(rename={"slow": "billing"}))
    store.roll_back("t", 2)
    store.edit("t", Edit(rename={"slow": "late"}))
    assert [it.summary for it in reversed(store.history("t")[:4])] == [
        "corrected 1 example out of 'shipping' into 'slow'; added the label 'slow'",
        "merged 'slow' into 'billing'",
        "rolled back to revision 2; unmerged 'slow' from 'billing'",
        "renamed 'slow' to 'late'",
    ]
    store.erase("t", ["slow"])
    assert "slow" not in str(store.history("t"))


def test_a_dry_run_gives_the_changes_and_leaves_no_trace(store):
    edit = Edit(add=rows(late="billing", new="refund"), tags={"prod": 1})
    before = store.read(Address("t"))
    rehearsed = store.edit("t", edit, EditTerms(dry_run=True))
    assert (rehearsed.revision, store.read(Address("t")), store.tag_moves("t")) == (1, before, [])
    assert store.edit("t", edit) == ("t", 2, rehearsed.changes)


def test_a_tag_that_another_has_moved_stays_and_a_label_that_another_made_can_be_used(store):
    store.edit("t", Edit(labels=[{"name": "refund"}], tags={"prod": 2}))
    with pytest.raises(ConflictError, match="the tag 'prod'"):
        store.edit("t", Edit(tags={"prod": 1}), EditTerms(seen_tags={}))
    assert store.edit("t", Edit(tags={"prod": 1}), EditTerms(seen_tags={"prod": 2})).changes.tags
    assert store.edit("t", Edit(add=rows(new="refund")), EditTerms(seen_revision=1)).revision == 3


def test_replacing_keeps_the_history(store):
    changes = store.put("t", rows(late="slow", twice="billing"), [Label("other")]).changes
    assert (changes.added, changes.corrected, changes.removed) == (0, 1, 1)
    assert (changes.added_labels, changes.removed_labels) == (["other", "slow"], ["shipping"])
    assert store.roll_back("t", 1).revision == 3
    assert seen(store) == FIRST


def test_any_words_are_kept_as_they_are(store):
    odd = ["'; DROP TABLE x; --", "nul \0 inside", " =1+1 ", "ไทย 👍", "100%_\\", "two\r\nlines"]
    given = [Example(Text(text), text.strip()) for text in odd]
    given.append(Example(Text("Ada met Bo", (0, 3), (8, 10)), "met"))
    store.put("odd", given, terms=EditTerms(note="nul \0"))
    assert store.read(Address("odd")).examples == given
    assert store.history("odd")[0].note == "nul \0"
    as_a_file_gives_them = [Text("=1+1"), Text("two\nlines")]
    assert store.edit("odd", Edit(remove=as_a_file_gives_them)).changes.removed == 2


@pytest.mark.parametrize("name", ["", "a b", "a@1", "../x", "a\0", "x" * 65])
def test_names_that_an_address_could_not_hold_are_refused(store, name):
    with pytest.raises(InputError, match="cannot name a task"):
        store.put(name, [])
    with pytest.raises(NoSuchTaskError):
        store.head(name)


def test_a_name_may_be_in_any_script_and_has_one_spelling(store):
    for name in ("Rückfragen", "返金", "शिकायतें", "คำถามที่พบ"):
        assert store.put(name, []).name == store.head(name).name == name
    with pytest.raises(InputError, match="Write it as 'Rückfragen'"):
        store.put("Ru\u0308ckfragen", [])


@pytest.mark.parametrize("revision", [0, 2, 10**18])
def test_a_revision_that_is_not_there(store, revision):
    for attempt in (lambda: seen(store, revision), lambda: store.roll_back("t", revision)):
        with pytest.raises(NoSuchTaskError, match="from 1 to 1"):
            attempt()


@pytest.mark.parametrize(
    ("variable", "most", "edit"),
    [
        ("BACKMODEL_MAX_TASK_EXAMPLES", 3, Edit(add=rows(more="billing"))),
        ("BACKMODEL_MAX_TASK_TESTS", 1, Edit(add_tests=rows(one="", two=""))),
        ("BACKMODEL_MAX_TASK_UNLABELLED", 1, Edit(add_unlabelled=[Text("one"), Text("two")])),
        ("BACKMODEL_MAX_TASK_LABELS", 2, Edit(labels=[{"name": "more"}])),
        ("BACKMODEL_MAX_TASK_CHARACTERS", 5, Edit(add=rows(lengthy="billing"))),
        ("BACKMODEL_MAX_REVISIONS", 1, Edit(remove=[Text("late")])),
        ("BACKMODEL_MAX_HISTORY", 3, Edit(add=rows(late="billing"))),
    ],
)
def test_limits(store, monkeypatch, variable, most, edit):
    monkeypatch.setenv(variable, str(most))
    with pytest.raises(LimitError, match=variable):
        store.edit("t", edit)
    assert seen(store) == FIRST


def test_the_limit_on_tasks(store, monkeypatch):
    monkeypatch.setenv("BACKMODEL_MAX_TASKS", "1")
    with pytest.raises(LimitError, match="Delete one"):
        store.put("second", [])
    store.delete("t")
    assert store.put("second", []).revision == 1


@pytest.mark.parametrize("seed", range(3))
def test_every_revision_is_what_plain_dictionaries_would_hold(store, seed):
    rng, names, texts = random.Random(seed), list("abcde"), [f"t{n}" for n in range(12)]
    store.put("t", [])
    past = {2: ({}, set())}
    for _ in range(60):
        examples, labels = past[max(past)]
        if rng.random() < 0.15:
            to = rng.choice(list(past))
            past[store.roll_back("t", to).revision] = past[to]
            continue
        some = rng.sample(sorted(labels), min(len(labels), rng.randrange(3)))
        rename = {old: rng.choice(names) for old in some} if rng.random() < 0.4 else {}
        labels = {rename.get(it, it) for it in labels}
        gone = rng.sample(sorted(labels), 1) if labels and rng.random() < 0.2 else []
        remove = rng.sample(texts, rng.randrange(2))
        add = {it: set(rng.sample(names, rng.choice([1, 1, 2]))) for it in rng.sample(texts, 2)}

        examples = {k: {rename.get(it, it) for it in v} - set(gone) for k, v in examples.items()}
        examples = {k: v for k, v in examples.items() if v and k not in remove} | add
        labels = labels.difference(gone).union(*add.values())
        given = rows(**{text: " ".join(its) for text, its in add.items()})
        edit = Edit(rename, gone, (), list(map(Text, remove)), given)
        edited = store.edit("t", edit, EditTerms(if_revision=max(past)))
        past[edited.revision] = examples, labels

    sizes = {it.revision: (it.examples, it.labels) for it in store.history("t")}
    for revision, (examples, labels) in past.items():
        expected = {text: " ".join(sorted(its)) for text, its in examples.items()}
        assert seen(store, revision) == (expected, sorted(labels))
        assert sizes[revision] == (len(examples), len(labels))
