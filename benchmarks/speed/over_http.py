"""The server on a private Ray, beside peers that pay for no HTTP and an application that idles.

The clients share the server's cores. Ray is suspended for SetFit's turns.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import aiohttp
import psutil
from ray import serve
from transformers import pipeline

from backmodel.engine.names import as_words
from backmodel.inputs import as_examples
from backmodel.tasks.store import TaskStore
from benchmarks.bench import Bench
from benchmarks.speed import idle
from benchmarks.speed.timing import in_turn, ratios, row, seconds
from benchmarks.speed.work import Work, banking, champion, setfit
from infra.launch import connect
from infra.services import LOOPBACK, free_port
from serving.app import APPLICATION, build

BATCH = 64
CLIENTS = 16
SINGLES = 480
TASK = "banking"
NLI = "facebook/bart-large-mnli"


def over_http(bench: Bench) -> str:
    work, (peer, _) = banking(bench), setfit(bench)
    (entailed,) = in_turn(_entailment(work))
    batches = [work.texts[at : at + BATCH] for at in range(0, len(work.texts), BATCH)]
    examples = [{"text": text, "label": label} for text, label in work.examples]

    def alone() -> float:
        with _ray_suspended():
            return len(work.texts) / seconds(partial(peer, work.texts))

    with _served(work, work.model) as url:
        episodic = f"{url}/v1/episodic"
        theirs, stored, sent, zero_shot = in_turn(
            alone,
            _rate(episodic, batches, task=TASK),
            _rate(episodic, batches, examples=examples),
            _rate(f"{url}/v1/zero-shot", batches, labels=work.labels),
        )
    with _served(work, champion(bench, "banking77", "speed")) as url:
        shallow = in_turn(_rate(f"{url}/v1/episodic", batches, task=TASK), alone)
    return ratios(
        [
            row(f"{BATCH} texts on a stored task, against SetFit", stored, theirs, "texts/s"),
            row("The same, by a `--prefer speed` model", *shallow, "texts/s"),
            row("With the examples in every request", sent, theirs, "texts/s"),
            row(f"Zero-shot, against {NLI}", zero_shot, entailed, "texts/s"),
        ]
    )


def small_requests(bench: Bench) -> str:
    """One text a request, beside an application that does nothing."""
    work = banking(bench)
    singles = [[text] for text in work.texts[:SINGLES]]
    with _served(work, work.model) as url:
        serve.run(idle.build(), name="idle", route_prefix="/idle")
        routes = f"{url}/v1/episodic", f"{url}/idle/"
        crowd = in_turn(*(_rate(route, singles, CLIENTS, task=TASK) for route in routes))
        lone = in_turn(*(_rate(route, singles[:100], task=TASK) for route in routes))
    return ratios(
        [row(f"{CLIENTS} clients", *crowd, "requests/s"), row("One client", *lone, "requests/s")]
    )


def _rate(url: str, parts: Sequence[list[str]], clients: int = 1, **rest: Any) -> Any:
    """Measures the texts a second, with a request for each part."""
    bodies = [{"texts": texts, **rest} for texts in parts]
    return lambda: sum(map(len, parts)) / seconds(partial(_post, url, bodies, clients))


@contextmanager
def _ray_suspended() -> Iterator[None]:
    """Even an idle Ray takes processor time, which a user of the peer would not pay."""
    with ExitStack() as resuming:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.suspend()
                resuming.callback(process.resume)
        yield


def _entailment(work: Work) -> Callable[[], float]:
    """Measures the texts a second of transformers' pipeline, on the next text."""
    classify, rows = pipeline("zero-shot-classification", NLI, batch_size=16), count()
    labels = list(map(as_words, work.labels))
    return lambda: 1 / seconds(partial(classify, work.texts[next(rows)], labels))


@contextmanager
def _served(work: Work, model: Path) -> Iterator[str]:
    port = free_port()
    with TemporaryDirectory() as home, connect(home=home):
        TaskStore(None, home).put(TASK, as_examples(work.examples))
        settings = {"model": str(model), "home": home}
        serve.start(http_options={"host": LOOPBACK, "port": port})
        try:
            application = build({**settings, "max_replicas": 1, "allow_anonymous": True})
            serve.run(application, name=APPLICATION)
            yield f"http://{LOOPBACK}:{port}"
        finally:
            serve.shutdown()


def _post(url: str, bodies: Sequence[dict[str, Any]], clients: int) -> None:
    waiting = iter(bodies)

    async def client() -> None:
        async with aiohttp.ClientSession(raise_for_status=True) as session:
            for body in waiting:
                async with session.post(url, json=body) as response:
                    await response.json()

    async def all_clients() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))

    asyncio.run(all_clients())
