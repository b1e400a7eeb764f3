"""Many writers, sudden deaths, and the files that releases have written."""

import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from backmodel.errors import SettingsError
from backmodel.records import Example, Label, Text
from backmodel.tasks import answers, schema, unsure
from backmodel.tasks.edits import Edit, EditTerms
from backmodel.tasks.encodings import MAX_ENCODERS, StoredEncodings
from backmodel.tasks.errors import ConflictError, StoreError
from backmodel.tasks.records import Address
from backmodel.tasks.store import TaskStore
from tests.backmodel.tasks.conftest import rows, seen

FORMATS = Path(__file__).with_name("formats")

WRITER = """
import sys
from backmodel.records import Example, Text
from backmodel.tasks.edits import Edit
from backmodel.tasks.store import TaskStore

uri, who = sys.argv[1:]
store = TaskStore(uri)
for n in range(10_000):
    examples = [Example(Text(f"{who} {n} {k}"), who) for k in range(20)]
    store.edit("t", Edit(add=examples), create=True)
    print(n, flush=True)
"""


def size(store):
    """Rows, in all tables."""
    with store.database.reading() as db:
        tables = schema.metadata.tables.values()
        return sum(db.scalar(sa.select(sa.func.count()).select_from(it)) for it in tables)


def test_writers_that_start_at_once_and_are_killed_lose_no_acknowledged_edit(uri):
    command = [sys.executable, "-c", WRITER, uri]
    writers = {it: subprocess.Popen([*command, it], stdout=subprocess.PIPE) for it in "abc"}
    acknowledged = {}
    for who, writer in writers.items():
        with writer:
            said = [writer.stdout.readline() for _ in range(5)]
            writer.kill()
            acknowledged[who] = int([*said, *writer.stdout][-1])

    store = TaskStore(uri)
    examples, revision = seen(store)[0], store.head("t").revision
    assert all(
        f"{who} {n} 19" in examples for who, last in acknowledged.items() for n in range(last + 1)
    )
    assert len(examples) == 20 * revision, "an edit is whole or absent"
    assert [it.revision for it in store.history("t")] == list(range(revision, 0, -1))


def test_of_writers_that_saw_the_same_revision_one_wins(store):
    def write(number):
        try:
            return store.edit("t", Edit(add=rows(late=f"label{number}")), EditTerms(if_revision=1))
        except ConflictError:
            return None

    with ThreadPoolExecutor(8) as pool:
        (won,) = filter(None, pool.map(write, range(8)))
    assert seen(store)[0]["late"] == won.changes.added_labels[0]


def test_a_revision_takes_rows_in_proportion_to_its_edit(store):
    store.put("t", [Example(Text(f"text {n}"), f"label {n % 2}") for n in range(2_000)])
    before = size(store)
    store.edit("t", Edit(add=[Example(Text("text 0"), "label 1")]))
    store.edit("t", Edit(rename={"label 0": "zero"}))
    store.edit("t", Edit(rename={"zero": "label 1"}))
    store.roll_back("t", 2)
    assert size(store) - before < 12


def test_deleting_leaves_nothing_and_a_new_task_of_that_name_is_another(store):
    head = store.head("t")
    StoredEncodings(store.database, head, "model").save({Text("late"): b"value"})
    unsure.keep(store.database, head, [Text("hello")], 5)
    store.delete("t")
    assert size(store) == 0
    store.put("t", rows(late="shipping"))
    assert store.head("t").epoch != head.epoch


def test_only_the_last_unsure_texts_are_kept_until_they_are_labelled(store):
    head = store.head("t")
    for batch in ("abc", "da", "e"):
        unsure.keep(store.database, head, list(map(Text, batch)), 3)
    store.edit("t", Edit(add=rows(d="billing")))
    assert unsure.kept(store.database, head, 10) == [Text("e"), Text("a")]
    store.roll_back("t", 1)
    assert unsure.kept(store.database, head, 10) == [Text("e"), Text("a"), Text("d")]
    store.edit("t", Edit(add=rows(d="billing")))
    store.edit("t", Edit(remove=[Text("d")]))
    assert unsure.kept(store.database, head, 10) == [Text("e"), Text("a")]


def test_only_the_newest_models_keep_their_encodings(store):
    names = [f"model {n}" for n in range(MAX_ENCODERS + 1)]
    archives = [StoredEncodings(store.database, store.head("t"), name) for name in names]
    for archive in archives:
        archive.save({Text("late"): b"value"})
        archive.save({Text("late"): b"value"})
    assert [len(it.load([Text("late")])) for it in archives] == [0] + [1] * MAX_ENCODERS


def test_the_migrations_make_the_tables_of_the_schema(store):
    with store.database.reading() as db:
        context = MigrationContext.configure(db, opts={"version_table": schema.FORMAT_TABLE})
        assert compare_metadata(context, schema.metadata) == []
    assert (FORMATS / f"{schema.FORMAT}.db").exists()


def test_a_store_of_format_1_opens_whole(tmp_path):
    """Never rewrite the file: users hold others like it."""
    shutil.copy(FORMATS / "1.db", tmp_path / "tasks.db")
    store = TaskStore(home=tmp_path)
    assert [(it.name, it.revision) for it in store.heads()] == [("relations", 1), ("t", 5)]
    first = {"late": "shipping", "twice": "billing"}, ["billing", "other", "shipping"]
    second = {**first[0], "both": "billing shipping"}, first[1]
    merged = dict.fromkeys(second[0], "billing"), ["billing", "other"]
    assert [seen(store, n) for n in range(1, 6)] == [first, second, merged, second, second]
    assert store.read(Address("t", 1)).labels[1] == Label("other", "The rest", ("misc",), True)
    assert store.read(Address("relations")).examples == [
        (Text("Ada met Bo", (0, 3), (8, 10)), "met")
    ]
    assert [it.note for it in store.history("t")] == [None, None, "Merged", None, "The start"]
    assert unsure.kept(store.database, store.head("t"), 5) == [Text("hello")]
    assert store.edit("t", Edit(), EditTerms(request="a key")).revision == 3
    assert store.edit("t", Edit(add=rows(late="billing"))).changes.corrected == 1


def test_a_store_of_format_1_takes_what_later_formats_added(tmp_path):
    shutil.copy(FORMATS / "1.db", tmp_path / "tasks.db")
    store = TaskStore(home=tmp_path)
    old = store.read(Address("t"))
    assert (old.tests, old.unlabelled, old.taught, old.settings) == ([], [], {}, {})
    store.edit("t", Edit(add_tests=rows(late="billing"), tags={"prod": 5}))
    assert store.read(Address("t")).sizes == {"examples": 2, "tests": 1, "unlabelled": 0}
    assert store.read(Address("t", "prod")).examples == old.examples


def test_a_store_of_format_2_opens_whole(tmp_path):
    """Never rewrite the file: users hold others like it."""
    shutil.copy(FORMATS / "2.db", tmp_path / "tasks.db")
    store = TaskStore(home=tmp_path)
    first, now = store.read(Address("t", "prod")), store.read(Address("t"))
    assert (first.revision, first.unlabelled) == (1, [Text("where is it"), Text("thanks")])
    assert now.examples == rows(
        late="shipping", twice="billing", hm="", **{"where is it": "shipping"}
    )
    assert (now.tests, now.unlabelled) == (rows(slow="shipping", joke=""), [Text("thanks")])
    assert now.taught == {Text("where is it"): "chat:large"}
    assert (first.settings, now.settings) == ({"model": "base", "precision": 0.9},) * 2
    assert [(it.tag, it.revision, it.note) for it in store.tag_moves("t")] == [("prod", 1, "Live")]
    assert answers.kept(store.database, now, "chat:large") == [
        (Text("where is it"), {"billing", "shipping"}, {"shipping"}, False),
        (Text("thanks"), {"billing", "shipping"}, set(), True),
    ]


def test_a_store_from_a_later_release_is_left_alone(tmp_path):
    shutil.copy(FORMATS / "1.db", tmp_path / "tasks.db")
    with closing(sqlite3.connect(tmp_path / "tasks.db")) as db, db:
        db.execute(f"UPDATE {schema.FORMAT_TABLE} SET version_num = '99'")
    with pytest.raises(StoreError, match="Upgrade backmodel"):
        TaskStore(home=tmp_path).heads()


def test_reading_makes_no_file_and_a_file_that_has_gone_is_no_empty_store(tmp_path):
    store = TaskStore(home=tmp_path / "a #home? 100%")
    assert (store.heads(), list(tmp_path.iterdir())) == ([], [])
    store.put("t", rows(late="shipping"))
    Path(store.database.name).unlink()
    with pytest.raises(StoreError, match="cannot be used"):
        store.heads()


def test_a_large_import_does_not_shut_out_readers(store, uri, monkeypatch):
    monkeypatch.setattr("backmodel.tasks.database.LOCK_SECONDS", 0.1)
    reader, read = TaskStore(uri), []
    sa.event.listen(store.database._engine, "commit", lambda _: read.append(seen(reader)))
    # Several times what SQLite keeps in memory by default.
    store.put("large", [Example(Text(f"{n} {'word ' * 400}"), "a") for n in range(4_000)])
    assert read == [seen(store)]


def test_a_reader_that_fails_halfway_keeps_no_writer_waiting(store, monkeypatch):
    monkeypatch.setattr("backmodel.tasks.database.LOCK_SECONDS", 0.1)
    monkeypatch.setattr("backmodel.tasks.reading.from_json", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError) as _held:
        seen(store)
    assert store.edit("t", Edit(remove=[Text("late")])).revision == 2


def test_sqlite_waits_for_its_journals_removal(tmp_path):
    with TaskStore(home=tmp_path).database.writing("t") as db:
        assert db.exec_driver_sql("PRAGMA journal_mode").scalar() == "delete"
        assert db.exec_driver_sql("PRAGMA synchronous").scalar() == 3  # EXTRA


@pytest.mark.parametrize("unusable", ["tasks.db", "mysql://me:secret@host/tasks", "sqlite://"])
def test_an_address_of_no_usable_store_shows_the_right_form(unusable):
    with pytest.raises(SettingsError, match="Write postgresql://") as failure:
        TaskStore(unusable)
    assert "secret" not in str(failure.value)
