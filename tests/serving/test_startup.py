"""Mistakes that stop a server before any Ray is started."""

import socket

import pytest
from pydantic import SecretStr
from ray.exceptions import ActorDiedError

from backmodel.cli import main
from backmodel.errors import SettingsError
from backmodel.tasks.store import TaskStore
from infra.services import LaunchError
from serving import server
from serving.api.access import Access, Keys
from serving.app import build
from serving.config import ServerConfig
from tests import stack


@pytest.fixture
def fails(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("serving.server.connect", lambda *_, **__: pytest.fail("Ray was started"))

    def serve(*flags):
        with pytest.raises(SystemExit) as stopped:
            main(["serve", "--home", str(tmp_path), "--port", str(stack.free_port()), *flags])
        assert stopped.value.code == 1
        return capsys.readouterr().err

    return serve


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--model", "models:/other@champion"], "backmodel sweep"),
        (["--host", "0.0.0.0"], "--allow-anonymous"),
        (["--haproxy"], "--allow-anonymous"),
        (["--haproxy", "--address", "127.0.0.1:6379"], "RAY_SERVE_ENABLE_HA_PROXY=1"),
        (["--task", "tickets"], "--task NAME=FILE"),
        (["--task", "a=x.csv", "--task", "a=y.csv"], "'a' twice"),
        (["--task", "tickets=missing.csv"], "missing.csv does not exist"),
        (["--limit", "text=5"], "Did you mean 'texts'?"),
        (["--limit", "seconds=0"], "seconds"),
        (["--model", "missing-folder"], "missing-folder"),
    ],
    ids=str,
)
def test_the_message_names_the_remedy(fails, flags, words):
    assert words in fails(*flags)


def test_a_file_may_not_hide_a_stored_task(fails, tmp_path, rows_file):
    TaskStore(home=tmp_path).put("tickets", [])
    assert "hides the stored task" in fails("--model=base", f"--task=tickets={rows_file}")
    with pytest.raises(SettingsError, match="hides the stored task"):
        build({"home": tmp_path, "tasks": {"tickets": str(rows_file)}})


def test_a_port_in_use_names_its_flag(fails):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in fails("--port", str(taken.getsockname()[1]))


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "10.0.0.7", "localhost.example"])
def test_other_hosts_need_a_key_or_the_flag(host):
    Access(Keys(SecretStr("key"), None), host).require_protection(allow_anonymous=False)
    Access(Keys(None, None), host).require_protection(allow_anonymous=True)
    with pytest.raises(SettingsError, match="BACKMODEL_API_KEY"):
        Access(Keys(None, None), host).require_protection(allow_anonymous=False)


def test_a_misspelt_argument_in_a_serve_config_is_an_error():
    with pytest.raises(SettingsError, match="Did you mean 'tasks'"):
        build({"task": {"tickets": "examples.csv"}})


@pytest.mark.parametrize(
    ("settings", "gpus", "device"),
    [
        ({}, 0, "cpu"),
        ({"gpus_per_replica": 0.5}, 0.5, "cuda"),
        ({"device": "cuda"}, 0.25, "cuda"),
        ({"device": "cpu", "gpus_per_replica": 1}, 1, "cpu"),
    ],
)
def test_a_replica_uses_a_gpu_only_if_it_reserves_one(settings, gpus, device):
    config = ServerConfig.of(settings)
    assert (config.reserved_gpus, config.replica_device) == (gpus, device)


def test_paths_are_made_absolute_and_addresses_are_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").touch()
    config = ServerConfig(tasks={"a": "a.csv", "b": "s3://bucket/b.csv"}).anchored()
    assert config.tasks == {"a": str(tmp_path / "a.csv"), "b": "s3://bucket/b.csv"}
    assert config.model == "models:/back@champion"


def test_a_relative_store_is_made_absolute_however_it_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = f"sqlite:///{tmp_path}/x.db"
    assert ServerConfig().anchored().tracking_uri is None
    assert ServerConfig(tracking_uri="sqlite:///x.db").anchored().tracking_uri == store
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///x.db")
    assert ServerConfig().anchored().tracking_uri == store


def test_replicas_get_the_builders_registry_and_file_limits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", "sqlite:///x.db")
    monkeypatch.setenv("BACKMODEL_MAX_ROWS", "9")
    monkeypatch.setattr("ray.serve.Deployment.bind", lambda _, *args: args)
    expected = {"MLFLOW_REGISTRY_URI": f"sqlite:///{tmp_path}/x.db", "BACKMODEL_MAX_ROWS": "9"}
    assert build({})[-1] == expected


def test_serve_is_started_again_when_its_proxy_dies_and_then_fails_in_one_line(monkeypatch):
    failures, runs = [ActorDiedError(), TimeoutError("No proxy.")], []

    def start(**_):
        if failures:
            raise failures.pop()

    monkeypatch.setattr(server.serve, "start", start)
    monkeypatch.setattr(server.serve, "run", lambda _, name: runs.append(name))
    server._deploy(ServerConfig(), "127.0.0.1", 8000)
    assert runs == ["backmodel"]
    failures += [ActorDiedError()] * 3
    with pytest.raises(LaunchError, match=r"^Ray Serve failed to start, 3 times: .* free\.$"):
        server._deploy(ServerConfig(), "127.0.0.1", 8000)
