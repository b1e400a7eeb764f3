"""How soon a correction is in the answers, what a restart costs, and what many tasks hold."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event

import httpx
import psutil
from ray import serve

from backmodel.inputs import as_examples
from backmodel.tasks.store import TaskStore
from benchmarks.bench import Bench
from benchmarks.rows import BenchRows, Rows
from benchmarks.speed.timing import figure, seconds
from benchmarks.tables import table
from infra.launch import connect
from infra.services import LOOPBACK, free_port
from serving.app import APPLICATION, build

CORRECTIONS = 20
TASKS = 100
TASK_MIB = 256


def stored_tasks(bench: Bench) -> str:
    """`base` on one replica, with the tasks in SQLite."""
    rows, port = BenchRows.of(replace(bench, split="test"), "banking77"), free_port()
    with TemporaryDirectory() as home, connect(home=home):
        store, text = TaskStore(home=home), rows.texts[0]
        imported = seconds(partial(store.put, "all", as_examples(rows.train)))
        serve.start(http_options={"host": LOOPBACK, "port": port})
        try:
            with _served(home, port) as client:
                first = seconds(partial(_ask, client, "all", text))
                size = Path(store.database.name).stat().st_size / 2**20
                delays, answered = _corrections(client, rows.held_out[:CORRECTIONS], text)
            with _served(home, port) as client:
                again = seconds(partial(_ask, client, "all", text))
            with _served(home, port, task_bytes=TASK_MIB * 2**20) as client:
                memory = [_replica_mib()]
                for number in range(TASKS):
                    store.put(f"task{number}", as_examples(rows.draw(5, number)))
                    _ask(client, f"task{number}", text)
                    memory.append(_replica_mib())
                back = seconds(partial(_ask, client, "task0", text))
        finally:
            serve.shutdown()
    return table(
        ["Work", "Measured"],
        [
            [f"Importing {len(rows.train):,} examples", f"{figure(imported)} s"],
            ["The first answer", f"{figure(first)} s"],
            ["The store, with their encodings", f"{figure(size)} MiB"],
            ["The first answer after a restart", f"{figure(again)} s"],
            ["From a correction to its answer", f"{figure(median(delays))} s"],
            [f"The slowest of {CORRECTIONS}", f"{figure(max(delays))} s"],
            ["Other requests meanwhile, none of which failed", answered],
            ["A replica with no task", f"{figure(memory[0])} MiB"],
            [f"Its most, with {TASKS} tasks in {TASK_MIB} MiB", f"{figure(max(memory))} MiB"],
            ["The first answer of one that had made room", f"{figure(back)} s"],
        ],
    )


@contextmanager
def _served(home: str, port: int, **limits: int) -> Iterator[httpx.Client]:
    settings = {"model": "base", "exact": True, "home": home, "max_replicas": 1}
    serve.run(build({**settings, "limits": {"seconds": 300, **limits}}), name=APPLICATION)
    with httpx.Client(base_url=f"http://{LOOPBACK}:{port}", timeout=300) as client:
        yield client
    serve.delete(APPLICATION)


def _ask(client: httpx.Client, task: str, text: str) -> str:
    response = client.post("/v1/episodic", json={"texts": [text], "task": task})
    return response.raise_for_status().json()["predictions"][0]["label"]


def _corrections(client: httpx.Client, corrections: Rows, other: str) -> tuple[list[float], int]:
    """Each one's delay, and how many requests another client had answered. A failure raises."""

    def correct(text: str, label: str) -> None:
        edit = {"add": [{"text": text, "label": label}]}
        client.post("/v1/tasks/all/edits", json=edit).raise_for_status()
        assert _ask(client, "all", text) == label

    def keep_asking() -> int:
        answered = 0
        while not over.wait(0.05):
            answered += bool(_ask(client, "all", other))
        return answered

    over, delays = Event(), []
    with ThreadPoolExecutor(1) as pool:
        others = pool.submit(keep_asking)
        try:
            for correction in corrections:
                delays.append(seconds(partial(correct, *correction)))
                time.sleep(0.5)
        finally:
            over.set()
    return delays, others.result()


def _replica_mib() -> float:
    family = psutil.Process().children(recursive=True)
    running = (it for it in family if it.status() != psutil.STATUS_ZOMBIE)
    return (
        max(it.memory_info().rss for it in running if ":episodic" in "".join(it.cmdline())) / 2**20
    )
