"""What erasing reaches, and what it says of the rest."""

import sqlite3
from pathlib import Path

import pytest
import sqlalchemy as sa

from backmodel.errors import BackmodelWarning
from backmodel.records import Example, Label, Text
from backmodel.tasks import unsure
from backmodel.tasks.changes import Changes
from backmodel.tasks.edits import Edit, EditTerms
from backmodel.tasks.encodings import StoredEncodings
from backmodel.tasks.records import Address
from backmodel.tasks.store import TaskStore
from tests.backmodel.tasks.conftest import rows, seen


def test_erasing_leaves_a_text_in_no_revision_cache_or_note(store, uri):
    secret = "My card 4111 was declined"
    store.edit(
        "t", Edit(add=[Example(Text(secret), "billing")]), EditTerms(f"From '{secret.upper()}'")
    )
    store.edit("t", Edit(remove=[Text(secret)]))
    head = store.head("t")
    archive, cleaned = StoredEncodings(store.database, head, "model"), Text("card 4111")
    archive.save({Text(secret): b"4111", cleaned: b"4111", Text("late"): b"kept"})
    unsure.keep(store.database, head, [Text(secret.lower()), Text("hello")], 5)

    assert store.erase("t", [f"  {secret.lower()}"]).changes.erased == 2
    assert [seen(store, revision) for revision in (2, 3, 4)] == [seen(store, 1)] * 3
    assert store.history("t")[2].note == "From '[erased]'"
    # A replica that read the task before cannot put it back.
    archive.save({Text(secret): b"4111"})
    unsure.keep(store.database, head, [Text(secret)], 5)
    assert archive.load([Text(secret), cleaned, Text("late")]) == {Text("late"): b"kept"}
    assert unsure.kept(store.database, head, 5) == [Text("hello")]
    if uri.startswith("sqlite"):
        (file,) = Path(store.database.name).parent.iterdir()
        assert b"card 4111" not in file.read_bytes().lower()


def test_erasing_by_a_word(store):
    assert store.erase("t", ["LO"]).revision == 1
    assert store.erase("t", ["LO"], containing=True).changes.erased == 1
    assert seen(store, 1)[0] == {"late": "shipping", "twice": "billing"}
    assert store.head("t").examples == 2


@pytest.mark.parametrize(
    ("word", "written", "left"),
    [
        ("55512345678", "From acct_55512345678.", "From acct_[erased]."),
        ("jane doe", "Asked by JANE\n Doe", "Asked by [erased]"),
        ("Zoe\u0308", "Zoë's", "[erased]'s"),
        ("王小明", "客户王小明的退款", "客户[erased]的退款"),
        ("STRASSE", "In der Hauptstraße", "[erased]"),
    ],
)
def test_words_that_only_notes_and_labels_have(store, word, written, left):
    label = {"name": "billing", "description": written, "related": (written, "money")}
    store.edit("t", Edit(labels=[label]), EditTerms(written))
    before = store.head("t")

    assert store.erase("t", [word], containing=True) == ("t", 3, Changes(redacted=1))
    assert store.history("t")[1].note == left
    assert store.read(Address("t", 2)).labels[0] == Label("billing", left, ("money",))
    assert store.head("t").epoch != before.epoch, "so that replicas let go of the description"
    assert store.erase("t", [word], containing=True) == ("t", 3, Changes())


def test_a_whole_text_is_erased_where_it_is_quoted_and_not_inside_words(store):
    store.edit("t", Edit(labels=[{"name": "billing", "description": "Like 'late', or related"}]))
    store.edit("t", Edit(add=rows(more="billing")), EditTerms("Jane Doe"))
    assert store.erase("t", ["Jane"]).changes == Changes()
    assert store.erase("t", ["late", "jane doe"]).changes == Changes(erased=1, redacted=2)
    assert store.read(Address("t")).labels[0].description == "Like '[erased]', or related"
    assert store.history("t")[1].note == "[erased]"


def test_a_labels_name_is_erased_once_it_is_out_of_use(store, uri):
    store.edit("t", Edit(add=rows(late="acme_eu", lost="acme_us")))
    store.put("noted", [], terms=EditTerms("For ACME"))
    store.put("quoting", rows(acmes="billing"))
    store.put("free", rows(late="billing"))
    remains = ["acme_eu", "acme_us"], ["noted", "quoting"]
    assert store.remains("t", ["acme"], containing=True) == remains
    assert store.erase("t", ["acme"], containing=True).changes == Changes()

    store.edit("t", Edit(rename={"acme_eu": "key account"}, remove_labels=["acme_us"]))
    for name in ("t", "noted", "quoting"):
        store.erase(name, ["acme"], containing=True)
    assert store.remains("t", ["acme"], containing=True) == ([], [])
    assert len(seen(store, 2)[1]) == 4, "no two labels have become one"
    assert "acme" not in repr([seen(store, 2), store.history("t")])
    if uri.startswith("sqlite"):
        assert b"acme" not in Path(store.database.name).read_bytes().lower()


def test_no_room_to_rewrite_the_file_is_no_failure_to_erase_or_delete(tmp_path):
    store = TaskStore(home=tmp_path)
    store.put("t", rows(late="shipping", lost="shipping"))

    @sa.event.listens_for(store.database._engine, "do_execute")
    def fill_the_disk(_cursor, statement, *_):
        if statement == "VACUUM":
            raise sqlite3.OperationalError("database or disk is full")

    for erased in (1, 0):
        with pytest.warns(BackmodelWarning, match="disk is full.*tries again"):
            assert store.erase("t", ["late"]).changes.erased == erased
    with pytest.warns(BackmodelWarning, match="disk is full"):
        store.delete("t")
    assert store.heads() == []
