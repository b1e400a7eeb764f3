"""Keep a replica off the network when the rest of its Ray node is."""

import ipaddress
from typing import Any

import ray


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def url_host(host: str) -> str:
    """An IPv6 address needs brackets before a port."""
    return f"[{host}]" if ":" in host else host


def confine_replica() -> None:
    """Call this in a replica's constructor.

    Once that returns, Serve opens a port for calls between deployments on every interface, and
    no setting says otherwise. Callers use the node's address, so that is the only one needed.
    """
    from ray._common.tls_utils import add_port_to_grpc_server
    from ray.serve._private import replica

    host = ray.util.get_node_ip_address()

    def add_port(server: Any, _address: str) -> Any:
        return add_port_to_grpc_server(server, f"{url_host(host)}:0")

    if is_loopback(host):
        vars(replica)["add_port_to_grpc_server"] = add_port
