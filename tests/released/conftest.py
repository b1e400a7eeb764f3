import csv
from collections import OrderedDict

import pytest

from tests import stack
from tests.released.user import backmodel, store_uri, unpack, write_tickets


@pytest.fixture
def release():
    return "0.1.0"


@pytest.fixture
def folder(tmp_path, monkeypatch, release):
    """The current folder, with a fresh copy of the saved `home` and its sweeps' files.

    BACKMODEL_HOME names another place, so a test finds the copy only by asking for it.
    """
    monkeypatch.chdir(unpack(tmp_path, release))
    monkeypatch.setenv("BACKMODEL_HOME", str(tmp_path / "elsewhere"))
    monkeypatch.delenv("BACKMODEL_STORAGE", raising=False)
    # MLflow remembers each run's artifact folder by the run's id, which all copies share.
    cache = "mlflow.tracking._tracking_service.utils._artifact_repos_cache"
    monkeypatch.setattr(cache, OrderedDict())
    return tmp_path


@pytest.fixture
def client(folder):
    """MLflow finds a moved home's files once a command has opened it. This one changes nothing."""
    from mlflow import MlflowClient

    backmodel("promote", 2, "--home", "home")
    return MlflowClient(store_uri(folder), store_uri(folder))


@pytest.fixture
def tickets(folder):
    """The rows of topics.csv, under other columns and in another encoding."""
    with (folder / "topics.csv").open(newline="") as file:
        return write_tickets(folder / "tickets.csv", list(csv.reader(file))[1:])


@pytest.fixture(scope="package")
def head(tmp_path_factory):
    home = tmp_path_factory.mktemp("head")
    with stack.ray_head(home, jobs=False, RAY_metrics_report_interval_ms="1000") as head:
        yield head
