"""Real servers for the tests, and ways to load them."""

import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import pytest
import uvicorn
from pydantic import SecretStr

from serving.api.access import Access, Keys
from serving.api.application import create_api
from serving.config import ServerConfig
from serving.log import open_log
from serving.metrics import Metrics
from serving.replica.service import Service
from tests import stack

KEY = "a-key-for-tests"
ADMIN_KEY = "an-admin-key-for-tests"
TEXTS = ["my billing is billings billinged", "the shipping was shippings shippinged"]
LABELS = ["billing", "shipping"]
EXAMPLES = [
    {"text": "billinger and billingful", "label": "billing"},
    {"text": "my billingish billingery", "label": "billing"},
    {"text": "shippinger with shippingful", "label": "shipping"},
]
TICKETS = "text,label\n" + "".join(f"{it['text']},{it['label']}\n" for it in EXAMPLES)


@dataclass
class Server:
    """It has a `process` and its `output`, or else a `service` and the `counts` of its metrics."""

    url: str
    client: httpx.Client
    admin: httpx.Client
    home: Path
    process: subprocess.Popen | None = None
    output: Path | None = None
    service: Service | None = None
    counts: Counter | None = None

    def post(self, route, **body):
        return self.client.post(route, json=body)

    def predictions(self, route, **body):
        response = self.post(route, **body)
        assert response.status_code == 200, response.text
        return response.json()["predictions"]

    def model(self):
        return self.client.get("/v1/model").raise_for_status().json()

    def health(self):
        """The status of /healthz, or None while nothing listens."""
        assert not self.process or self.process.poll() is None, self.output.read_text()
        with suppress(httpx.TransportError):
            return self.client.get("/healthz").status_code
        return None


def started(shared=None, counts=None, **settings):
    """A replica with no HTTP, which looks for changes only when told to."""
    counts = Counter() if counts is None else counts
    metrics = Metrics(lambda name, _: lambda value, _: counts.update({name: value}))
    service = Service(ServerConfig.of(settings), metrics, {} if shared is None else shared)
    service.start()
    return service


@contextmanager
def in_process(**settings):
    """The application on uvicorn, on a thread of this process, with both keys."""

    async def survey():
        return [("backmodel", service.status())]

    counts, stop = Counter(), threading.Event()
    service = started(counts=counts, **{"poll_seconds": 0.2, **settings})
    service.follow(until=stop)
    open_log(service.config.home)
    access = Access(Keys(SecretStr(KEY), SecretStr(ADMIN_KEY)), "127.0.0.1")
    api = create_api(service, access, survey)
    http = uvicorn.Server(uvicorn.Config(api, log_config=None, timeout_keep_alive=600))
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        thread.submit(http.run, [listener])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with client_of(url, KEY) as client, client_of(url, ADMIN_KEY) as admin:
                yield Server(
                    url, client, admin, service.config.home, service=service, counts=counts
                )
        finally:
            http.should_exit = True
            stop.set()


def client_of(url, key):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False)


@contextmanager
def running(command, home, port, key=None, **variables):
    """Run a `command` that serves on `port`, and stop it as Ctrl-C would."""
    url, output = f"http://127.0.0.1:{port}", home / f"server-{port}.txt"
    environment = stack.environment(home, BACKMODEL_API_KEY=key or "", **variables)
    with (
        output.open("w") as log,
        client_of(url, key) as client,
        client_of(url, variables.get("BACKMODEL_ADMIN_KEY")) as admin,
        subprocess.Popen(
            list(map(str, command)), env=environment, stdout=log, stderr=log, cwd=home
        ) as process,
    ):
        try:
            yield Server(url, client, admin, home, process, output)
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(120)
            finally:
                process.kill()


def serve_command(*flags):
    return [sys.executable, "-m", "backmodel", "serve", *map(str, flags)]


def register(registry, checkpoint):
    run = registry.client.create_run(registry.experiment("serving"))
    return registry.register(checkpoint, "back", run.info.run_id)


def replicas(ancestor, application="backmodel"):
    """The processes of an application's replicas, among the descendants of a process id."""
    found = []
    for process in stack.descendants(ancestor):
        with suppress(psutil.NoSuchProcess):
            if f"ServeReplica:{application}:classifier" in " ".join(process.cmdline()):
                found.append(process)
    return found


@contextmanager
def steady_load(send, clients=3, pause=0.05, most=5_000):
    """Call `send` from several threads until the block ends. Yields the responses so far."""
    responses, stop = [], threading.Event()

    def client():
        while len(responses) < most and not stop.wait(pause):
            responses.append(send())

    with ThreadPoolExecutor(clients) as pool:
        futures = [pool.submit(client) for _ in range(clients)]
        try:
            stack.wait_until(lambda: responses)
            yield responses
        finally:
            stop.set()
    for future in futures:
        future.result()


def refusal(response, status, code):
    """The message of a response, which must be a refusal in the one error shape."""
    assert response.status_code == status, response.text
    body = response.json()
    assert body.keys() == {"error"}
    assert body["error"].keys() == {"code", "message"}
    assert body["error"]["code"] == code
    return body["error"]["message"]


def assert_same(served, expected):
    """Predictions from HTTP are those from Python."""
    assert [it["labels"] for it in served] == [it.labels for it in expected]
    for ours, theirs in zip(served, expected, strict=True):
        assert ours.keys() == theirs.as_dict().keys()
        assert (ours["label"], ours["truncated"]) == (theirs.label, theirs.truncated)
        assert list(ours["scores"]) == list(theirs.scores)
        assert ours["scores"] == pytest.approx(theirs.scores, abs=1e-4)
