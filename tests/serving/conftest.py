"""The server that most of these tests share, with keys and a task file. It needs no Ray."""

import pytest

from backmodel import Classifier
from backmodel.registry import Registry
from tests import stack
from tests.serving.server import (
    ADMIN_KEY,
    KEY,
    TICKETS,
    in_process,
    register,
    running,
    serve_command,
)


@pytest.fixture(scope="package")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("serving")


@pytest.fixture(scope="package")
def registry(home, checkpoint):
    """Version 1 is the champion. A test that moves the alias moves it back."""
    registry = Registry(home)
    registry.promote("back", register(registry, checkpoint))
    return registry


@pytest.fixture(scope="package")
def task_file(home):
    (home / "tickets.csv").write_text(TICKETS)
    return home / "tickets.csv"


@pytest.fixture(scope="package")
def server(home, registry, task_file):
    with in_process(home=home, tasks={"tickets": str(task_file)}, keep_unsure=50) as server:
        yield server


@pytest.fixture(scope="package")
def classifier(checkpoint):
    """The served model, in this process."""
    return Classifier.load(checkpoint)


@pytest.fixture(
    scope="package",
    params=["default", pytest.param("haproxy", marks=[pytest.mark.slow, stack.only_on_loopback])],
)
def proxy(request):
    return request.param


@pytest.fixture(scope="package")
def ray_server(tmp_path_factory, checkpoint, proxy):
    """`backmodel serve`, with a home of its own."""
    home, port = tmp_path_factory.mktemp("serve"), stack.free_port()
    (home / "tickets.csv").write_text(TICKETS)
    Registry(home).promote("back", register(Registry(home), checkpoint))
    flags = ["--port", port, "--task", "tickets=tickets.csv"] + ["--haproxy"] * (proxy == "haproxy")
    variables = {"BACKMODEL_ADMIN_KEY": ADMIN_KEY, "RAY_metrics_report_interval_ms": "2000"}
    with running(serve_command(*flags), home, port, KEY, **variables) as server:
        stack.wait_until(lambda: server.health() and "Ctrl-C" in server.output.read_text(), 400)
        processes = stack.descendants(server.process.pid)
        yield server
    assert server.process.returncode == 0, server.output.read_text()
    assert stack.alive(processes) == []
