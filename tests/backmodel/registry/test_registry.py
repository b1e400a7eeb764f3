import subprocess
import sys

import pytest

from backmodel.cli import main
from backmodel.errors import RegistryError
from backmodel.registry import NoSuchModelError, Registry
from tests import stack
from tests.released.user import unpack


def register(registry, checkpoint, name):
    run = registry.client.create_run(registry.experiment("tests"))
    return registry.register(checkpoint, name, run.info.run_id, {"score": 0.5})


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in found}


def command(registry, capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([*arguments, "--home", str(registry.home)])
    printed = capsys.readouterr()
    return stop.value.code, printed.out + printed.err


@pytest.fixture(scope="module")
def registry(tmp_path_factory, checkpoint, other_checkpoint):
    """Versions 1 and 2 of `back`, in a home whose name needs escaping in a URI."""
    registry = Registry(tmp_path_factory.mktemp("registry") / "Zoë's models")
    assert [register(registry, c, "back") for c in (checkpoint, other_checkpoint)] == ["1", "2"]
    return registry


def test_a_version_gives_back_its_own_files(registry, checkpoint, other_checkpoint):
    first, second = (registry.resolve(f"models:/back/{number}") for number in (1, 2))
    assert (first.name, first.version, first.tags) == ("back", "1", {"score": "0.5"})
    assert files(registry.fetch(first)) == files(checkpoint)
    assert files(registry.fetch(second)) == files(other_checkpoint)
    assert registry.fetch(first).is_relative_to(registry.home)


def test_latest_is_the_highest_version(registry):
    assert registry.resolve("models:/back/latest").address == "models:/back/2"
    with pytest.raises(NoSuchModelError, match="backmodel sweep"):
        registry.resolve("models:/absent/latest")


def test_latest_asks_only_what_unity_catalog_answers(registry, monkeypatch):
    """It has no `latest_versions`, and gives a search in pages, in no order."""
    search = registry.client.search_model_versions
    monkeypatch.setattr(registry.client, "get_registered_model", None)
    monkeypatch.setattr(
        registry.client,
        "search_model_versions",
        lambda query, page_token=None: search(query, 1, ["version_number"], page_token),
    )
    assert registry.resolve("models:/back/latest").version == "2"


@pytest.mark.parametrize("uri", ["databricks", "databricks://team", "databricks://scope:prefix"])
def test_on_databricks_the_registry_is_mlflows_default(uri):
    from mlflow.tracking._model_registry.utils import _get_default_registry_uri_for_tracking_uri

    expected = _get_default_registry_uri_for_tracking_uri(uri)
    assert Registry(tracking_uri=uri).registry_uri == expected != uri


def test_versions_can_be_kept_apart_from_runs(registry, checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(unpack(tmp_path))
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_REGISTRY_URI", "sqlite:///home/mlflow.db")
        split = Registry(registry.home)
    split.promote("apart", register(split, checkpoint, "apart"))
    champion = Registry(tmp_path / "home").champion("apart")
    assert files(split.fetch(champion)) == files(checkpoint)
    assert registry.client.get_run(champion.run_id)
    assert registry.champion("apart") is None


def test_a_run_that_registers_twice_keeps_both(registry, checkpoint, other_checkpoint):
    run_id = registry.client.create_run(registry.experiment("tests")).info.run_id
    for folder in (checkpoint, other_checkpoint):
        registry.register(folder, "twice", run_id)
    assert files(registry.fetch(registry.resolve("models:/twice/1"))) == files(checkpoint)


def test_a_registered_model_holds_no_pickle(registry):
    model = registry.fetch(registry.resolve("models:/back/1")).parent.parent
    assert (model / "MLmodel").exists()
    assert {path.suffix for path in model.rglob("*")}.isdisjoint({".pkl", ".pt", ".bin"})


def test_promote_moves_the_champion_forward_and_back(registry, capsys):
    assert registry.champion("back") is None
    assert command(registry, capsys, "promote", "2")[0] == 0
    assert registry.champion("back").version == "2"

    status, printed = command(registry, capsys, "promote", "1")
    assert (status, registry.champion("back").version) == (0, "1")
    assert "To undo this: backmodel promote 2" in printed

    for wrong, remedy in (("9", "`backmodel promote 2`"), ("latest", "Give a number")):
        status, printed = command(registry, capsys, "promote", wrong)
        assert (status, registry.champion("back").version) == (1, "1")
        assert remedy in printed


def test_a_new_home_says_how_to_make_a_champion_and_stays_empty(tmp_path):
    with pytest.raises(NoSuchModelError, match="backmodel sweep"):
        Registry(tmp_path).resolve("models:/back@champion")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("address", ["models:/back", "models:/back/x", "models:/a' OR 1@champion"])
def test_a_malformed_address_shows_the_right_form(tmp_path, address):
    with pytest.raises(RegistryError, match="like models:/back@champion"):
        Registry(tmp_path).resolve(address)


def test_a_relative_database_is_the_same_from_every_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        Registry(tracking_uri="sqlite:///runs.db").tracking_uri == f"sqlite:///{tmp_path}/runs.db"
    )


def test_a_deleted_experiment_comes_back(registry):
    experiment = registry.experiment("deleted")
    registry.client.delete_experiment(experiment)
    assert (
        registry.client.create_run(registry.experiment("deleted")).info.experiment_id == experiment
    )


def test_processes_can_open_a_new_store_together(tmp_path):
    code = "from backmodel.registry import Registry; print(Registry().experiment('shared'))"
    options = {"env": stack.environment(tmp_path / "home"), "cwd": tmp_path}
    processes = [
        subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, **options)
        for _ in range(2)
    ]
    assert [process.communicate()[0] for process in processes] == [b"1\n"] * 2
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_a_remote_model_is_downloaded_once_and_an_outage_is_not_an_absence(tmp_path, checkpoint):
    with stack.mlflow_server(tmp_path / "server") as url:
        registry = Registry(tmp_path / "home", url.replace("//", "//someone:hunter2/ @@"))
        registry.promote("back", register(registry, checkpoint, "back"))
        champion = registry.champion("back")
        first = registry.fetch(champion)
        left = first.rename(first.with_name(".draft-of-a-killed-download"))
        assert files(registry.fetch(champion)) == files(checkpoint)
        assert not left.exists()

    assert files(registry.fetch(champion)) == files(checkpoint)
    with pytest.raises(RegistryError, match=r"Connection refused.*--tracking-uri") as failure:
        registry.champion("back")
    assert "hunter2" not in str(failure.value)
