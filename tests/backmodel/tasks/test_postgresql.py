"""PostgreSQL servers as their administrators have set them up."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from backmodel.registry import Registry
from backmodel.tasks.edits import Edit
from backmodel.tasks.errors import StoreError
from backmodel.tasks.store import TaskStore
from tests.backmodel.tasks.conftest import rows, seen

pytestmark = pytest.mark.slow


@pytest.fixture
def database(postgresql_server):
    """Make one with these options and run statements, with its name for `{}`. Gives its URI."""
    url = sa.make_url(postgresql_server).set(drivername="postgresql+psycopg2")
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)

    def make(*statements, encoding="UTF8"):
        name = f"test_{uuid.uuid4().hex}"
        with engine.connect() as db:
            create = f"CREATE DATABASE {{}} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"
            for statement in (create, *statements):
                db.exec_driver_sql(statement.replace("{}", name))
        return f"postgresql://{url.username}@{url.host}:{url.port}/{name}"

    return make


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_edits_at_once_all_succeed_whatever_the_default_isolation(database, level):
    store = TaskStore(
        database(f"ALTER DATABASE {{}} SET default_transaction_isolation = '{level}'")
    )

    def add(number):
        store.heads()  # A reader's own level must not stay on its connection.
        return store.edit("t", Edit(add=rows(**{f"text {number}": "a"})), create=True).revision

    store.put("t", [])
    with ThreadPoolExecutor(10) as pool:
        assert sorted(pool.map(add, range(20))) == list(range(2, 22))


def test_a_silent_writer_loses_its_turn(database, monkeypatch):
    store = TaskStore(database())
    store.put("t", [])
    with monkeypatch.context() as patch:
        patch.setattr("backmodel.tasks.database.SILENT_SECONDS", 1)
        silent = store.database.writing("t")
        silent.__enter__()
    assert store.edit("t", Edit(add=rows(late="shipping"))).revision == 2
    with pytest.raises(StoreError, match="try again"):
        silent.__exit__(None, None, None)


def test_a_database_in_another_encoding_holds_what_it_can_and_names_the_remedy(database):
    store = TaskStore(database(encoding="LATIN1"))
    store.put("Rückfragen", rows(café="réclamation"))
    for attempt in (lambda: store.put("Rückfragen", rows(返金="a")), lambda: store.head("返金")):
        with pytest.raises(StoreError, match="createdb --encoding UTF8"):
            attempt()
    assert seen(store, name="Rückfragen")[0] == {"café": "réclamation"}


def test_a_database_with_no_encoding_holds_anything(database):
    store = TaskStore(database(encoding="SQL_ASCII"))
    store.put("返金", rows(café="返金"))
    assert seen(store, name="返金")[0] == {"café": "返金"}


def test_both_stores_take_a_plain_address_with_an_awkward_password(database, tmp_path):
    password = "p@ss/w rd?#:"
    uri = database(f"CREATE ROLE {{}} SUPERUSER LOGIN PASSWORD '{password}'")
    place, name = uri.partition("@")[2], uri.rpartition("/")[2]
    for address in (
        f"postgresql://{name}:{password}@{place}",
        f"postgres://{place}?user={name}&password={password}",
    ):
        assert TaskStore(address).heads() == []
        assert Registry(tmp_path, address).experiment("first") == "1"
