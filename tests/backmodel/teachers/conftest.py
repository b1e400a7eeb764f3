"""A stored task of the tiny world, and a teacher's server on loopback that knows its topics."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from backmodel.records import Text
from backmodel.tasks.edits import Edit
from backmodel.tasks.records import Address
from backmodel.tasks.store import TaskStore
from tests.backmodel.cli.conftest import backmodel  # noqa: F401
from tests.backmodel.rows import rows_of
from tests.conftest import TOPICS

LABELS = TOPICS[:4]
TRUTH = dict(rows_of(TOPICS[:5], 30, 0))  # The fifth topic has no label.
TOKENS = 7


def completion(content, **more):
    message = {"role": "assistant", "content": content, **more}
    return 200, {"choices": [{"message": message}], "usage": {"total_tokens": TOKENS}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        text = body.get("input") or json.loads(body["messages"][-1]["content"])["text"]
        with server.lock:
            server.requests.append(body)
            server.keys.add(self.headers["Authorization"])
            if not (reply := server.fault(text)):
                server.answered.append(text)
        status, content = reply or self.answer(body, server.truth.get(text))
        data = content.encode() if isinstance(content, str) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def answer(self, body, label):
        if self.path == "/v1/decisions":
            offered = [it["value"] for it in body["questions"][0]["choices"]]
            choice = {"type": "choice", "choice": label if label in offered else offered[-1]}
            return 200, {"answers": [choice], "usage": {"total_tokens": TOKENS}}
        offered = body["response_format"]["json_schema"]["schema"]["properties"]["label"]["enum"]
        return completion(json.dumps({"label": label if label in offered else offered[-1]}))

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    """`fault(text)` may give a status and a body, in place of the right answer."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as server:
        server.request_queue_size = 64
        server.server_bind()
        server.server_activate()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.requests, server.answered, server.keys = [], [], set()
        server.lock, server.truth, server.fault = threading.Lock(), dict(TRUTH), lambda _: None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def _no_default_address(monkeypatch, server):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.fixture
def store(tmp_path, checkpoint):
    store = TaskStore(home=tmp_path / "home")
    edit = Edit(
        labels=[{"name": it} for it in LABELS],
        add_unlabelled=list(map(Text, TRUTH)),
        settings={"model": str(checkpoint)},
    )
    store.edit("t", edit, create=True)
    return store


@pytest.fixture
def teach(backmodel, store, server):  # noqa: F811
    def teach(budget, *flags, teacher="chat:m", url=server.url):
        flags = [*flags, *["--teacher-url", url] * bool(url)]
        return backmodel("teach", "t", "--teacher", teacher, "--budget", budget, *flags)

    return teach


def taught(store):
    content = store.read(Address("t"))
    return {text.text: label for text, label in content.examples if text in content.taught}
