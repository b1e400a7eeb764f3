"""Settings, tags and copies, and edits by people who have not seen each other's."""

from dataclasses import replace

import pytest

from backmodel.errors import InputError
from backmodel.records import Text
from backmodel.tasks import answers, unsure
from backmodel.tasks.changes import Changes
from backmodel.tasks.edits import Edit, EditTerms
from backmodel.tasks.errors import ConflictError, NoSuchTaskError
from backmodel.tasks.records import Address
from backmodel.tasks.store import TaskStore
from tests.backmodel.tasks.conftest import rows, seen


def test_settings_belong_to_a_revision(store):
    store.edit("t", Edit(settings={"precision": "0.9", "clean": "true", "model": "base"}))
    edited = store.edit("t", Edit(settings={"clean": None, "top_k": 3}))
    assert str(edited.changes) == "unset clean; set top_k=3"
    store.put("t", rows(late="shipping"))
    assert store.read(Address("t")).settings == {"model": "base", "precision": 0.9, "top_k": 3}
    store.roll_back("t", 1)
    assert store.read(Address("t")).settings == {}
    assert store.read(Address("t", 2)).settings["clean"] is True


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"precison": 0.9}, "Did you mean 'precision'"),
        ({"precision": 90}, "less than or equal to 1"),
        ({"explain": True}, "there is no 'explain'"),
        ({"model": 3}, "models:/"),
        ({"precision": 0.9, "multi_label": True}, "one label a text"),
    ],
)
def test_settings_that_no_request_could_use_are_refused(store, settings, problem):
    with pytest.raises(InputError, match=problem):
        store.edit("t", Edit(settings=settings))


def test_a_tag_stays_while_the_task_is_edited_and_its_moves_are_kept(store):
    publish = Edit(tags={"prod": 1}), EditTerms("First", request="key")
    assert store.edit("t", *publish) == ("t", 1, Changes(tags={"prod": 1}))
    store.edit("t", Edit(remove_labels=["shipping"]))
    assert seen(store, "prod") == seen(store, 1)
    for _ in range(2):
        store.edit("t", Edit(tags={"prod": 2}))
    store.edit("t", *publish)
    assert store.head("t").tags == {"prod": 2}, "a late retry does not move it back"
    with pytest.raises(NoSuchTaskError, match=r"no tag 'prd'\. It has 'prod'"):
        store.read(Address.of("t@prd"))
    store.edit("t", Edit(tags={"prod": None}))
    moves = [(it.revision, it.note) for it in store.tag_moves("t")]
    assert (moves, store.head("t").tags) == ([(None, None), (2, None), (1, "First")], {})


@pytest.mark.parametrize("tags", [{"12": 1}, {"a@b": 1}, {"": 1}, {"prod": 3}])
def test_a_bad_tag_undoes_its_whole_edit(store, tags):
    with pytest.raises((InputError, NoSuchTaskError), match=r"cannot be a tag|no revision 3"):
        store.edit("t", Edit(remove=[Text("late")], tags=tags))
    assert store.head("t").revision == 1


def test_a_copy_has_all_that_the_task_has_had(store, tmp_path):
    more = Edit(add_tests=rows(joke=""), add_unlabelled=[Text("a"), Text("b")], tags={"prod": 1})
    store.edit("t", replace(more, settings={"clean": True}), EditTerms("More"))
    store.edit("t", Edit(add=rows(a="billing"), teacher="x", remove=[Text("late")]))
    answer = answers.Answer(Text("b"), {"billing"}, None, True)
    answers.keep(store.database, store.read(Address("t")), "x", [answer])
    unsure.keep(store.database, store.head("t"), [Text("hello")], 5)

    def whole(store, name):
        contents = [store.read(Address(name, it)) for it in (1, 2, 3, "prod")]
        kept = answers.kept(store.database, contents[2], "x")
        kept += unsure.kept(store.database, store.head(name), 5)
        held = [(*map(it.rows, it.sizes), it.labels, it.taught, it.settings) for it in contents]
        return held, kept, store.history(name), store.tag_moves(name), store.head(name)[3:]

    other = TaskStore(home=tmp_path / "other")
    other.put("first", rows(unrelated="label"))
    store.copy("t", other, "t")
    other.copy("t", store, "back")
    assert whole(store, "t") == whole(other, "t") == whole(store, "back")
    with pytest.raises(ConflictError, match="already"):
        store.copy("t", other, "first")


def described(words):
    return Edit(labels=[{"name": "billing", "description": words}])


@pytest.mark.parametrize(
    ("first", "second", "subject"),
    [
        (described("Bills"), described("Money"), "label 'billing'"),
        (Edit(remove=[Text("late")]), Edit(add=rows(late="billing")), "'late'"),
        (Edit(add=rows(late="billing")), Edit(remove=[Text("late")]), "'late'"),
        (Edit(rename={"billing": "money"}), Edit(add=rows(new="billing")), "label 'billing'"),
        (Edit(remove_labels=["billing"]), Edit(rename={"billing": "money"}), "label 'billing'"),
        (Edit(labels=[{"name": "money"}]), Edit(rename={"billing": "money"}), "label 'money'"),
        (Edit(add=rows(new="billing")), Edit(remove_labels=["billing"]), "'new'"),
        (Edit(settings={"top_k": 1}), Edit(settings={"top_k": 2}), "setting 'top_k'"),
    ],
)
def test_an_edit_that_meets_anothers_change_says_so_and_changes_nothing(
    store, first, second, subject
):
    store.edit("t", first, EditTerms(seen_revision=1))
    before = store.read(Address("t"))
    with pytest.raises(ConflictError, match=f"{subject} since revision 1"):
        store.edit("t", second, EditTerms(seen_revision=1))
    assert store.read(Address("t")) == before
    store.edit("t", second, EditTerms(seen_revision=2))


def test_edits_to_different_things_do_not_meet(store):
    edits = [described("Bills"), Edit(add=rows(late="billing")), Edit(add=rows(new="billing"))]
    edits += [Edit(rename={"shipping": "post"}), Edit(remove=[Text("lost")])]
    edits += [Edit(settings={"top_k": 1}), Edit(settings={"clean": True})]
    assert [store.edit("t", it, EditTerms(seen_revision=1)).revision for it in edits] == [
        *range(2, 9)
    ]
