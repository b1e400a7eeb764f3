"""Every use of Ray's private names, each with its reason.

`tests/infra/test_ray_compat.py` fails when a release of Ray changes one of them.
"""

from typing import TYPE_CHECKING, Any

from infra.services import is_loopback, url_host

if TYPE_CHECKING:
    from ray.serve.config import HTTPOptions

# The `ray` command, less its server for ray:// clients, which no flag turns off. Nothing here uses
# that server, and on a busy machine it gives up waiting for the node and takes the head with it.
RAY_WITHOUT_CLIENT_SERVER = """
from ray.scripts import scripts
scripts.get_ray_client_dependency_error = ImportError
scripts.main()
"""

# `ray start` exits with 1 whatever went wrong, so only its words show that it may be tried again.
START_TIMED_OUT = b"The current node timed out during startup."


def keep_driver_on_loopback() -> None:
    """Otherwise `ray.init` swaps the machine's outside address in for 127.0.0.1.

    Ray reads the variable behind this switch on import, which may have happened already.
    """
    from ray._private import ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = False


def confine_replica() -> None:
    """Keep a replica off the network when its node is. Call this in its constructor.

    Once that returns, Serve opens a port for calls between deployments on every interface, and
    no setting says otherwise. Callers use the node's address, so that is the only one needed.
    """
    import ray
    from ray._common.tls_utils import add_port_to_grpc_server
    from ray.serve._private import replica

    host = ray.util.get_node_ip_address()

    def add_port(server: Any, _address: str) -> Any:
        return add_port_to_grpc_server(server, f"{url_host(host)}:0")

    if is_loopback(host):
        vars(replica)["add_port_to_grpc_server"] = add_port


def http_options() -> "HTTPOptions":
    """Where Serve listens, which decides if a key is needed. It has no public way to ask."""
    from ray.serve.context import _get_global_client

    client = _get_global_client()
    assert client is not None
    options: HTTPOptions = client.http_config
    return options


def share_value(key: str, value: bytes) -> None:
    """Put a value where all the cluster's drivers see it. The public way takes a process."""
    from ray.experimental.internal_kv import _internal_kv_put

    _internal_kv_put(key, value, namespace="backmodel")


def shared_value(key: str) -> bytes | None:
    from ray.experimental.internal_kv import _internal_kv_get

    value: bytes | None = _internal_kv_get(key, namespace="backmodel")
    return value


class SharedValues:
    """Those two, for what takes a dictionary."""

    get = staticmethod(shared_value)
    __setitem__ = staticmethod(share_value)


def uses_haproxy() -> bool:
    """HAProxy listens on every interface, so this must agree with Serve's own reading."""
    from ray.serve._private.constants import RAY_SERVE_ENABLE_HA_PROXY

    return bool(RAY_SERVE_ENABLE_HA_PROXY)
