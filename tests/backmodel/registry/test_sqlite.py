import shutil

import pytest

from backmodel.errors import RegistryError
from backmodel.registry import Registry
from tests.backmodel.registry.test_registry import files, register
from tests.released.user import unpack


@pytest.fixture
def home(tmp_path):
    """A home with two versions, which has been opened where it is."""
    registry = Registry(unpack(tmp_path) / "home")
    registry.champion("back")
    return registry.home


@pytest.fixture
def interrupted(monkeypatch):
    """Ctrl-C comes once MLflow has made the table `secrets`, and before it has recorded that."""
    from sqlalchemy import Engine, event

    def interrupt(_connection, _cursor, statement, *_):
        if "CREATE TABLE secrets" in statement:
            raise KeyboardInterrupt

    def run(action):
        event.listen(Engine, "after_cursor_execute", interrupt)
        try:
            with pytest.raises(KeyboardInterrupt):
                action()
        finally:
            event.remove(Engine, "after_cursor_execute", interrupt)

    return run


@pytest.mark.parametrize("name", ["mlflow.db", "named.db"])
def test_an_interrupted_store_does_not_appear(tmp_path, interrupted, name):
    interrupted(lambda: Registry(tmp_path, f"sqlite:///{tmp_path / name}").client)
    assert not (tmp_path / name).exists()


def test_a_damaged_store_is_left_as_it_is(tmp_path):
    (tmp_path / "mlflow.db").write_text("no database" * 100)
    with pytest.raises(RegistryError, match="Restore it from a backup"):
        Registry(tmp_path).champion("back")
    assert (tmp_path / "mlflow.db").read_text() == "no database" * 100


def test_an_older_store_names_the_command_that_upgrades_it(tmp_path):
    import mlflow.db
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    registry = Registry(unpack(tmp_path) / "home")
    command.downgrade(_get_alembic_config(registry.tracking_uri), "-1")
    with pytest.raises(RegistryError, match=f"`mlflow db upgrade {registry.tracking_uri}`"):
        registry.champion("back")
    mlflow.db.upgrade([registry.tracking_uri], standalone_mode=False)
    assert registry.fetch(registry.champion("back")).is_relative_to(registry.home)


@pytest.mark.parametrize("by_uri", [False, True])
def test_a_home_can_be_moved_again_and_again(home, tmp_path, by_uri):
    before = files(Registry(home).fetch(Registry(home).champion("back")))
    for place in ("artifacts/Zoë's 100% #1", "artifacts/artifacts"):
        (tmp_path / place).parent.mkdir(exist_ok=True)
        home = home.rename(tmp_path / place)
        uri = Registry(home).tracking_uri
        registry = Registry(tmp_path / "other", uri) if by_uri else Registry(home)
        assert files(registry.fetch(registry.champion("back"))) == before


def test_a_copy_writes_nothing_into_its_original(home, tmp_path, checkpoint):
    original = Registry(home)
    run_id = original.champion("back").run_id
    original.client.list_artifacts(run_id)  # MLflow now remembers the run's folder.
    copy = Registry(shutil.copytree(home, tmp_path / "Zoë's 100% #1"))
    before = files(home)

    added = [copy.register(checkpoint, "back", run_id), register(copy, checkpoint, "back")]
    assert files(home) == before
    shutil.rmtree(home)
    for version in added:
        assert files(copy.fetch(copy.resolve(f"models:/back/{version}"))) == files(checkpoint)


def test_a_version_is_found_where_it_was_until_its_files_arrive(home, tmp_path):
    copy = tmp_path / "copy"
    copy.mkdir()
    shutil.copy(home / "mlflow.db", copy)
    assert Registry(copy).champion("back").source.startswith(home.as_uri())
    shutil.copytree(home / "artifacts", copy / "artifacts")
    assert Registry(copy).champion("back").source.startswith(copy.as_uri())


def test_a_store_that_is_no_homes_is_not_changed(home, tmp_path):
    database = shutil.copy(home / "mlflow.db", tmp_path / "mlflow.db")
    before = database.read_bytes()
    assert Registry(tmp_path / "other", f"sqlite:///{database}").champion("back").version == "2"
    assert database.read_bytes() == before
