"""Ray Serve's HAProxy mode, for a private Ray. It listens on every interface, whatever the host."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from backmodel.errors import SettingsError
from serving.access import KEY_VARIABLE, key_from_environment

# The two help only together.
SWITCHES = {"RAY_SERVE_ENABLE_HA_PROXY": "1", "RAY_SERVE_THROUGHPUT_OPTIMIZED": "1"}


def check_haproxy(address: str | None, allow_anonymous: bool) -> None:
    if address or os.environ.get("RAY_ADDRESS"):
        raise SettingsError(
            "--haproxy is for a private Ray. On a cluster, leave it out, and set "
            f"{' and '.join(f'{name}=1' for name in SWITCHES)} here and on every node."
        )
    if not (allow_anonymous or key_from_environment()):
        raise SettingsError(
            f"With --haproxy, other machines can reach the server. Set {KEY_VARIABLE}, or let "
            "anyone in with --allow-anonymous."
        )


def haproxy_variables(folder: str) -> dict[str, str]:
    """The switches, with HAProxy's files in `folder` and not in one that every user shares."""
    return {
        **SWITCHES,
        "RAY_SERVE_HAPROXY_CONFIG_FILE_LOC": f"{folder}/haproxy.cfg",
        "RAY_SERVE_HAPROXY_SOCKET_PATH": f"{folder}/admin.sock",
        "RAY_SERVE_HAPROXY_SERVER_STATE_BASE": folder,
        "RAY_SERVE_HAPROXY_SERVER_STATE_FILE": f"{folder}/server-state",
        # The default of 30 s is for a load balancer to notice. Requests in flight still finish.
        "RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S": "1",
    }


@contextmanager
def haproxy_mode(wanted: bool) -> Iterator[None]:
    """Enter this before `ray.serve` is imported, which is when it reads its variables."""
    if not wanted:
        yield
        return
    with TemporaryDirectory(prefix="haproxy-", dir="/tmp") as folder:  # A socket's path is short.
        os.environ.update(haproxy_variables(folder))
        yield
