"""The server on a private Ray, beside an earlier commit's.

The clients share the server's cores.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from backmodel import Classifier
from benchmarks.bench import Bench
from benchmarks.rows import BenchRows
from benchmarks.speed.in_process import SHOTS
from benchmarks.speed.servers import ROOT, TASK, Server, home_with, in_requests, served
from benchmarks.speed.timing import in_turn, ratios, row, seconds

BATCH = 64
CLIENTS = 16


def small_requests(bench: Bench, earlier: Path) -> str:
    """`base`, with each tree's default settings. `earlier` is a copy of another commit."""
    rows = BenchRows.of(replace(bench, split="test"), "banking77")
    examples, texts = rows.draw(SHOTS), rows.texts[: 12 * BATCH]
    singles, batches = in_requests(texts, 1, task=TASK), in_requests(texts, BATCH, task=TASK)
    task = Classifier.load("base").prepare(examples)
    with ExitStack() as stack:

        def start(tree: Path) -> Server:
            home = stack.enter_context(home_with(examples, tree))
            return stack.enter_context(served(home, "base", tree=tree))

        def rate(server: Server, other: Server, *work: object) -> float:
            with other.suspended():
                return server.rate(*work)

        def both(*work: object) -> list[Callable[[], float]]:
            return [partial(rate, ours, theirs, *work), partial(rate, theirs, ours, *work)]

        def in_process() -> float:
            with ours.suspended(), theirs.suspended():
                taken = seconds(lambda: [task.classify(body["texts"]) for body in batches])
            return len(texts) / taken

        ours, theirs = start(ROOT), start(earlier)
        lone = in_turn(*both(singles[:60]))
        memory = [ours.mib()], [theirs.mib()]  # before a crowd adds replicas to either
        crowd = in_turn(*both(singles[:240], CLIENTS))
        many = in_turn(partial(rate, ours, theirs, batches), in_process)
    return ratios(
        [
            row("One client, against the earlier commit", *lone, "requests/s"),
            row(f"{CLIENTS} clients", *crowd, "requests/s"),
            row("Memory, with Ray's", *memory, "MiB"),
            row(f"{BATCH} texts a request, against the same in one process", *many, "texts/s"),
        ]
    )
