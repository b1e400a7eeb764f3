import socket
import subprocess
import sys

import psutil
import pytest

from infra.services import LOOPBACK, LaunchError, answers, free_port, require_port, service
from tests import stack

# It starts a child in a session of its own, which a signal to the group would miss.
PARENT = """
import subprocess, time
child = subprocess.Popen(["sleep", "600"], start_new_session=True)
print(child.pid, flush=True)
time.sleep(600)
"""


def python(code):
    return [sys.executable, "-c", code]


def test_leaving_ends_the_command_and_its_strays(tmp_path):
    log = tmp_path / "logs/parent.log"
    with service("Parent", python(PARENT), log=log) as parent:
        parent.wait_until(lambda: bool(log.read_text()))
        family = stack.descendants(parent.process.pid)
        assert psutil.Process(int(log.read_text())) in family
    assert stack.alive(family) == []


def test_nothing_outlives_an_owner_that_is_killed():
    owning = (
        "import time; from infra.services import service\n"
        f"with service('Parent', {python(PARENT)!r}): time.sleep(600)"
    )
    with subprocess.Popen(python(owning), stdout=subprocess.PIPE) as owner:
        stray = psutil.Process(int(owner.stdout.readline()))
        family = stack.descendants(owner.pid)
        owner.kill()
    assert stray in family
    stack.wait_until(lambda: not stack.alive(family))


def test_a_command_that_ends_early_is_reported_with_its_last_words(tmp_path):
    log = tmp_path / "brief.log"
    with (
        service("Brief", python("raise SystemExit('no disk')"), log=log) as brief,
        pytest.raises(LaunchError, match=r"(?s)Brief stopped with status 1.*brief\.log.*no disk"),
    ):
        brief.wait_until(lambda: False)


def test_a_port_in_use_names_its_flag():
    with socket.create_server((LOOPBACK, 0)) as server:
        port = server.getsockname()[1]
        with pytest.raises(LaunchError, match=f"{port}: address already in use.*--mlflow-port"):
            require_port(port, "--mlflow-port")
    require_port(port, "--mlflow-port")


def test_only_200_counts_as_an_answer(tmp_path):
    port = free_port()
    assert not answers(port, "/")
    command = [sys.executable, "-m", "http.server", f"--bind={LOOPBACK}", str(port)]
    with service("Files", command, log=tmp_path / "log", cwd=tmp_path) as files:
        files.wait_until(lambda: answers(port, "/log"))
        assert not answers(port, "/missing")


def test_free_ports_differ_and_are_none_that_a_client_could_be_given():
    ports = {free_port() for _ in range(50)}
    assert len(ports) == 50
    assert max(ports) < 32_768
