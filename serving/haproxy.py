"""Ray Serve's HAProxy mode, for a private Ray. It listens on every interface, whatever the host."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory

from backmodel.errors import SettingsError
from infra.services import free_port
from serving.api.access import KEY_VARIABLE, Keys

SWITCHES = {
    # These two help only together.
    "RAY_SERVE_ENABLE_HA_PROXY": "1",
    "RAY_SERVE_THROUGHPUT_OPTIMIZED": "1",
    # The proxy that stands in for HAProxy then uses gRPC, whose 4 MiB is less than a request.
    "RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH": str(2**30),
}


def check_haproxy(address: str | None, allow_anonymous: bool) -> None:
    if address or os.environ.get("RAY_ADDRESS"):
        raise SettingsError(
            "--haproxy is for a private Ray. On a cluster, leave it out, and set these here and on "
            f"every node: {' '.join(map('='.join, SWITCHES.items()))}"
        )
    if not (allow_anonymous or Keys.from_environment().api):
        raise SettingsError(
            f"With --haproxy, other machines can reach the server. Set {KEY_VARIABLE}, or let "
            "anyone in with --allow-anonymous."
        )


@contextmanager
def haproxy_variables() -> Iterator[dict[str, str]]:
    """The switches, with files and ports of its own, so that two can run on one machine."""
    with TemporaryDirectory(prefix="haproxy-", dir="/tmp") as folder:  # A socket's path is short.
        yield {
            **SWITCHES,
            "RAY_SERVE_HAPROXY_CONFIG_FILE_LOC": f"{folder}/haproxy.cfg",
            "RAY_SERVE_HAPROXY_SOCKET_PATH": f"{folder}/admin.sock",
            "RAY_SERVE_HAPROXY_EXPORTER_SOCKET_PATH": f"{folder}/exporter.sock",
            "RAY_SERVE_HAPROXY_METRICS_SOCKET_PATH": f"{folder}/metrics.sock",
            "RAY_SERVE_HAPROXY_SERVER_STATE_BASE": folder,
            "RAY_SERVE_HAPROXY_SERVER_STATE_FILE": f"{folder}/server-state",
            "RAY_SERVE_HAPROXY_METRICS_PORT": str(free_port()),
            "RAY_SERVE_HAPROXY_STATS_PORT": str(free_port()),
            # HAProxy turns to this proxy while no replica runs. Two would share its default.
            "RAY_SERVE_FALLBACK_PROXY_HTTP_PORT": str(free_port()),
            # The default of 30 s is for a load balancer to notice. Requests in flight still finish.
            "RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S": "1",
            # Otherwise the log shows nothing until the thousandth request.
            "RAY_SERVE_REQUEST_PATH_LOG_BUFFER_SIZE": "1",
        }


@contextmanager
def haproxy_mode(wanted: bool) -> Iterator[None]:
    """Enter this before `ray.serve` is imported, which is when it reads its variables."""
    with ExitStack() as stack:
        if wanted:
            os.environ.update(stack.enter_context(haproxy_variables()))
        yield
