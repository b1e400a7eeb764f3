"""How soon a correction is in the answers, what edits cost readers, and what many tasks hold."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles
from threading import Event

import httpx

from backmodel.inputs import as_examples
from backmodel.tasks.edits import Edit
from backmodel.tasks.store import TaskStore
from benchmarks.bench import Bench
from benchmarks.rows import BenchRows
from benchmarks.speed.servers import TASK, Server, home_with, served
from benchmarks.speed.timing import figure, seconds
from benchmarks.tables import table

CORRECTIONS = 10
EDITED_EXAMPLES, EDITS, EDITS_A_SECOND, READERS = 2000, 24, 3, 2
TASKS, TASK_MIB = 15, 32


def stored_tasks(bench: Bench) -> str:
    """`base` on one replica, with the tasks in SQLite."""
    rows = BenchRows.of(replace(bench, split="test"), "banking77")
    text = rows.texts[0]
    with home_with(rows.train) as home:
        store = TaskStore(home=home)
        with _served(home) as (_, client):
            first = seconds(partial(_ask, client, TASK, text))
            size = Path(store.database.name).stat().st_size / 2**20
            delays = [seconds(partial(_correct, client, *it)) for it in rows.held_out[:CORRECTIONS]]
            store.put("edited", as_examples(rows.train[:EDITED_EXAMPLES]))
            store.edit("edited", Edit(tags={"prod": 1}))
            edit = partial(_keep_editing, client, iter(rows.train[EDITED_EXAMPLES:]))
            idle = _waits(client, "edited", rows.texts, partial(time.sleep, 3))
            busy, tagged = (
                _waits(client, it, rows.texts, edit) for it in ("edited", "edited@prod")
            )
        with _served(home) as (_, client):
            again = seconds(partial(_ask, client, TASK, text))
        with _served(home, f"--limit=task_bytes={TASK_MIB * 2**20}") as (server, client):
            memory = [server.mib()]
            for number in range(TASKS):
                store.put(f"task{number}", as_examples(rows.draw(5, number)))
                _ask(client, f"task{number}", text)
            memory.append(server.mib())
            back = seconds(partial(_ask, client, "task0", text))
    return table(
        ["Work", "Measured"],
        [
            [f"The first answer on {len(rows.train):,} examples", f"{figure(first)} s"],
            ["The store, with their encodings", f"{figure(size)} MiB"],
            ["The first answer after a restart", f"{figure(again)} s"],
            ["From a correction to its answer", f"{figure(median(delays))} s"],
            [f"The slowest of {CORRECTIONS}", f"{figure(max(delays))} s"],
            [f"{READERS} readers of {EDITED_EXAMPLES:,} examples", _spread(idle)],
            [f"The same, under {EDITS_A_SECOND} edits a second", _spread(busy)],
            ["The ratio of those medians", figure(median(busy) / median(idle))],
            ["Readers of a tag, under such edits", _spread(tagged)],
            ["The ratio of their median", figure(median(tagged) / median(idle))],
            ["The server with no task", f"{figure(memory[0])} MiB"],
            [f"After {TASKS} tasks in {TASK_MIB} MiB", f"{figure(memory[1])} MiB"],
            ["The first answer of one that had made room", f"{figure(back)} s"],
        ],
    )


@contextmanager
def _served(home: Path, *flags: str) -> Iterator[tuple[Server, httpx.Client]]:
    with (
        served(home, "base", "--limit=seconds=300", *flags) as server,
        httpx.Client(base_url=server.url, timeout=300, trust_env=False) as client,
    ):
        yield server, client


def _ask(client: httpx.Client, task: str, text: str) -> str:
    response = client.post("/v1/episodic", json={"texts": [text], "task": task})
    return response.raise_for_status().json()["predictions"][0]["label"]


def _add(client: httpx.Client, task: str, text: str, label: str) -> None:
    edit = {"add": [{"text": text, "label": label}]}
    client.post(f"/v1/tasks/{task}/edits", json=edit).raise_for_status()


def _correct(client: httpx.Client, text: str, label: str) -> None:
    _add(client, TASK, text, label)
    assert _ask(client, TASK, text) == label


def _keep_editing(client: httpx.Client, rows: Iterator[tuple[str, str]]) -> None:
    began = time.monotonic()
    for number, row in enumerate(islice(rows, EDITS)):
        time.sleep(max(0, began + number / EDITS_A_SECOND - time.monotonic()))
        _add(client, "edited", *row)


def _waits(
    client: httpx.Client, task: str, texts: list[str], meanwhile: Callable[[], None]
) -> list[float]:
    """The seconds that each answer took, to readers who ask again at once. A failure raises."""

    def keep_asking() -> list[float]:
        waits, asked = [], cycle(texts)
        while not over.is_set():
            waits.append(seconds(partial(_ask, client, task, next(asked))))
        return waits

    _ask(client, task, texts[0])
    over = Event()
    with ThreadPoolExecutor(READERS) as pool:
        readers = [pool.submit(keep_asking) for _ in range(READERS)]
        try:
            meanwhile()
        finally:
            over.set()
    return [wait for reader in readers for wait in reader.result()]


def _spread(waits: list[float]) -> str:
    marks = median(waits), quantiles(waits, n=100, method="inclusive")[-1], max(waits)
    return "median {} ms, 99% {} ms, slowest {} ms".format(*(figure(1000 * it) for it in marks))
