"""Ray Serve's direct ingress, by which a machine's one replica takes requests with no proxy."""

import os

_PORT = "RAY_SERVE_DIRECT_INGRESS_MIN_HTTP_PORT"


def direct_port_variables(port: int) -> dict[str, str]:
    """For a Ray of one node, on which Serve's one replica is to listen on `port` itself."""
    return {
        "RAY_SERVE_THROUGHPUT_OPTIMIZED": "1",
        _PORT: str(port),
        "RAY_SERVE_DIRECT_INGRESS_MAX_HTTP_PORT": str(port + 1),
        # Both defaults give a load balancer time to notice. Requests in flight still finish.
        "RAY_SERVE_PORT_QUARANTINE_S": "0",
        "RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S": "0",
        # Otherwise the log shows nothing until the thousandth request.
        "RAY_SERVE_REQUEST_PATH_LOG_BUFFER_SIZE": "1",
    }


def direct_port() -> int | None:
    """The port, if this process has those variables."""
    first, end = (os.environ.get(it, "0") for it in (_PORT, _PORT.replace("MIN", "MAX")))
    return int(first) if int(end) == int(first) + 1 else None
