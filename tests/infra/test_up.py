"""What `up` refuses before it starts anything. The whole path is in tests/end_to_end."""

import socket

import pytest

from backmodel.cli import main
from infra.services import LOOPBACK, free_port

FLAGS = ["--port", "--mlflow-port", "--dashboard-port"]


def refusal(home, ports, capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["up", f"--home={home}", *(f"{flag}={port}" for flag, port in ports.items())])
    assert list(home.iterdir()) == []
    return capsys.readouterr().err


@pytest.mark.parametrize("flag", FLAGS)
def test_a_port_in_use_names_its_flag(tmp_path, capsys, flag):
    with socket.create_server((LOOPBACK, 0)) as server:
        ports = {**{other: free_port() for other in FLAGS}, flag: server.getsockname()[1]}
        assert refusal(tmp_path, ports, capsys).endswith(f"another port with {flag}.\n")


def test_two_parts_cannot_share_a_port(tmp_path, capsys):
    assert "must all differ" in refusal(tmp_path, dict.fromkeys(FLAGS, free_port()), capsys)
