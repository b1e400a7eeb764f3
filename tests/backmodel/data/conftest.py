import threading
from http.server import ThreadingHTTPServer

import pytest


@pytest.fixture
def http_server(monkeypatch):
    """Serve a handler class on loopback until the test ends. Returns the server's address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(handler):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return f"127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
