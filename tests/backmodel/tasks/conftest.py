"""Every test of the store runs on SQLite, and in the slow suite on a real PostgreSQL."""

import pytest

from backmodel.records import NO_LABEL, Example, Text
from backmodel.tasks.records import Address
from backmodel.tasks.store import TaskStore


@pytest.fixture(scope="package")
def postgresql_server():
    from tests.infra.stores import postgresql

    with postgresql() as (uri, variables), pytest.MonkeyPatch.context() as patch:
        patch.setenv("PGPASSWORD", variables["PGPASSWORD"])
        yield uri.replace("+psycopg2", "")


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def uri(request, tmp_path):
    """A store with no tables yet."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/a new folder/tasks.db"
    uri = request.getfixturevalue("postgresql_server")
    with TaskStore(uri).database.writing("everything") as db:
        db.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return uri


@pytest.fixture
def store(uri):
    """With the task `t` at revision 1."""
    store = TaskStore(uri)
    store.put("t", rows(late="shipping", lost="shipping", twice="billing"))
    return store


def rows(**labels):
    """From `text="label other_label"`, or `text=""` for one with none."""
    return [Example(Text(k), it) for k, its in labels.items() for it in its.split() or [NO_LABEL]]


def seen(store, revision=None, name="t"):
    """A revision's examples, in the form that `rows` takes, and its labels' names."""
    content = store.read(Address(name, revision))
    labels = {}
    for text, label in sorted(content.examples, key=lambda example: example.label):
        labels[text.text] = f"{labels.get(text.text, '')} {label}".strip()
    return labels, [label.name for label in content.labels]
